/* Adding to a stream and trimming it: XADD, XTRIM and XSETID. */
#include "commands/stream/streams.h"

/* Without LIMIT, an approximate trim removes at most so many blocks' worth of entries. */
enum { TRIM_BLOCKS = 100, TRIM_UNCOUNTED_ENTRIES = 10000, TRIM_MOST_ENTRIES = 1000000 };

typedef struct Options {
    StreamTrim trim;
    size_t strategy_at;  /* the index of MAXLEN or MINID; zero if it does not trim */
    size_t threshold_at; /* and of its value */
    size_t end;          /* of the first argument that is no option: XADD's ID */
    bool has_limit, has_references, needs_stream;
} Options;

/* <MAXLEN|MINID> [=|~] threshold, from `options->end` on. */
static bool parse_strategy(Call *call, Options *options, bool by_id) {
    if (options->strategy_at) {
        return call_fail(
            call, "ERR syntax error, MAXLEN and MINID options at the same time are not compatible");
    }
    size_t at = options->end + 1;
    if (at + 1 < call->argc) {
        options->trim.approximate = slice_equal(call->argv[at], S("~"));
        at += options->trim.approximate || slice_equal(call->argv[at], S("="));
    }
    options->strategy_at = options->end;
    options->end = options->threshold_at = at;
    options->trim.by_id = by_id;
    if (by_id) return arg_id(call, call->argv[at], &options->trim.min_id);
    int64_t length;
    if (!arg_integer(call, call->argv[at], &length)) return false;
    options->trim.max_length = (size_t)length;
    return length >= 0 || call_fail(call, "ERR The MAXLEN argument must be >= 0.");
}

static bool parse_limit(Call *call, Options *options) {
    int64_t limit;
    if (!arg_integer(call, call->argv[++options->end], &limit)) return false;
    options->trim.limit = (size_t)limit;
    options->has_limit = true;
    return limit >= 0 || call_fail(call, "ERR The LIMIT argument must be >= 0.");
}

/* Stops at the first word that is no option. */
static bool parse_options(Call *call, bool adds, Options *options) {
    *options = (Options){.end = 2};
    for (; options->end < call->argc; options->end++) {
        Slice word = call->argv[options->end];
        bool has_value = options->end + 1 < call->argc;
        if (has_value && (slice_is(word, "maxlen") || slice_is(word, "minid"))) {
            if (!parse_strategy(call, options, slice_is(word, "minid"))) return false;
        } else if (has_value && slice_is(word, "limit")) {
            if (!parse_limit(call, options)) return false;
        } else if (adds && slice_is(word, "nomkstream")) {
            options->needs_stream = true;
        } else if (!options->has_references &&
                   is_references_option(word, &options->trim.references)) {
            options->has_references = true;
        } else {
            break;
        }
    }
    return true;
}

static bool settle_limit(Call *call, bool adds, Options *options) {
    StreamTrim *trim = &options->trim;
    if (trim->limit && !options->strategy_at) {
        return call_fail(
            call, "ERR syntax error, LIMIT cannot be used without specifying a trimming strategy");
    }
    if (!adds && !options->strategy_at) {
        return call_fail(call, "ERR syntax error, XTRIM must be called with a trimming strategy");
    }
    if (call->scope->traits & SCOPE_REPLAY) {
        trim->limit = 0; /* the threshold already says where the original stopped */
    } else if (options->has_limit && !trim->approximate) {
        return call_fail(call,
                         "ERR syntax error, LIMIT cannot be used without the special ~ option");
    } else if (!options->has_limit && trim->approximate) {
        int64_t entries = MIN(data_settings.stream_block_entries, TRIM_MOST_ENTRIES / TRIM_BLOCKS);
        trim->limit = entries ? (size_t)entries * TRIM_BLOCKS : TRIM_UNCOUNTED_ENTRIES;
    }
    return true;
}

/* Does the outcome of the trim depend on where blocks end, which a replica may not agree on? */
static bool depends_on_blocks(const Options *options) {
    return options->strategy_at &&
           (options->trim.approximate || options->trim.references == REFERENCES_RESPECTED);
}

/* Writes the three words of an exact trim that has the same outcome. */
static void describe_trim(Slice words[3], char storage[STREAM_ID_TEXT_SIZE], const Stream *stream,
                          const StreamTrim *trim, StreamTrimmed trimmed) {
    words[1] = S("=");
    if (trim->references == REFERENCES_RESPECTED) {
        if (trimmed.count && !id_increment(&trimmed.highest)) {
            words[0] = S("MAXLEN");
            words[2] = S("0");
        } else {
            words[0] = S("MINID");
            words[2] = id_text(storage, trimmed.highest);
        }
    } else if (trim->by_id) {
        words[2] = id_text(storage, stream->length ? stream->first_id : STREAM_ID_MAX);
    } else {
        words[2] = integer_text(storage, (int64_t)stream->length);
    }
}

/* Replicates the command with its trim made exact, and with `id`, if any, in place of XADD's. */
static void replicate_exactly(Call *call, const Options *options, const Stream *stream,
                              StreamTrimmed trimmed, const Slice *id) {
    enum { USUAL_WORDS = 32 };
    Slice usual[USUAL_WORDS];
    char storage[STREAM_ID_TEXT_SIZE];
    Slice *record = call->argc < USUAL_WORDS ? usual : mem_alloc((call->argc + 1) * sizeof(Slice));
    size_t count = 0;
    for (size_t i = 0; i < call->argc; i++) {
        record[count++] = id && i == options->end ? *id : call->argv[i];
        if (i != options->strategy_at || !depends_on_blocks(options)) continue;
        describe_trim(&record[count - 1], storage, stream, &options->trim, trimmed);
        count += 2;
        i = options->threshold_at;
    }
    call_replicate_as(call, record, count);
    if (record != usual) mem_free(record);
}

/* What XADD is given in place of an ID: "*", "ms-*" or all of it. */
typedef struct WantedId {
    StreamId id;
    bool has_ms, has_sequence;
} WantedId;

static bool arg_wanted_id(Call *call, Slice text, WantedId *wanted) {
    if (slice_equal(text, S("*"))) return true;
    wanted->has_ms = true;
    wanted->has_sequence =
        text.length < 2 || !slice_equal(slice_from(text, text.length - 2), S("-*"));
    if (wanted->has_sequence) return arg_id(call, text, &wanted->id);
    Slice ms = slice_head(text, text.length - 2);
    return slice_contains(ms, '-') ? call_fail(call, ERROR_STREAM_ID)
                                   : arg_id(call, ms, &wanted->id);
}

static bool choose_id(Call *call, const WantedId *wanted, StreamId last, StreamId *id) {
    StreamId next = last;
    if (!id_increment(&next)) {
        return call_fail(
            call, "ERR The stream has exhausted the last possible ID, unable to add more items");
    }
    *id = wanted->has_ms ? wanted->id : (StreamId){(uint64_t)clock_to_unix(call->scope->now), 0};
    if (!id_less(*id, next)) return true;
    if (wanted->has_ms && (wanted->has_sequence || id->ms != next.ms)) {
        return call_fail(
            call,
            "ERR The ID specified in XADD is equal or smaller than the target stream top item");
    }
    *id = next;
    return true;
}

static bool parse_xadd(Call *call, Options *options, WantedId *wanted) {
    *wanted = (WantedId){0};
    if (!parse_options(call, true, options)) return false;
    size_t rest = call->argc - options->end;
    if (rest && !arg_wanted_id(call, call->argv[options->end], wanted)) return false;
    if (!settle_limit(call, true, options)) return false;
    if (rest < 3 || rest % 2 == 0) {
        call_fail_arity(call);
        return false;
    }
    if (wanted->has_sequence && id_is_zero(wanted->id)) {
        return call_fail(call, "ERR The ID specified in XADD must be greater than 0-0");
    }
    return stream_entry_fits(&call->argv[options->end + 1], rest / 2) ||
           call_fail(call, "ERR Elements are too large to be stored");
}

/* XADD key [option ...] <*|id> field value [field value ...] */
static void xadd(Call *call) {
    Options options;
    WantedId wanted;
    Key key;
    if (!parse_xadd(call, &options, &wanted)) return;
    if (!call_write(call, &key, call->argv[1], TYPE_STREAM)) return;
    if (!key.object && options.needs_stream) {
        reply_null(call->reply);
        return;
    }
    StreamId id;
    if (!choose_id(call, &wanted, key.object ? stream_of(key.object)->last_id : STREAM_ID_ZERO,
                   &id))
        return;
    if (!key.object) key_store(&key, stream_new(key.name, NO_DEADLINE));
    Stream *stream = key_edit_stream(&key);
    stream_append(stream, id, &call->argv[options.end + 1], (call->argc - options.end) / 2);
    StreamTrimmed trimmed = {0};
    if (options.strategy_at) trimmed = stream_trim(stream, &options.trim);
    key_changed(&key, EVENT_STREAM, "xadd");
    if (trimmed.count) key_announce(&key, EVENT_STREAM, "xtrim");
    Slice text = ID_TEXT(id);
    reply_bulk(call->reply, text);
    if (call_replicates() && (!wanted.has_sequence || depends_on_blocks(&options))) {
        replicate_exactly(call, &options, stream, trimmed, wanted.has_sequence ? NULL : &text);
    }
}

static void prefetch_tail(const Call *call, const Object *object) {
    if (object->type == TYPE_STREAM) stream_prefetch_tail(stream_of(object));
}

static void xtrim(Call *call) {
    Options options;
    Key key;
    if (!parse_options(call, false, &options)) return;
    if (options.end < call->argc) {
        reply_error(call->reply, ERROR_SYNTAX);
        return;
    }
    if (!settle_limit(call, false, &options)) return;
    if (!call_write(call, &key, call->argv[1], TYPE_STREAM)) return;
    StreamTrimmed trimmed = {0};
    if (key.object) trimmed = stream_trim(key_edit_stream(&key), &options.trim);
    reply_integer(call->reply, (int64_t)trimmed.count);
    if (!trimmed.count) return;
    key_changed_by(&key, trimmed.count, EVENT_STREAM, "xtrim");
    if (call_replicates() && depends_on_blocks(&options)) {
        replicate_exactly(call, &options, stream_of(key.object), trimmed, NULL);
    }
}

/* The counters that XSETID sets. */
typedef struct Counters {
    StreamId last_id;
    StreamId max_deleted_id; /* zero to leave it */
    int64_t entries_added;   /* STREAM_UNKNOWN to leave it */
} Counters;

#define ERROR_ID_BELOW "ERR The ID specified in XSETID is smaller than "

static bool parse_counters(Call *call, Counters *counters) {
    *counters = (Counters){.entries_added = STREAM_UNKNOWN};
    if (!arg_id(call, call->argv[2], &counters->last_id)) return false;
    for (size_t i = 3; i < call->argc; i += 2) {
        bool has_value = i + 1 < call->argc;
        if (has_value && slice_is(call->argv[i], "entriesadded")) {
            if (!arg_integer(call, call->argv[i + 1], &counters->entries_added)) return false;
            if (counters->entries_added < 0)
                return call_fail(call, "ERR entries_added must be positive");
        } else if (has_value && slice_is(call->argv[i], "maxdeletedid")) {
            if (!arg_id(call, call->argv[i + 1], &counters->max_deleted_id)) return false;
            if (id_less(counters->last_id, counters->max_deleted_id))
                return call_fail(call, ERROR_ID_BELOW "the provided max_deleted_entry_id");
        } else {
            return call_fail(call, ERROR_SYNTAX);
        }
    }
    return true;
}

static bool counters_fit(Call *call, const Counters *counters, const Object *object) {
    if (!object) return call_fail(call, ERROR_NO_KEY);
    const Stream *stream = stream_of(object);
    StreamEntry last;
    if (id_less(counters->last_id, stream->max_deleted_id)) {
        return call_fail(call, ERROR_ID_BELOW "current max_deleted_entry_id");
    }
    if (stream_last(stream, &last) && id_less(counters->last_id, last.id)) {
        return call_fail(call, ERROR_ID_BELOW "the target stream top item");
    }
    return counters->entries_added == STREAM_UNKNOWN ||
           (size_t)counters->entries_added >= stream->length ||
           call_fail(call, "ERR The entries_added specified in XSETID is smaller than the target "
                           "stream length");
}

static void xsetid(Call *call) {
    Counters counters;
    Key key;
    if (!parse_counters(call, &counters)) return;
    if (!call_write(call, &key, call->argv[1], TYPE_STREAM)) return;
    if (!counters_fit(call, &counters, key.object)) return;
    Stream *stream = key_edit_stream(&key);
    stream->last_id = counters.last_id;
    if (counters.entries_added != STREAM_UNKNOWN)
        stream->entries_added = (uint64_t)counters.entries_added;
    if (!id_is_zero(counters.max_deleted_id)) stream->max_deleted_id = counters.max_deleted_id;
    key_bookkeeping_changed(&key, 1, "xsetid");
    reply_ok(call->reply);
}

/* clang-format off */
#define THRESHOLD "<MAXLEN|MINID> [=|~] threshold [LIMIT count]"

static Command rows[] = {
    {.name = "xadd", .run = xadd, .arity = -5, .since = "5.0.0",
     .syntax = "key [NOMKSTREAM] [KEEPREF|DELREF|ACKED] [" THRESHOLD "] <*|id> <field value> ...",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .categories = ACL_STREAM,
     .keys = {KEY_AT(1, IS_UPDATED)}, .prefetch = prefetch_tail,
     .summary = "Adds an entry to the end of a stream.", .tips = TIP_VARIES},
    {.name = "xtrim", .run = xtrim, .arity = -4, .since = "5.0.0",
     .syntax = "key " THRESHOLD " [KEEPREF|DELREF|ACKED]",
     .flags = CMD_WRITE, .categories = ACL_STREAM, .keys = {KEY_AT(1, IS_REMOVED_FROM)},
     .summary = "Removes a stream's oldest entries.", .tips = TIP_VARIES},
    {.name = "xsetid", .run = xsetid, .arity = -3, .since = "5.0.0",
     .syntax = "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .categories = ACL_STREAM,
     .keys = {KEY_AT(1, IS_UPDATED)},
     .summary = "Sets what a stream remembers of its past entries."},
};
/* clang-format on */
COMMAND_FAMILY("stream", rows);
