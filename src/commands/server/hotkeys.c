/* HOTKEYS: the keys that are used most, always; and in a session, those that cost most. */
#include <inttypes.h>

#include "commands/common/arguments.h"
#include "commands/common/fields.h"
#include "dispatch/routes.h"
#include "stats/hot_keys.h"
#include "stats/key_profile.h"

enum { HOTTEST_KEYS = 16, USUAL_KEYS = 10, MOST_KEYS = 64, MOST_SECONDS = 1000000 };

static bool is_clustered(void) {
    return placement == PLACED_BY_SLOT;
}

static bool is_served_here(int64_t slot) {
    return !is_clustered() || routes_has_in_shard((unsigned)slot);
}

/* Starting a session. The parsers move `*at` past what they take. */

/* As in Redis, an unknown name is passed over if the other is known. */
static bool parse_metrics(Call *call, size_t *at, ProfilePlan *plan) {
    static const char *const names[MEASURES] = {"CPU", "NET"};
    int64_t count;
    if (call->argc < *at + 2 || !slice_is(call->argv[*at], "metrics")) {
        return call_fail(call, "ERR METRICS parameter is required");
    }
    if (!arg_between(call, call->argv[*at + 1], 1, MEASURES,
                     "ERR METRICS count must be > 0 and <= 2", &count)) {
        return false;
    }
    *at += 2;
    if (call->argc - *at < (size_t)count) {
        return call_fail(call, "ERR METRICS count does not match number of metric types provided");
    }
    for (; count; count--, ++*at) {
        for (Measure each = 0; each < MEASURES; each++) {
            if (!slice_equal_nocase(call->argv[*at], slice_of(names[each]))) continue;
            if (plan->wanted[each]) {
                reply_errorf(call->reply, "ERR METRICS %s defined more than once!", names[each]);
                return false;
            }
            plan->wanted[each] = true;
        }
    }
    return plan->wanted[MEASURE_NS] || plan->wanted[MEASURE_BYTES] ||
           call_fail(call, "ERR METRICS no valid metrics passed. Supported: CPU|NET");
}

static bool parse_slots(Call *call, Slice count_text, size_t *at, ProfilePlan *plan) {
    int64_t count, slot;
    if (!is_clustered()) {
        return call_fail(call, "ERR SLOTS parameter cannot be used in non-cluster mode");
    }
    if (plan->by_slot) return call_fail(call, "ERR SLOTS parameter already specified");
    if (!arg_between(call, count_text, 1, SLOT_COUNT, "ERR SLOTS count must be between 1 and 16384",
                     &count)) {
        return false;
    }
    if (call->argc - *at < (size_t)count) {
        return call_fail(call, "ERR not enough slot numbers provided");
    }
    for (plan->by_slot = true; count; count--) {
        if (!arg_between(call, call->argv[(*at)++], 0, SLOT_COUNT - 1,
                         "ERR Invalid or out of range slot", &slot)) {
            return false;
        }
        if (!is_served_here(slot)) {
            reply_errorf(call->reply, "ERR slot %" PRId64 " not handled by this node", slot);
            return false;
        }
        if (plan->slots[slot]) return call_fail(call, "ERR duplicate slot number");
        plan->slots[slot] = true;
    }
    return true;
}

static bool parse_option(Call *call, size_t *at, ProfilePlan *plan) {
    if (call->argc < *at + 2) return call_fail(call, ERROR_SYNTAX);
    Slice option = call->argv[*at], value = call->argv[*at + 1];
    *at += 2;
    if (slice_is(option, "count")) {
        return arg_between(call, value, 1, MOST_KEYS, "ERR COUNT must be between 1 and 64",
                           &plan->key_count);
    }
    if (slice_is(option, "duration")) {
        return arg_between(call, value, 1, MOST_SECONDS,
                           "ERR DURATION must be between 1 and 1000000", &plan->seconds);
    }
    if (slice_is(option, "sample")) {
        return arg_between(call, value, 1, INT32_MAX, "ERR SAMPLE ratio must be positive",
                           &plan->one_in);
    }
    return slice_is(option, "slots") ? parse_slots(call, value, at, plan)
                                     : call_fail(call, ERROR_SYNTAX);
}

/* HOTKEYS START METRICS count [CPU] [NET] [COUNT k] [DURATION seconds] [SAMPLE ratio] [SLOTS ...]
 */
static void start(Call *call) {
    if (key_profile_state == PROFILE_RUNNING) {
        reply_error(call->reply, "ERR hotkey tracking session already in progress");
        return;
    }
    ProfilePlan plan = {.key_count = USUAL_KEYS, .one_in = 1};
    size_t at = 2;
    if (!parse_metrics(call, &at, &plan)) return;
    while (at < call->argc) {
        if (!parse_option(call, &at, &plan)) return;
    }
    key_profile_start(&plan);
    reply_ok(call->reply);
}

static void stop(Call *call) {
    if (key_profile_state != PROFILE_RUNNING) {
        reply_null(call->reply);
        return;
    }
    key_profile_stop();
    reply_ok(call->reply);
}

static void reset(Call *call) {
    if (key_profile_state == PROFILE_RUNNING) {
        reply_error(call->reply, "ERR hotkey tracking session in progress, stop tracking first");
        return;
    }
    key_profile_discard();
    hot_keys_reset();
    reply_ok(call->reply);
}

/* A session's findings. */

static bool is_selected(const ProfilePlan *plan, int64_t slot) {
    return slot < SLOT_COUNT && (plan->by_slot ? plan->slots[slot] : is_served_here(slot));
}

static void reply_slot_ranges(Reply *reply, const ProfilePlan *plan) {
    ReplyGap header = reply_leave_gap(reply);
    size_t ranges = 0;
    for (int64_t slot = 0; slot < SLOT_COUNT; slot++) {
        if (!is_selected(plan, slot)) continue;
        int64_t first = slot;
        while (is_selected(plan, slot + 1)) slot++;
        reply_array(reply, slot > first ? 2 : 1);
        reply_integer(reply, first);
        if (slot > first) reply_integer(reply, slot);
        ranges++;
    }
    reply_fill_array(reply, header, ranges);
}

static int64_t in_shown_units(Measure measure, uint64_t amount) {
    return (int64_t)(measure == MEASURE_NS ? amount / NS_PER_US : amount);
}

static void add_totals(Fields *fields, const ProfileSummary *summary, Measure measure) {
    static const char *const names[MEASURES][STAGES] = {
        {"all-commands-all-slots-us", "all-commands-selected-slots-us",
         "sampled-commands-selected-slots-us"},
        {"net-bytes-all-commands-all-slots", "net-bytes-all-commands-selected-slots",
         "net-bytes-sampled-commands-selected-slots"},
    };
    const ProfilePlan *plan = summary->plan;
    int narrowest = !plan->by_slot ? STAGE_ALL : plan->one_in > 1 ? STAGE_SAMPLED : STAGE_IN_SLOTS;
    for (int stage = narrowest; stage >= STAGE_ALL; stage--) {
        fields_add_integer(fields, names[measure][stage],
                           in_shown_units(measure, summary->totals[stage][measure]));
    }
}

static void reply_ranking(Reply *reply, Measure measure) {
    RankedKey top[MOST_KEYS];
    size_t count = key_profile_rank(measure, top);
    reply_array(reply, 2 * count);
    for (size_t i = 0; i < count; i++) {
        reply_excerpt(reply, &top[i].name);
        reply_integer(reply, in_shown_units(measure, top[i].weight));
    }
}

static void reply_profile(Reply *reply) {
    ProfileSummary summary = key_profile_summary();
    const ProfilePlan *plan = summary.plan;
    bool by_time = plan->wanted[MEASURE_NS], by_bytes = plan->wanted[MEASURE_BYTES];
    reply_array(reply, 1);
    Fields fields = fields_begin(reply);
    fields_add_integer(&fields, "tracking-active", key_profile_state == PROFILE_RUNNING);
    fields_add_integer(&fields, "sample-ratio", plan->one_in);
    reply_slot_ranges(fields_add(&fields, "selected-slots"), plan);
    add_totals(&fields, &summary, MEASURE_NS);
    add_totals(&fields, &summary, MEASURE_BYTES);
    fields_add_integer(&fields, "collection-start-time-unix-ms", summary.started_unix_ms);
    fields_add_integer(&fields, "collection-duration-ms", summary.duration_ms);
    if (by_time) {
        fields_add_integer(&fields, "total-cpu-time-user-ms", summary.user_ms);
        fields_add_integer(&fields, "total-cpu-time-sys-ms", summary.system_ms);
    }
    if (by_bytes) {
        fields_add_integer(&fields, "total-net-bytes",
                           (int64_t)summary.totals[STAGE_CHARGED][MEASURE_BYTES]);
    }
    if (by_time) reply_ranking(fields_add(&fields, "by-cpu-time-us"), MEASURE_NS);
    if (by_bytes) reply_ranking(fields_add(&fields, "by-net-bytes"), MEASURE_BYTES);
    fields_end(&fields);
}

static void reply_hottest(Reply *reply) {
    RankedKey top[HOTTEST_KEYS];
    size_t count = hot_keys_rank(top, COUNT_OF(top));
    reply_array(reply, count);
    for (size_t i = 0; i < count; i++) {
        Fields fields = fields_begin(reply);
        reply_excerpt(fields_add(&fields, "key"), &top[i].name);
        fields_add_integer(&fields, "db", top[i].db);
        fields_add_integer(&fields, "qps", (int64_t)top[i].weight);
        fields_end(&fields);
    }
}

static void get(Call *call) {
    (key_profile_state == PROFILE_NONE ? reply_hottest : reply_profile)(call->reply);
}

/* clang-format off */
#define ONE_NODE "request_policy:special"

static Command rows[] = {
    CONTAINER_ROW("hotkeys", "8.6.0", "Finds the keys that are used most."),
    {.name = "hotkeys|get", .run = get, .arity = 2, .since = "8.6.0",
     .flags = CMD_ADMIN | CMD_NOSCRIPT,
     .summary = "Lists the hottest keys of the last seconds, or after START the session's.",
     .tips = TIP_VARIES " " TIP_ROUTE("special", "special")},
    {.name = "hotkeys|start", .run = start, .arity = -2, .since = "8.6.0",
     .syntax = "METRICS count [CPU] [NET] [COUNT keys] [DURATION seconds] [SAMPLE ratio] "
               "[SLOTS count slot [slot ...]]",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_EXCLUSIVE,
     .summary = "Begins a session that ranks keys by their time, their network bytes or both.",
     .tips = ONE_NODE},
    {.name = "hotkeys|stop", .run = stop, .arity = 2, .since = "8.6.0",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_EXCLUSIVE,
     .summary = "Ends the session, and keeps its findings.", .tips = ONE_NODE},
    {.name = "hotkeys|reset", .run = reset, .arity = 2, .since = "8.6.0",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_EXCLUSIVE,
     .summary = "Forgets a stopped session, and the recent counts.", .tips = ONE_NODE},
    HELP_ROW("hotkeys", 0, "8.6.1"),
};
/* clang-format on */
COMMAND_FAMILY("server", rows);
