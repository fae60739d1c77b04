/* Reading streams: by range, from an ID on, and as a consumer in a group. */
#include "commands/stream/streams.h"
#include "notify/waiters.h"

static void xlen(Call *call) {
    Key key;
    if (!call_read(call, &key, call->argv[1], TYPE_STREAM)) return;
    reply_integer(call->reply, key.object ? (int64_t)stream_of(key.object)->length : 0);
}

static void read_range(Call *call, bool backwards) {
    StreamId start, end;
    if (!arg_range_start(call, call->argv[backwards ? 3 : 2], &start)) return;
    if (!arg_range_end(call, call->argv[backwards ? 2 : 3], &end)) return;
    int64_t count = INT64_MAX;
    for (size_t i = 4; i < call->argc; i += 2) {
        if (!slice_is(call->argv[i], "count") || i + 1 == call->argc) {
            reply_error(call->reply, ERROR_SYNTAX);
            return;
        }
        if (!arg_integer(call, call->argv[i + 1], &count)) return;
    }
    Key key;
    if (!call_read(call, &key, call->argv[1], TYPE_STREAM)) return;
    if (!key.object) {
        reply_array(call->reply, 0);
    } else if (count <= 0) {
        reply_null_array(call->reply);
    } else {
        const Stream *stream = stream_of(key.object);
        reply_entries(call->reply,
                      (backwards ? stream_walk_backwards : stream_walk)(stream, start, end),
                      (size_t)count);
    }
}

static void xrange(Call *call) {
    read_range(call, false);
}

static void xrevrange(Call *call) {
    read_range(call, true);
}

/* One stream of an XREAD or XREADGROUP. */
typedef struct Source {
    StreamId after;
    bool undelivered; /* ">": after whatever its group has had */
    bool relative;    /* "$" or "+": `after` depends on when the command first ran */
} Source;

typedef struct Read {
    Call *call;
    bool grouped, blocks, no_ack;
    const Slice *group, *consumer;
    size_t most; /* entries from each stream */
    int64_t timeout_ms;
    const Slice *keys, *ids;
    size_t key_count;
    Source *sources;
    size_t answered; /* streams in the reply so far */
    ReplyGap gap;    /* for their count, if there may be several */
} Read;

static bool allow_group_option(const Read *read, const char *option) {
    if (read->grouped) return true;
    reply_errorf(read->call->reply,
                 "ERR The %s option is only supported by XREADGROUP. You called XREAD instead.",
                 option);
    return false;
}

static bool parse_streams(Read *read, size_t first) {
    Call *call = read->call;
    if ((call->argc - first) % 2) {
        reply_errorf(call->reply,
                     "ERR Unbalanced '%s' list of streams: for each stream key an ID or '%c' must "
                     "be specified.",
                     call->command->name, read->grouped ? '>' : '$');
        return false;
    }
    read->key_count = (call->argc - first) / 2;
    read->keys = call->argv + first;
    read->ids = read->keys + read->key_count;
    return !read->grouped || read->group ||
           call_fail(call, "ERR Missing GROUP option for XREADGROUP");
}

static bool parse_read(Read *read) {
    Call *call = read->call;
    for (size_t i = 1; i < call->argc; i++) {
        Slice word = call->argv[i];
        size_t further = call->argc - i - 1;
        if (further && slice_is(word, "streams")) return parse_streams(read, i + 1);
        if (further && slice_is(word, "block")) {
            if (!arg_timeout_ms(call, call->argv[++i], &read->timeout_ms)) return false;
            read->blocks = true;
        } else if (further && slice_is(word, "count")) {
            int64_t count;
            if (!arg_integer(call, call->argv[++i], &count)) return false;
            read->most = count_or_all(count);
        } else if (further >= 2 && slice_is(word, "group")) {
            if (!allow_group_option(read, "GROUP")) return false;
            read->group = &call->argv[++i];
            read->consumer = &call->argv[++i];
        } else if (slice_is(word, "noack")) {
            if (!allow_group_option(read, "NOACK")) return false;
            read->no_ack = true;
        } else {
            break;
        }
    }
    return call_fail(call, ERROR_SYNTAX);
}

/* The key spec alone would take a group or consumer that is named "streams" for the keyword. */
static bool find_streams(const Slice *argv, size_t argc, KeyVisit visit, void *context) {
    size_t i = 1;
    while (i < argc && !slice_is(argv[i], "streams")) {
        i += slice_is(argv[i], "group") ? 3 : slice_is(argv[i], "noack") ? 1 : 2;
    }
    if (++i >= argc || (argc - i) % 2) return false;
    for (size_t end = i + (argc - i) / 2; i < end; i++)
        visit(argv[i], USE_RO | USE_ACCESS, context);
    return true;
}

static bool open_source(const Read *read, size_t index, Key *key) {
    return call_open(read->call, key, read->keys[index], TYPE_STREAM,
                     read->grouped ? KEY_READ_WRITE : KEY_READ);
}

/* Checks a stream's key, group and ID, all before any stream is read. */
static bool resolve_source(const Read *read, size_t index) {
    Call *call = read->call;
    Slice id = read->ids[index];
    Source *source = &read->sources[index];
    Key key;
    if (!open_source(read, index, &key)) return false;
    if (read->grouped && !key_find_group(&key, *read->group)) {
        reply_errorf(call->reply,
                     "NOGROUP No such key '%.*s' or consumer group '%.*s' in XREADGROUP with GROUP "
                     "option",
                     SLICE_PRINT(key.name), SLICE_PRINT(*read->group));
        return false;
    }
    *source = (Source){.undelivered = slice_equal(id, S(">")),
                       .relative = slice_equal(id, S("$")) || slice_equal(id, S("+"))};
    if (source->undelivered) {
        return read->grouped ||
               call_fail(call, "ERR The > ID can be specified only when calling XREADGROUP using "
                               "the GROUP <group> <consumer> option.");
    }
    if (!source->relative) return arg_id(call, id, &source->after);
    if (read->grouped) {
        reply_errorf(call->reply,
                     "ERR The %c ID is meaningless in the context of XREADGROUP: you want to read "
                     "the history of this consumer by specifying a proper ID, or use the > ID to "
                     "get new messages. The %c ID would just return an empty result set.",
                     id.data[0], id.data[0]);
        return false;
    }
    if (key.object) source->after = stream_of(key.object)->last_id;
    if (id.data[0] == '+') id_decrement(&source->after);
    return true;
}

/* Writes all of a stream's part of the reply that comes before its entries. */
static void answer_for(Read *read, const Key *key) {
    Reply *reply = read->call->reply;
    bool first = read->answered++ == 0;
    if (first && read->key_count > 1) read->gap = reply_leave_gap(reply);
    if (read->key_count == 1) (reply_is_resp3(reply) ? reply_map : reply_array)(reply, 1);
    if (!reply_is_resp3(reply)) reply_array(reply, 2);
    reply_bulk(reply, key->name);
}

/* Starts a walk after the ID and takes its first entry. Returns false if there is none. */
static bool walk_after(const Stream *stream, StreamId id, StreamWalk *walk, StreamEntry *first) {
    if (!id_less(id, stream->last_id)) return false;
    id_increment(&id);
    *walk = stream_walk(stream, id, STREAM_ID_MAX);
    return stream_next(walk, first);
}

static void deliver(Consumption *consumption, StreamId id, bool no_ack) {
    group_advance(consumption->group, consumption->stream, id);
    if (no_ack) return;
    StreamPending *pending = group_assign(consumption->group, consumption->consumer, id);
    pending->delivered_at = consumption->consumer->active_at = consumption->call->scope->now;
    pending->deliveries = 1;
    consumption_record_claim(consumption, pending);
}

/* Answers with the entries after the ID, if any, delivering them unless `consumption` is NULL. */
static bool read_after(Read *read, const Key *key, StreamId id, Consumption *consumption) {
    Reply *reply = read->call->reply;
    StreamWalk walk;
    StreamEntry entry;
    if (!walk_after(stream_of(key->object), id, &walk, &entry)) return false;
    answer_for(read, key);
    ReplyGap gap = reply_leave_gap(reply);
    size_t count = 0;
    do {
        reply_entry(reply, entry);
        if (consumption) deliver(consumption, entry.id, read->no_ack);
    } while (++count < read->most && stream_next(&walk, &entry));
    reply_fill_array(reply, gap, count);
    return true;
}

/* Delivers again what the consumer holds after the ID. As in Valkey, replicas are not told. */
static void read_history(Read *read, const Consumption *consumption, StreamId after) {
    Reply *reply = read->call->reply;
    answer_for(read, consumption->key);
    ReplyGap gap = reply_leave_gap(reply);
    size_t count = 0;
    IdCursor cursor = {0};
    if (id_increment(&after)) cursor = id_tree_from(&consumption->consumer->pending, after);
    for (const StreamId *id; count < read->most && (id = id_cursor_next(&cursor)); count++) {
        StreamEntry entry;
        if (stream_find(consumption->stream, *id, &entry)) {
            StreamPending *pending = group_edit_pending(consumption->group, *id);
            pending->delivered_at = read->call->scope->now;
            pending->deliveries = stream_count_on(pending->deliveries);
            reply_entry(reply, entry);
        } else {
            reply_array(reply, 2);
            reply_id(reply, *id);
            reply_null_array(reply);
        }
    }
    reply_fill_array(reply, gap, count);
    key_bookkeeping_changed(consumption->key, 1, NULL);
}

static void read_in_group(Read *read, Key *key, const Source *source) {
    const StreamGroup *group = key_find_group(key, *read->group);
    Consumption consumption = consumption_begin(read->call, key, group, *read->consumer);
    if (read->no_ack) consumption_record_consumer(&consumption);
    if (!source->undelivered) {
        read_history(read, &consumption, source->after);
    } else if (read_after(read, key, group->last_id, &consumption)) {
        consumption_record_position(&consumption);
        key_bookkeeping_changed(key, 1, NULL);
    }
    consumption_record_consumer(&consumption);
}

/* A retry must read after the same IDs as the first run, so it gets those in place of "$". */
static void wait_for_entries(const Read *read) {
    Call *call = read->call;
    Wait wait = {read->keys, read->key_count, TYPE_STREAM, read->timeout_ms, read->grouped};
    if (read->grouped || (call->flags & CALL_RETRY)) {
        call_wait(call, &wait);
        return;
    }
    Slice *argv = mem_alloc(call->argc * sizeof(Slice) + read->key_count * STREAM_ID_TEXT_SIZE);
    memcpy(argv, call->argv, call->argc * sizeof(Slice));
    Slice *ids = argv + call->argc - read->key_count;
    char *storage = (char *)(argv + call->argc);
    for (size_t i = 0; i < read->key_count; i++) {
        ids[i] = id_text(storage + i * STREAM_ID_TEXT_SIZE, read->sources[i].after);
    }
    wait.argv = argv;
    wait.argc = call->argc;
    call_wait(call, &wait);
    mem_free(argv);
}

static void read_sources(Read *read) {
    Reply *reply = read->call->reply;
    for (size_t i = 0; i < read->key_count; i++) {
        if (!resolve_source(read, i)) return;
    }
    for (size_t i = 0; i < read->key_count; i++) {
        Key key;
        open_source(read, i, &key);
        if (read->grouped) {
            read_in_group(read, &key, &read->sources[i]);
        } else if (key.object) {
            read_after(read, &key, read->sources[i].after, NULL);
        }
    }
    if (!read->answered && read->blocks) {
        wait_for_entries(read);
    } else if (!read->answered) {
        reply_null_array(reply);
    } else if (read->key_count > 1) {
        (reply_is_resp3(reply) ? reply_fill_map : reply_fill_array)(reply, read->gap,
                                                                    read->answered);
    }
}

static void read_streams(Call *call, bool grouped) {
    Read read = {call, grouped, .most = SIZE_MAX};
    if (!parse_read(&read)) return;
    read.sources = mem_alloc(read.key_count * sizeof(Source));
    read_sources(&read);
    mem_free(read.sources);
}

static void xread(Call *call) {
    read_streams(call, false);
}

static void xreadgroup(Call *call) {
    read_streams(call, true);
}

/* clang-format off */
static Command rows[] = {
    {.name = "xlen", .run = xlen, .arity = 2, .since = "5.0.0", .syntax = "key",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_STREAM, .keys = {KEY_AT(1, IS_INSPECTED)},
     .summary = "Counts the entries of a stream."},
    {.name = "xrange", .run = xrange, .arity = -4, .since = "5.0.0",
     .syntax = "key start end [COUNT count]",
     .flags = CMD_READONLY, .categories = ACL_STREAM, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Reads the entries between two IDs, oldest first."},
    {.name = "xrevrange", .run = xrevrange, .arity = -4, .since = "5.0.0",
     .syntax = "key end start [COUNT count]",
     .flags = CMD_READONLY, .categories = ACL_STREAM, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Reads the entries between two IDs, newest first."},
    {.name = "xread", .run = xread, .arity = -4, .since = "5.0.0",
     .syntax = "[COUNT count] [BLOCK milliseconds] STREAMS key ... id ...",
     .flags = CMD_READONLY | CMD_BLOCKING, .categories = ACL_STREAM,
     .keys = {KEYS_AFTER("STREAMS", 1, -1, 2, IS_READ)}, .find_keys = find_streams,
     .summary = "Reads what streams hold after the given IDs, and can wait for it."},
    {.name = "xreadgroup", .run = xreadgroup, .arity = -7, .since = "5.0.0",
     .syntax = "GROUP group consumer [COUNT count] [BLOCK milliseconds] [NOACK] STREAMS key "
               "... id ...",
     .flags = CMD_WRITE | CMD_BLOCKING, .categories = ACL_STREAM,
     .keys = {KEYS_AFTER("STREAMS", 4, -1, 2, IS_READ)}, .find_keys = find_streams,
     .summary = "Gives a consumer the entries that its group has not had, or those it still "
                "holds."},
};
/* clang-format on */
COMMAND_FAMILY("stream", rows);
