/* Reports on streams, their groups and what is pending in them: XINFO and XPENDING. */
#include "commands/stream/streams.h"

enum { FULL_INFO_COUNT = 10 };

static void put_integer(Reply *reply, const char *name, int64_t value) {
    reply_text(reply, name);
    reply_integer(reply, value);
}

static void put_count(Reply *reply, const char *name, size_t count) {
    put_integer(reply, name, (int64_t)count);
}

static void put_if_known(Reply *reply, const char *name, bool known, int64_t value) {
    if (known) {
        put_integer(reply, name, value);
    } else {
        reply_text(reply, name);
        reply_null(reply);
    }
}

static void put_id(Reply *reply, const char *name, StreamId id) {
    reply_text(reply, name);
    reply_id(reply, id);
}

static void put_name(Reply *reply, const MapEntry *entry) {
    reply_text(reply, "name");
    reply_bulk(reply, entry->name);
}

/* Three pairs. */
static void put_progress(Reply *reply, const Stream *stream, const StreamGroup *group) {
    int64_t lag;
    bool has_lag = group_lag(group, stream, &lag);
    put_id(reply, "last-delivered-id", group->last_id);
    put_if_known(reply, "entries-read", group->entries_read != STREAM_UNKNOWN, group->entries_read);
    put_if_known(reply, "lag", has_lag, lag);
}

/* Seven pairs. Valkey's index is a radix tree; the figures are those of Brisk's. */
static void put_summary(Reply *reply, const Stream *stream) {
    put_count(reply, "length", stream->length);
    put_count(reply, "radix-tree-keys", stream_block_count(stream));
    put_count(reply, "radix-tree-nodes", stream->blocks.nodes);
    put_id(reply, "last-generated-id", stream->last_id);
    put_id(reply, "max-deleted-entry-id", stream->max_deleted_id);
    put_count(reply, "entries-added", stream->entries_added);
    put_id(reply, "recorded-first-entry-id", stream->first_id);
}

static void put_edge(Reply *reply, const char *name, const Stream *stream,
                     bool (*find)(const Stream *, StreamEntry *)) {
    StreamEntry entry;
    reply_text(reply, name);
    if (find(stream, &entry)) {
        reply_entry(reply, entry);
    } else {
        reply_null(reply);
    }
}

static int64_t time_since(const Call *call, int64_t time) {
    int64_t elapsed;
    if (__builtin_sub_overflow(call->scope->now, time, &elapsed)) return INT64_MAX;
    return MAX(elapsed, 0);
}

/* The pending entries of a consumer, or of the whole group if that is NULL. */
typedef struct PendingWalk {
    const StreamGroup *group;
    const StreamConsumer *consumer;
    IdCursor cursor;
} PendingWalk;

static PendingWalk pending_from(const StreamGroup *group, const StreamConsumer *consumer,
                                StreamId start) {
    return (PendingWalk){group, consumer,
                         id_tree_from(consumer ? &consumer->pending : &group->pending, start)};
}

static const StreamPending *next_pending(PendingWalk *walk) {
    const void *record = id_cursor_next(&walk->cursor);
    if (!record || !walk->consumer) return record;
    return group_find_pending(walk->group, *(const StreamId *)record);
}

/* Two pairs. */
static void put_pending(Reply *reply, const StreamGroup *group, const StreamConsumer *consumer,
                        size_t most) {
    size_t count = consumer ? consumer->pending.count : group->pending.count;
    put_count(reply, "pel-count", count);
    reply_text(reply, "pending");
    reply_array(reply, MIN(count, most));
    PendingWalk walk = pending_from(group, consumer, STREAM_ID_ZERO);
    for (const StreamPending *pending; most && (pending = next_pending(&walk)); most--) {
        reply_array(reply, consumer ? 3 : 4);
        reply_id(reply, pending->id);
        if (!consumer) reply_bulk(reply, pending->consumer->entry.name);
        reply_integer(reply, clock_to_unix(pending->delivered_at));
        reply_integer(reply, (int64_t)pending->deliveries);
    }
}

static void reply_group_in_full(Reply *reply, const Stream *stream, const StreamGroup *group,
                                size_t most) {
    reply_map(reply, 7);
    put_name(reply, &group->entry);
    put_progress(reply, stream, group);
    put_pending(reply, group, NULL, most);
    reply_text(reply, "consumers");
    reply_array(reply, map_count(&group->consumers));
    const StreamConsumer **consumers = group_sorted_consumers(group);
    for (const StreamConsumer **each = consumers; *each; each++) {
        reply_map(reply, 5);
        put_name(reply, &(*each)->entry);
        put_integer(reply, "seen-time", clock_to_unix((*each)->seen_at));
        put_integer(reply, "active-time", clock_to_unix((*each)->active_at));
        put_pending(reply, group, *each, most);
    }
    mem_free(consumers);
}

static void reply_stream_in_full(Reply *reply, const Stream *stream, size_t most) {
    reply_map(reply, 9);
    put_summary(reply, stream);
    reply_text(reply, "entries");
    reply_entries(reply, stream_walk(stream, STREAM_ID_ZERO, STREAM_ID_MAX), most);
    reply_text(reply, "groups");
    reply_array(reply, stream_group_count(stream));
    const StreamGroup **groups = stream_sorted_groups(stream);
    for (const StreamGroup **each = groups; *each; each++)
        reply_group_in_full(reply, stream, *each, most);
    mem_free(groups);
}

static const Stream *open_existing(Call *call, Key *key) {
    if (!call_read(call, key, call->argv[2], TYPE_STREAM)) return NULL;
    if (key->object) return stream_of(key->object);
    reply_error(call->reply, ERROR_NO_KEY);
    return NULL;
}

/* XINFO STREAM key [FULL [COUNT count]] */
static void xinfo_stream(Call *call) {
    Key key;
    const Stream *stream = open_existing(call, &key);
    if (!stream) return;
    bool counted = call->argc == 6 && slice_is(call->argv[4], "count");
    int64_t count = FULL_INFO_COUNT;
    if (call->argc == 3) {
        reply_map(call->reply, 10);
        put_summary(call->reply, stream);
        put_count(call->reply, "groups", stream_group_count(stream));
        put_edge(call->reply, "first-entry", stream, stream_first);
        put_edge(call->reply, "last-entry", stream, stream_last);
    } else if (!slice_is(call->argv[3], "full") || (call->argc > 4 && !counted)) {
        call_fail_subcommand(call);
    } else if (!counted || arg_integer(call, call->argv[5], &count)) {
        reply_stream_in_full(call->reply, stream,
                             count < 0 ? FULL_INFO_COUNT : count_or_all(count));
    }
}

static void xinfo_groups(Call *call) {
    Key key;
    const Stream *stream = open_existing(call, &key);
    if (!stream) return;
    reply_array(call->reply, stream_group_count(stream));
    const StreamGroup **groups = stream_sorted_groups(stream);
    for (const StreamGroup **each = groups; *each; each++) {
        reply_map(call->reply, 6);
        put_name(call->reply, &(*each)->entry);
        put_count(call->reply, "consumers", map_count(&(*each)->consumers));
        put_count(call->reply, "pending", (*each)->pending.count);
        put_progress(call->reply, stream, *each);
    }
    mem_free(groups);
}

static void xinfo_consumers(Call *call) {
    Key key;
    if (!open_existing(call, &key)) return;
    const StreamGroup *group = call_need_group(call, &key, call->argv[3]);
    if (!group) return;
    reply_array(call->reply, map_count(&group->consumers));
    const StreamConsumer **consumers = group_sorted_consumers(group);
    for (const StreamConsumer **each = consumers; *each; each++) {
        int64_t active_at = (*each)->active_at;
        reply_map(call->reply, 4);
        put_name(call->reply, &(*each)->entry);
        put_count(call->reply, "pending", (*each)->pending.count);
        put_integer(call->reply, "idle", time_since(call, (*each)->seen_at));
        put_integer(call->reply, "inactive",
                    active_at == STREAM_NEVER ? STREAM_NEVER : time_since(call, active_at));
    }
    mem_free(consumers);
}

static void reply_pending_summary(Reply *reply, const StreamGroup *group) {
    reply_array(reply, 4);
    reply_integer(reply, (int64_t)group->pending.count);
    if (!group->pending.count) {
        reply_null(reply);
        reply_null(reply);
        reply_null_array(reply);
        return;
    }
    IdCursor first = id_tree_walk(&group->pending);
    IdCursor last = id_tree_up_to(&group->pending, STREAM_ID_MAX);
    reply_id(reply, *(const StreamId *)id_cursor_record(&first));
    reply_id(reply, *(const StreamId *)id_cursor_record(&last));
    ReplyGap gap = reply_leave_gap(reply);
    size_t holders = 0;
    const StreamConsumer **consumers = group_sorted_consumers(group);
    for (const StreamConsumer **each = consumers; *each; each++) {
        if (!(*each)->pending.count) continue;
        holders++;
        reply_array(reply, 2);
        reply_bulk(reply, (*each)->entry.name);
        reply_bulk_integer(reply, (int64_t)(*each)->pending.count);
    }
    mem_free(consumers);
    reply_fill_array(reply, gap, holders);
}

typedef struct PendingQuery {
    int64_t min_idle, count;
    StreamId start, end;
    const Slice *consumer; /* NULL for all */
} PendingQuery;

/* [IDLE min-idle-time] start end count [consumer] */
static bool parse_query(Call *call, PendingQuery *query) {
    const Slice *words = call->argv + 3, *end = call->argv + call->argc;
    if (end - words < 3 || end - words > 6) return call_fail(call, ERROR_SYNTAX);
    if (slice_is(words[0], "idle")) {
        if (!arg_integer(call, words[1], &query->min_idle)) return false;
        words += 2;
        if (end - words < 3) return call_fail(call, ERROR_SYNTAX);
    }
    if (end - words > 3) query->consumer = &words[3];
    return arg_integer(call, words[2], &query->count) &&
           arg_range_start(call, words[0], &query->start) &&
           arg_range_end(call, words[1], &query->end);
}

static void reply_pending_range(Call *call, const StreamGroup *group, const PendingQuery *query) {
    Reply *reply = call->reply;
    const StreamConsumer *consumer = NULL;
    if (query->consumer && !(consumer = group_find_consumer(group, *query->consumer))) {
        reply_array(reply, 0);
        return;
    }
    ReplyGap gap = reply_leave_gap(reply);
    int64_t count = 0;
    PendingWalk walk = pending_from(group, consumer, query->start);
    for (const StreamPending *pending; count < query->count && (pending = next_pending(&walk));) {
        if (id_less(query->end, pending->id)) break;
        int64_t idle = time_since(call, pending->delivered_at);
        if (idle < query->min_idle) continue;
        count++;
        reply_array(reply, 4);
        reply_id(reply, pending->id);
        reply_bulk(reply, pending->consumer->entry.name);
        reply_integer(reply, idle);
        reply_integer(reply, (int64_t)pending->deliveries);
    }
    reply_fill_array(reply, gap, (size_t)count);
}

static void xpending(Call *call) {
    bool summary = call->argc == 3;
    PendingQuery query = {0};
    Key key;
    if (!summary && !parse_query(call, &query)) return;
    if (!call_read(call, &key, call->argv[1], TYPE_STREAM)) return;
    const StreamGroup *group = call_need_key_and_group(call, &key, call->argv[2]);
    if (!group) return;
    if (summary) {
        reply_pending_summary(call->reply, group);
    } else {
        reply_pending_range(call, group, &query);
    }
}

/* clang-format off */
static Command rows[] = {
    CONTAINER_ROW("xinfo", "5.0.0", "Describes a stream and its consumer groups."),
    {.name = "xinfo|stream", .run = xinfo_stream, .arity = -3, .since = "5.0.0",
     .syntax = "key [FULL [COUNT count]]",
     .flags = CMD_READONLY, .categories = ACL_STREAM, .keys = {KEY_AT(2, IS_READ)},
     .summary = "Describes a stream."},
    {.name = "xinfo|groups", .run = xinfo_groups, .arity = 3, .since = "5.0.0", .syntax = "key",
     .flags = CMD_READONLY, .categories = ACL_STREAM, .keys = {KEY_AT(2, IS_READ)},
     .summary = "Describes the groups of a stream."},
    {.name = "xinfo|consumers", .run = xinfo_consumers, .arity = 4, .since = "5.0.0",
     .syntax = "key group",
     .flags = CMD_READONLY, .categories = ACL_STREAM, .keys = {KEY_AT(2, IS_READ)},
     .summary = "Describes the consumers of a group.", .tips = TIP_VARIES},
    HELP_ROW("xinfo", ACL_STREAM, "5.0.0"),
    {.name = "xpending", .run = xpending, .arity = -3, .since = "5.0.0",
     .syntax = "key group [[IDLE min-idle-time] start end count [consumer]]",
     .flags = CMD_READONLY, .categories = ACL_STREAM, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Shows what a group has delivered that is not yet acknowledged.",
     .tips = TIP_VARIES},
};
/* clang-format on */
COMMAND_FAMILY("stream", rows);
