/* Passing pending entries from one consumer to another: XCLAIM and XAUTOCLAIM. */
#include "commands/stream/streams.h"

enum { FIRST_ID = 5, KEEP_COUNTING = -1 };
enum { AUTOCLAIM_COUNT = 100, AUTOCLAIM_LOOKS_PER_CLAIM = 10 };
#define AUTOCLAIM_LARGEST_COUNT (INT64_MAX / (int64_t)sizeof(StreamId))

typedef struct ClaimOptions {
    int64_t min_idle;
    int64_t delivered_at;
    int64_t deliveries; /* negative to count this one as usual */
    bool force, just_id;
    StreamId last_id; /* the group has read at least so far */
} ClaimOptions;

/* `what` names the argument and its command in the error. */
static bool arg_number(Call *call, Slice text, const char *what, int64_t *value) {
    if (parse_int64(text, value)) return true;
    reply_errorf(call->reply, "ERR Invalid %s", what);
    return false;
}

static bool start_claim(Call *call, const char *what, ClaimOptions *claim) {
    *claim = (ClaimOptions){.delivered_at = call->scope->now, .deliveries = KEEP_COUNTING};
    return arg_number(call, call->argv[4], what, &claim->min_idle);
}

static bool is_idle_enough(const Call *call, const ClaimOptions *claim,
                           const StreamPending *pending) {
    return claim->min_idle <= 0 || pending->delivered_at <= call->scope->now - claim->min_idle;
}

static void take(Consumption *consumption, const ClaimOptions *claim, StreamId id,
                 uint64_t deliveries) {
    StreamPending *pending = group_assign(consumption->group, consumption->consumer, id);
    pending->delivered_at = claim->delivered_at;
    if (!claim->just_id) deliveries = stream_count_on(deliveries);
    pending->deliveries = claim->deliveries >= 0 ? (uint64_t)claim->deliveries : deliveries;
    consumption->consumer->active_at = consumption->call->scope->now;
    consumption_record_claim(consumption, pending);
    key_bookkeeping_changed(consumption->key, 1, NULL);
}

/* For a pending entry that the stream no longer has. */
static void forget(Consumption *consumption, const StreamPending *pending) {
    consumption_record_claim(consumption, pending);
    group_acknowledge(consumption->group, pending->id);
    key_bookkeeping_changed(consumption->key, 1, NULL);
}

static void reply_claimed(Reply *reply, const ClaimOptions *claim, const StreamEntry *entry) {
    if (claim->just_id) {
        reply_id(reply, entry->id);
    } else {
        reply_entry(reply, *entry);
    }
}

static bool parse_claim_options(Call *call, size_t first, ClaimOptions *claim) {
    int64_t now = call->scope->now;
    for (size_t i = first; i < call->argc; i++) {
        Slice word = call->argv[i];
        bool has_value = i + 1 < call->argc;
        int64_t time;
        if (slice_is(word, "force")) {
            claim->force = true;
        } else if (slice_is(word, "justid")) {
            claim->just_id = true;
        } else if (has_value && slice_is(word, "idle")) {
            if (!arg_number(call, call->argv[++i], "IDLE option argument for XCLAIM", &time))
                return false;
            claim->delivered_at = time < 0 || time > now ? now : now - time;
        } else if (has_value && slice_is(word, "time")) {
            if (!arg_number(call, call->argv[++i], "TIME option argument for XCLAIM", &time))
                return false;
            claim->delivered_at = time < 0 ? now : MIN(clock_from_unix(time), now);
        } else if (has_value && slice_is(word, "retrycount")) {
            if (!arg_number(call, call->argv[++i], "RETRYCOUNT option argument for XCLAIM",
                            &claim->deliveries))
                return false;
        } else if (has_value && slice_is(word, "lastid")) {
            if (!arg_id(call, call->argv[++i], &claim->last_id)) return false;
        } else {
            reply_errorf(call->reply, "ERR Unrecognized XCLAIM option '%.*s'", SLICE_PRINT(word));
            return false;
        }
    }
    return true;
}

typedef enum Outcome { LEFT_ALONE, TAKEN, FORGOTTEN } Outcome;

/* `pending` is the ID's record, if it has one. The entry is read for one that is taken. */
static Outcome try_claim(Consumption *consumption, const ClaimOptions *claim, StreamId id,
                         const StreamPending *pending, StreamEntry *entry) {
    if (!stream_find(consumption->stream, id, entry)) {
        if (pending) forget(consumption, pending);
        return pending ? FORGOTTEN : LEFT_ALONE;
    }
    if (pending ? !is_idle_enough(consumption->call, claim, pending) : !claim->force)
        return LEFT_ALONE;
    take(consumption, claim, id, pending ? pending->deliveries : 1);
    return TAKEN;
}

/* XCLAIM key group consumer min-idle-time id [id ...] [option ...] */
static void xclaim(Call *call) {
    Key key;
    ClaimOptions claim;
    if (!call_open(call, &key, call->argv[1], TYPE_STREAM, KEY_READ_WRITE)) return;
    const StreamGroup *group = call_need_key_and_group(call, &key, call->argv[2]);
    if (!group || !start_claim(call, "min-idle-time argument for XCLAIM", &claim)) return;
    size_t end = FIRST_ID;
    for (StreamId id; end < call->argc && parse_id(call->argv[end], &id);) end++;
    if (!parse_claim_options(call, end, &claim)) return;

    bool position_unrecorded = id_less(group->last_id, claim.last_id);
    if (position_unrecorded) key_edit_group(&key, group)->last_id = claim.last_id;
    Consumption consumption = consumption_begin(call, &key, group, call->argv[3]);
    ReplyGap gap = reply_leave_gap(call->reply);
    size_t taken = 0;
    for (size_t i = FIRST_ID; i < end; i++) {
        StreamId id = checked_id(call->argv[i]);
        StreamEntry entry;
        Outcome outcome =
            try_claim(&consumption, &claim, id, group_find_pending(group, id), &entry);
        if (outcome == TAKEN) reply_claimed(call->reply, &claim, &entry);
        taken += outcome == TAKEN;
        position_unrecorded &= outcome == LEFT_ALONE;
    }
    reply_fill_array(call->reply, gap, taken);
    consumption_record_consumer(&consumption);
    if (!position_unrecorded) return;
    consumption_record_position(&consumption);
    key_bookkeeping_changed(&key, 1, NULL);
}

static bool parse_autoclaim(Call *call, ClaimOptions *claim, StreamId *start, int64_t *count) {
    if (!start_claim(call, "min-idle-time argument for XAUTOCLAIM", claim) ||
        !arg_range_start(call, call->argv[5], start))
        return false;
    *count = AUTOCLAIM_COUNT;
    for (size_t i = 6; i < call->argc; i++) {
        if (slice_is(call->argv[i], "justid")) {
            claim->just_id = true;
        } else if (!slice_is(call->argv[i], "count") || ++i == call->argc) {
            return call_fail(call, ERROR_SYNTAX);
        } else if (!arg_between(call, call->argv[i], 1, AUTOCLAIM_LARGEST_COUNT,
                                "ERR COUNT must be > 0", count)) {
            return false;
        }
    }
    return true;
}

/* What XAUTOCLAIM found. It is gathered first, because the reply opens with where it stopped. */
typedef struct Sweep {
    Buffer taken;     /* of StreamEntry */
    Buffer forgotten; /* of StreamId */
    StreamId next;    /* zero at the end of the pending list */
} Sweep;

static Sweep sweep_pending(Consumption *consumption, const ClaimOptions *claim, StreamId start,
                           int64_t count) {
    const IdTree *tree = &consumption->group->pending;
    Sweep sweep = {0};
    IdCursor cursor = id_tree_from(tree, start);
    for (int64_t looks = count * AUTOCLAIM_LOOKS_PER_CLAIM; looks && count; looks--) {
        const StreamPending *pending = id_cursor_next(&cursor);
        if (!pending) break;
        StreamId id = pending->id;
        StreamEntry entry;
        Outcome outcome = try_claim(consumption, claim, id, pending, &entry);
        count -= outcome != LEFT_ALONE;
        if (outcome == TAKEN) {
            buffer_append(&sweep.taken, (Slice){(const char *)&entry, sizeof entry});
        } else if (outcome == FORGOTTEN) {
            buffer_append(&sweep.forgotten, (Slice){(const char *)&id, sizeof id});
            cursor = id_tree_from(tree, id);
        }
    }
    const StreamPending *next = id_cursor_record(&cursor);
    if (next) sweep.next = next->id;
    return sweep;
}

static void xautoclaim(Call *call) {
    Key key;
    ClaimOptions claim;
    StreamId start;
    int64_t count;
    call_open_any(call, &key, call->argv[1], KEY_READ_WRITE);
    if (!parse_autoclaim(call, &claim, &start, &count)) return;
    if (!call_expect_type(call, &key, TYPE_STREAM)) return;
    const StreamGroup *group = call_need_key_and_group(call, &key, call->argv[2]);
    if (!group) return;
    Consumption consumption = consumption_begin(call, &key, group, call->argv[3]);
    Sweep sweep = sweep_pending(&consumption, &claim, start, count);
    consumption_record_consumer(&consumption);

    size_t taken = sweep.taken.length / sizeof(StreamEntry);
    size_t forgotten = sweep.forgotten.length / sizeof(StreamId);
    reply_array(call->reply, 3);
    reply_id(call->reply, sweep.next);
    reply_array(call->reply, taken);
    for (size_t i = 0; i < taken; i++) {
        reply_claimed(call->reply, &claim, (StreamEntry *)sweep.taken.data + i);
    }
    reply_array(call->reply, forgotten);
    for (size_t i = 0; i < forgotten; i++)
        reply_id(call->reply, ((StreamId *)sweep.forgotten.data)[i]);
    buffer_free(&sweep.taken);
    buffer_free(&sweep.forgotten);
}

/* clang-format off */
static Command rows[] = {
    {.name = "xclaim", .run = xclaim, .arity = -6, .since = "5.0.0",
     .syntax = "key group consumer min-idle-time id ... [IDLE ms] [TIME "
               "unix-time-milliseconds] " "[RETRYCOUNT count] [FORCE] [JUSTID] [LASTID lastid]",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_STREAM, .keys = {KEY_AT(1, IS_UPDATED)},
     .summary = "Gives these pending entries to a consumer, if they have been idle long enough.",
     .tips = TIP_VARIES},
    {.name = "xautoclaim", .run = xautoclaim, .arity = -6, .since = "6.2.0",
     .syntax = "key group consumer min-idle-time start [COUNT count] [JUSTID]",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_STREAM,
     .keys = {KEY_AT(1, IS_REMOVED_FROM)},
     .timing = ALWAYS_TIMED,
     .summary = "Gives a consumer the next pending entries that have been idle long enough.",
     .tips = TIP_VARIES},
};
/* clang-format on */
COMMAND_FAMILY("stream", rows);
