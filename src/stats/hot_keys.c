#include "stats/hot_keys.h"

#include "base/clock.h"
#include "base/pages.h"
#include "config/incidents.h"
#include "config/network.h"
#include "config/setting.h"
#include "stats/commands.h"

enum { UNTHINNED_CALLS = 4096 }; /* in each period, so that light traffic is counted exactly */

typedef struct Sampler {
    Tally *current;
    int64_t current_until;
    unsigned unthinned_left, to_skip;
    int64_t starts[2]; /* of the tallies' periods; read by other threads */
    Tally tallies[2];  /* for even periods and odd ones */
} Sampler;

static Sampler *samplers;
static int64_t origin; /* of the periods, on the shared clock */

static int64_t period_ms(void) {
    return incident_settings.hot_window_seconds * MS_PER_SECOND;
}

static int64_t period_start(int64_t now) {
    return now - (now - origin) % period_ms();
}

void hot_keys_reset(void) {
    origin = clock_advance();
    for (Sampler *sampler = samplers; sampler < samplers + executor_count(); sampler++) {
        sampler->current_until = sampler->starts[0] = sampler->starts[1] = 0;
    }
}

static const char *apply_settings(void) {
    hot_keys_reset();
    return NULL;
}

void hot_keys_init(void) {
    samplers = pages_map_sparse(executor_count() * sizeof *samplers);
    setting_on_change(&incident_settings.hot_window_seconds, apply_settings);
    hot_keys_reset();
}

static COLD void begin_period(Sampler *sampler, int64_t now) {
    int64_t start = period_start(now);
    size_t parity = (size_t)((start - origin) / period_ms()) % 2;
    sampler->current = &sampler->tallies[parity];
    sampler->current_until = start + period_ms();
    sampler->unthinned_left = UNTHINNED_CALLS;
    tally_clear(sampler->current);
    __atomic_store_n(&sampler->starts[parity], start, __ATOMIC_RELEASE);
}

unsigned hot_keys_choose(int64_t now, unsigned calls) {
    Sampler *sampler = &samplers[this_executor->index];
    if (UNLIKELY(now >= sampler->current_until)) begin_period(sampler, now);
    if (calls > 1) return calls;
    if (sampler->unthinned_left) {
        sampler->unthinned_left--;
        return 1;
    }
    if (sampler->to_skip--) return 0;
    sampler->to_skip = stats_draw_gap();
    return MEAN_STRIDE;
}

void hot_keys_add(int db, Slice name, uint64_t hash, unsigned weight) {
    tally_add(samplers[this_executor->index].current, db, name, hash, weight);
}

static size_t rank_since(int64_t since, RankedKey *top, size_t most) {
    Tally *tallies[2 * MOST_WORKERS];
    size_t count = 0;
    for (Sampler *sampler = samplers; sampler < samplers + executor_count(); sampler++) {
        for (size_t parity = 0; parity < 2; parity++) {
            if (__atomic_load_n(&sampler->starts[parity], __ATOMIC_ACQUIRE) < since) continue;
            tallies[count++] = &sampler->tallies[parity];
        }
    }
    return tally_rank(tallies, count, top, most);
}

size_t hot_keys_rank(RankedKey *top, size_t most) {
    int64_t start, since;
    size_t count;
    do { /* again if a worker may have cleared its older tally meanwhile */
        start = period_start(clock_advance());
        since = MAX(start - period_ms(), origin);
        count = rank_since(since, top, most);
    } while (start != period_start(clock_now()));
    uint64_t span_ms = (uint64_t)MAX(clock_now() - since, 1);
    for (size_t i = 0; i < count; i++) {
        top[i].weight = (top[i].weight * MS_PER_SECOND + span_ms - 1) / span_ms;
    }
    return count;
}
