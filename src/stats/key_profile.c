#include "stats/key_profile.h"

#include <sys/resource.h>

#include "base/pages.h"
#include "base/random.h"
#include "config/network.h"
#include "resp/request.h"
#include "stats/commands.h"

/* One worker's part. */
typedef struct Ledger {
    uint64_t totals[STAGES][MEASURES];
    Tally tallies[MEASURES];
} Ledger;

typedef struct Moment {
    int64_t monotonic_ms, user_us, system_us;
} Moment;

ProfileState key_profile_state;

static ProfilePlan plan;
static Ledger *ledgers;
static Moment started, stopped;
static int64_t started_unix_ms;

static int64_t microseconds(struct timeval time) {
    return time.tv_sec * US_PER_SECOND + time.tv_usec;
}

static Moment this_moment(void) {
    struct rusage use;
    getrusage(RUSAGE_SELF, &use);
    return (Moment){clock_monotonic_ms(), microseconds(use.ru_utime), microseconds(use.ru_stime)};
}

void key_profile_start(const ProfilePlan *wanted) {
    if (!ledgers) ledgers = pages_map_sparse(executor_count() * sizeof *ledgers);
    for (Ledger *ledger = ledgers; ledger < ledgers + executor_count(); ledger++) {
        memset(ledger->totals, 0, sizeof ledger->totals);
        for (Measure each = 0; each < MEASURES; each++) tally_clear(&ledger->tallies[each]);
    }
    plan = *wanted;
    started = this_moment();
    started_unix_ms = clock_to_unix(clock_now());
    key_profile_state = PROFILE_RUNNING;
    stats_time_every_call(true);
}

void key_profile_stop(void) {
    stopped = this_moment();
    key_profile_state = PROFILE_STOPPED;
    stats_time_every_call(false);
}

void key_profile_discard(void) {
    key_profile_state = PROFILE_NONE;
}

bool key_profile_is_overdue(void) {
    return key_profile_state == PROFILE_RUNNING && plan.seconds &&
           clock_monotonic_ms() - started.monotonic_ms >= plan.seconds * MS_PER_SECOND;
}

/* Charging. */

/* A queued command no longer has the bytes it arrived in. */
static size_t request_bytes(const Call *call) {
    return call->raw.length ? call->raw.length : request_size(call->argv, call->argc);
}

typedef struct Charge {
    Ledger *ledger;
    uint64_t costs[MEASURES];
    size_t key_count;
    Slice some_key;
} Charge;

static void add_to_totals(const Charge *charge, Stage stage) {
    for (Measure each = 0; each < MEASURES; each++) {
        BUMP(charge->ledger->totals[stage][each], charge->costs[each]);
    }
}

static void count_key(Slice name, unsigned use, void *context) {
    Charge *charge = context;
    charge->key_count++;
    charge->some_key = name;
}

/* A name is one key here, whatever its database. */
static void charge_key(Slice name, unsigned use, void *context) {
    const Charge *charge = context;
    uint64_t hash = hash_bytes(name);
    add_to_totals(charge, STAGE_CHARGED);
    for (Measure each = 0; each < MEASURES; each++) {
        if (!plan.wanted[each]) continue;
        tally_add(&charge->ledger->tallies[each], 0, name, hash, charge->costs[each]);
    }
}

void key_profile_charge(const Call *call, int64_t duration_ns, size_t reply_bytes) {
    if (call->flags & CALL_IN_SCRIPT) return; /* the script's own keys pay for it */
    Charge charge = {&ledgers[this_executor->index],
                     {(uint64_t)duration_ns, request_bytes(call) + reply_bytes}};
    command_visit_keys(call->command, call->argv, call->argc, count_key, &charge);
    if (!charge.key_count) return;
    add_to_totals(&charge, STAGE_ALL);
    if (plan.by_slot && !plan.slots[key_slot(charge.some_key)]) return;
    add_to_totals(&charge, STAGE_IN_SLOTS);
    if (random_below((uint64_t)plan.one_in)) return;
    add_to_totals(&charge, STAGE_SAMPLED);
    for (Measure each = 0; each < MEASURES; each++) charge.costs[each] /= charge.key_count;
    command_visit_keys(call->command, call->argv, call->argc, charge_key, &charge);
}

/* Reading. */

ProfileSummary key_profile_summary(void) {
    enum { US_PER_MS = US_PER_SECOND / MS_PER_SECOND };
    Moment end = key_profile_state == PROFILE_RUNNING ? this_moment() : stopped;
    ProfileSummary summary = {&plan, started_unix_ms, end.monotonic_ms - started.monotonic_ms,
                              (end.user_us - started.user_us) / US_PER_MS,
                              (end.system_us - started.system_us) / US_PER_MS};
    for (const Ledger *ledger = ledgers; ledger < ledgers + executor_count(); ledger++) {
        for (Stage stage = 0; stage < STAGES; stage++) {
            for (Measure each = 0; each < MEASURES; each++) {
                summary.totals[stage][each] += PEEK(ledger->totals[stage][each]);
            }
        }
    }
    return summary;
}

size_t key_profile_rank(Measure measure, RankedKey *top) {
    Tally *tallies[MOST_WORKERS];
    for (size_t i = 0; i < executor_count(); i++) tallies[i] = &ledgers[i].tallies[measure];
    return tally_rank(tallies, executor_count(), top, (size_t)plan.key_count);
}
