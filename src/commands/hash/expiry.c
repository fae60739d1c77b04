/* The commands on hashes that end in FIELDS and a count: those that deal with the deadlines of
 * fields, and HGETDEL. */
#include "commands/hash/hashes.h"

#define ERROR_FIELD_COUNT                                                                          \
    "ERR numfields should be greater than 0 and match the provided number of fields"

/* What is answered for each field. */
enum Outcome { NO_FIELD = -2, NOT_TIMED = -1, REFUSED = 0, CHANGED = 1, DELETED = 2 };

enum Options {
    OPTION_NX = 1 << 0,
    OPTION_XX = 1 << 1,
    OPTION_FNX = 1 << 2,
    OPTION_FXX = 1 << 3,
    OPTION_KEEPTTL = 1 << 4,
    OPTION_PERSIST = 1 << 5,
    OPTION_EXPIRY = 1 << 6,

    KEY_CONDITIONS = OPTION_NX | OPTION_XX,
    FIELD_CONDITIONS = OPTION_FNX | OPTION_FXX,
    LIFETIMES = OPTION_KEEPTTL | OPTION_PERSIST | OPTION_EXPIRY,
};

typedef struct FieldRequest {
    const Slice *fields; /* names, or pairs of name and value */
    size_t count;
    unsigned allowed, given; /* Options */
    unsigned conditions;     /* ExpiryConditions */
    Slice time;
    ExpiryForm form;
} FieldRequest;

/* Parses the arguments [first, end) into the request. */
typedef bool (*OptionParser)(Call *call, size_t first, size_t end, FieldRequest *request);

static bool parse_conditions(Call *call, size_t first, size_t end, FieldRequest *request) {
    return arg_expiry_conditions(call, call->argv + first, end - first, &request->conditions);
}

static unsigned option_named(Slice word, ExpiryForm *form) {
    static const char *const names[] = {"nx", "xx", "fnx", "fxx", "keepttl", "persist"};
    if (is_expiry_option(word, form)) return OPTION_EXPIRY;
    for (size_t bit = 0; bit < COUNT_OF(names); bit++) {
        if (slice_is(word, names[bit])) return 1U << bit;
    }
    return 0;
}

/* An option may be repeated, but not joined by a rival of its group. */
static bool parse_options(Call *call, size_t first, size_t end, FieldRequest *request) {
    for (size_t i = first; i < end; i++) {
        ExpiryForm form = request->form;
        unsigned option = option_named(call->argv[i], &form) & request->allowed;
        unsigned group = option & LIFETIMES        ? LIFETIMES
                         : option & KEY_CONDITIONS ? KEY_CONDITIONS
                                                   : FIELD_CONDITIONS;
        unsigned rivals = form != request->form ? group : group & ~option;
        /* Of several times, Valkey rewrites only the last, which is the one that counts. */
        if (option == OPTION_EXPIRY && (call->scope->traits & SCOPE_REPLAY)) rivals &= ~option;
        if (!option || (request->given & rivals) || (option == OPTION_EXPIRY && ++i == end)) {
            return call_fail(call, ERROR_SYNTAX);
        }
        request->given |= option;
        request->form = form;
        if (option == OPTION_EXPIRY) request->time = call->argv[i];
    }
    return true;
}

/* Parses options from `first` on, then FIELDS, a count, and `width` arguments for each field. */
static bool parse_request(Call *call, size_t first, size_t width, OptionParser parse,
                          FieldRequest *request) {
    size_t keyword = first;
    int64_t count;
    while (keyword + 1 < call->argc && !slice_is(call->argv[keyword], "fields")) keyword++;
    if (keyword + 1 == call->argc) return call_fail(call, ERROR_FIELD_COUNT);
    if (!parse(call, first, keyword, request)) return false;
    if (!arg_integer(call, call->argv[keyword + 1], &count)) return false;
    size_t start = keyword + 2;
    if (count < 1 || (size_t)count > (call->argc - start) / width) {
        return call_fail(call, ERROR_FIELD_COUNT);
    }
    request->fields = call->argv + start;
    request->count = (size_t)count;
    size_t end = start + request->count * width;
    if (end == call->argc) return true;
    /* Redis takes options after the fields too, and passes them on there. */
    if (call->scope->traits & SCOPE_REPLAY) return parse(call, end, call->argc, request);
    return call_fail(call, ERROR_FIELD_COUNT);
}

/* For the commands without options. Like Valkey, it takes any word for FIELDS. */
static bool parse_names(Call *call, const char *error, FieldRequest *request) {
    int64_t count;
    *request = (FieldRequest){.fields = call->argv + 4, .count = call->argc - 4};
    if (!arg_integer(call, call->argv[3], &count)) return false;
    return (size_t)count == request->count || call_fail(call, error);
}

/* `deadline` is left alone if no time was given. */
static bool resolve_deadline(Call *call, const FieldRequest *request, int64_t *deadline) {
    return !(request->given & OPTION_EXPIRY) ||
           arg_deadline(call, request->time, request->form, 0, deadline);
}

/* Gives one deadline to some fields of a hash: a time, one that has passed, or none. */
typedef struct Retiming {
    Key key;
    int64_t deadline;
    bool deletes;
    bool lists_names; /* it replicates with the names of the fields that changed */
    SliceList names;
    size_t changes;
} Retiming;

/* The key is open already. */
static void retiming_start(Retiming *retiming, int64_t deadline, bool lists_names) {
    retiming->deadline = deadline;
    retiming->deletes = deadline >= 0 && scope_deletes_at(retiming->key.scope, deadline);
    retiming->lists_names = call_replicates() && (lists_names || retiming->deletes);
    retiming->names = (SliceList){0};
    retiming->changes = 0;
}

static enum Outcome retime(Retiming *retiming, Field *field) {
    if (retiming->deadline == NO_DEADLINE && field->deadline == NO_DEADLINE) return NOT_TIMED;
    retiming->changes++;
    if (retiming->lists_names) slice_list_append(&retiming->names, field->name);
    if (retiming->deletes) {
        hash_remove(key_edit(&retiming->key), field);
        return DELETED;
    }
    hash_set_deadline(key_edit(&retiming->key), field, retiming->deadline);
    return CHANGED;
}

static void replicate_names(Call *call, const Retiming *retiming) {
    const Slice *names = retiming->names.items;
    size_t count = retiming->names.count;
    Slice key = retiming->key.name, count_text = INTEGER_TEXT((int64_t)count);
    if (retiming->deletes) {
        REPLICATE_JOINED(call, names, count, S("HDEL"), key);
    } else if (retiming->deadline == NO_DEADLINE) {
        REPLICATE_JOINED(call, names, count, S("HPERSIST"), key, S("FIELDS"), count_text);
    } else {
        REPLICATE_JOINED(call, names, count, S("HPEXPIREAT"), key,
                         UNIX_TIME_TEXT(retiming->deadline), S("FIELDS"), count_text);
    }
}

static void retiming_finish(Call *call, Retiming *retiming) {
    const char *event = retiming->deadline == NO_DEADLINE ? "hpersist" : "hexpire";
    if (retiming->deletes) counter_add(COUNT_EXPIRED_FIELDS, retiming->changes);
    key_changed_fields(&retiming->key, retiming->changes, retiming->deletes ? "hexpired" : event);
    if (!retiming->names.count) return;
    replicate_names(call, retiming);
    slice_list_free(&retiming->names);
}

/* Replies with each field's outcome. The caller finishes the retiming. */
static bool retime_all(Call *call, const FieldRequest *request, int64_t deadline,
                       Retiming *retiming) {
    Field field = {0};
    if (!call_write(call, &retiming->key, call->argv[1], TYPE_HASH)) return false;
    hash_keep_pace(&retiming->key, request->count);
    retiming_start(retiming, deadline,
                   retiming->key.object && hash_may_hide_fields(&retiming->key));
    reply_array(call->reply, request->count);
    for (size_t i = 0; i < request->count; i++) {
        enum Outcome outcome = NO_FIELD;
        if (hash_find_live(&retiming->key, request->fields[i], &field)) {
            bool allowed = !request->conditions ||
                           expiry_conditions_allow(request->conditions, field.deadline, deadline);
            outcome = allowed ? retime(retiming, &field) : REFUSED;
        }
        reply_integer(call->reply, outcome);
    }
    return true;
}

/* HEXPIRE key time [condition] FIELDS count field ... */
static void expire_in_form(Call *call, ExpiryForm form) {
    FieldRequest request = {0};
    Retiming retiming;
    int64_t deadline;
    if (!parse_request(call, 3, 1, parse_conditions, &request)) return;
    if (!arg_deadline(call, call->argv[2], form, 0, &deadline)) return;
    if (!retime_all(call, &request, deadline, &retiming)) return;
    if (retiming.changes && !retiming.lists_names && form != EXPIRY_UNIX_MILLISECONDS) {
        REPLICATE_JOINED(call, call->argv + 3, call->argc - 3, S("HPEXPIREAT"), call->argv[1],
                         UNIX_TIME_TEXT(deadline));
    }
    retiming_finish(call, &retiming);
}

static void hexpire(Call *call) {
    expire_in_form(call, EXPIRY_SECONDS);
}

static void hpexpire(Call *call) {
    expire_in_form(call, EXPIRY_MILLISECONDS);
}

static void hexpireat(Call *call) {
    expire_in_form(call, EXPIRY_UNIX_SECONDS);
}

static void hpexpireat(Call *call) {
    expire_in_form(call, EXPIRY_UNIX_MILLISECONDS);
}

static void hpersist(Call *call) {
    FieldRequest request;
    Retiming retiming;
    if (!parse_names(call, ERROR_FIELD_COUNT, &request)) return;
    if (retime_all(call, &request, NO_DEADLINE, &retiming)) retiming_finish(call, &retiming);
}

static void reply_deadlines(Call *call, ExpiryForm form) {
    FieldRequest request;
    Key key;
    Field field = {0};
    if (!parse_names(call, ERROR_SYNTAX, &request)) return;
    if (!call_read(call, &key, call->argv[1], TYPE_HASH)) return;
    reply_array(call->reply, request.count);
    for (size_t i = 0; i < request.count; i++) {
        bool found = hash_find_live(&key, request.fields[i], &field);
        reply_integer(call->reply, found ? deadline_in_form(call, field.deadline, form) : NO_FIELD);
    }
}

static void httl(Call *call) {
    reply_deadlines(call, EXPIRY_SECONDS);
}

static void hpttl(Call *call) {
    reply_deadlines(call, EXPIRY_MILLISECONDS);
}

static void hexpiretime(Call *call) {
    reply_deadlines(call, EXPIRY_UNIX_SECONDS);
}

static void hpexpiretime(Call *call) {
    reply_deadlines(call, EXPIRY_UNIX_MILLISECONDS);
}

static void hgetdel(Call *call) {
    FieldRequest request;
    Key key;
    if (!parse_names(call, ERROR_FIELD_COUNT, &request)) return;
    if (!call_write(call, &key, call->argv[1], TYPE_HASH)) return;
    reply_array(call->reply, request.count);
    call_remove_fields(call, &key, request.fields, request.count, call->reply);
}

static void hgetex(Call *call) {
    FieldRequest request = {.allowed = OPTION_EXPIRY | OPTION_PERSIST};
    Retiming retiming;
    Key *key = &retiming.key;
    Field field = {0};
    int64_t deadline = NO_DEADLINE;
    if (!parse_request(call, 2, 1, parse_options, &request)) return;
    if (!call_open(call, key, call->argv[1], TYPE_HASH, KEY_READ_WRITE)) return;
    if (!resolve_deadline(call, &request, &deadline)) return;
    retiming_start(&retiming, deadline, true);
    reply_array(call->reply, request.count);
    for (size_t i = 0; i < request.count; i++) {
        bool found = reply_field_value(call->reply, key, request.fields[i], &field);
        if (found && request.given) retime(&retiming, &field);
    }
    retiming_finish(call, &retiming);
}

static bool fields_meet_condition(const Key *key, const FieldRequest *request) {
    Field field = {0};
    for (size_t i = 0; (request->given & FIELD_CONDITIONS) && i < request->count; i++) {
        bool found = hash_find_live(key, request->fields[2 * i], &field);
        if (request->given & (found ? OPTION_FNX : OPTION_FXX)) return false;
    }
    return true;
}

/* With a time that has passed, it is as if the fields were stored and then expired. */
static void store_expired(Call *call, Key *key, const FieldRequest *request) {
    SliceList removed = {0};
    Field field = {0};
    if (!key->object) key_store(key, hash_new(key->name, NO_DEADLINE));
    for (size_t i = 0; i < request->count; i++) {
        if (!hash_find(key->object, request->fields[2 * i], &field)) continue;
        slice_list_append(&removed, field.name);
        hash_remove(key_edit(key), &field);
    }
    counter_add(COUNT_EXPIRED_FIELDS, request->count);
    key_track_timers(key);
    key_changed_by(key, removed.count, EVENT_HASH, "hset");
    key_announce(key, EVENT_HASH, "hexpire");
    key_announce(key, EVENT_HASH, "hexpired");
    if (hash_length(key->object) == 0) key_delete_emptied(key);
    call_replicate_nothing(call);
    if (removed.count) REPLICATE_JOINED(call, removed.items, removed.count, S("HDEL"), key->name);
    slice_list_free(&removed);
}

/* Conditions are dropped: a replica, which still has expired fields, might judge them otherwise. */
static void replicate_hsetex(Call *call, const FieldRequest *request, int64_t deadline) {
    const Slice *block = request->fields - 2;
    size_t size = 2 + 2 * request->count;
    Slice command = S("HSETEX"), key = call->argv[1];
    if (deadline == NO_DEADLINE) {
        REPLICATE_JOINED(call, block, size, command, key);
    } else if (deadline == KEEP_DEADLINE) {
        REPLICATE_JOINED(call, block, size, command, key, S("KEEPTTL"));
    } else {
        REPLICATE_JOINED(call, block, size, command, key, S("PXAT"), UNIX_TIME_TEXT(deadline));
    }
}

static void store_timed(Call *call, Key *key, const FieldRequest *request, int64_t deadline) {
    /* A replica must not keep the deadline of a field that has expired here. If deleting those
     * fields takes its key away, it must be told the key's deadline again. */
    SliceList expired = {0};
    key_clear_expired_fields(key, request->fields, request->count,
                             deadline == KEEP_DEADLINE ? &expired : NULL);
    bool emptied = expired.count && hash_length(key->object) == 0;
    if (expired.count) REPLICATE_JOINED(call, expired.items, expired.count, S("HDEL"), key->name);
    slice_list_free(&expired);

    key_put_fields(key, request->fields, request->count, deadline);
    key_changed_by(key, request->count, EVENT_HASH, "hset");
    if (deadline >= 0) key_announce(key, EVENT_HASH, "hexpire");
    if (call_replicates()) replicate_hsetex(call, request, deadline);
    if (emptied && key->object->has_deadline) {
        REPLICATE_AS(call, S("PEXPIREAT"), key->name, UNIX_TIME_TEXT(object_deadline(key->object)));
    }
}

static void hsetex(Call *call) {
    FieldRequest request = {.allowed = ~(unsigned)OPTION_PERSIST};
    Key key;
    if (!parse_request(call, 2, 2, parse_options, &request)) return;
    if (!call_write(call, &key, call->argv[1], TYPE_HASH)) return;
    hash_keep_pace(&key, request.count);
    int64_t deadline = request.given & OPTION_KEEPTTL ? KEEP_DEADLINE : NO_DEADLINE;
    bool applies = !(request.given & (key.object ? OPTION_NX : OPTION_XX));
    if (applies && !resolve_deadline(call, &request, &deadline)) return;
    applies = applies && fields_meet_condition(&key, &request);
    reply_integer(call->reply, applies);
    if (!applies) return;
    if (deadline >= 0 && scope_deletes_at(call->scope, deadline)) {
        store_expired(call, &key, &request);
    } else {
        store_timed(call, &key, &request, deadline);
    }
}

/* clang-format off */
#define FIELDS "FIELDS numfields field ..."
#define CONDITION " [NX|XX|GT|LT] "
#define EXPIRY "EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds"

static Command rows[] = {
    {.name = "hexpire", .run = hexpire, .arity = -6, .since = "9.0.0",
     .syntax = "key seconds" CONDITION FIELDS,
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_UPDATED)},
     .summary = "Makes fields expire after so many seconds."},
    {.name = "hpexpire", .run = hpexpire, .arity = -6, .since = "9.0.0",
     .syntax = "key milliseconds" CONDITION FIELDS,
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_UPDATED)},
     .summary = "Makes fields expire after so many milliseconds."},
    {.name = "hexpireat", .run = hexpireat, .arity = -6, .since = "9.0.0",
     .syntax = "key unix-time-seconds" CONDITION FIELDS,
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_UPDATED)},
     .summary = "Makes fields expire at a Unix time in seconds."},
    {.name = "hpexpireat", .run = hpexpireat, .arity = -6, .since = "9.0.0",
     .syntax = "key unix-time-milliseconds" CONDITION FIELDS,
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_UPDATED)},
     .summary = "Makes fields expire at a Unix time in milliseconds."},
    {.name = "hpersist", .run = hpersist, .arity = -5, .since = "9.0.0", .syntax = "key " FIELDS,
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_UPDATED)},
     .summary = "Keeps fields from expiring."},
    {.name = "httl", .run = httl, .arity = -5, .since = "9.0.0", .syntax = "key " FIELDS,
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Tells how many seconds fields have left."},
    {.name = "hpttl", .run = hpttl, .arity = -5, .since = "9.0.0", .syntax = "key " FIELDS,
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Tells how many milliseconds fields have left."},
    {.name = "hexpiretime", .run = hexpiretime, .arity = -5, .since = "9.0.0",
     .syntax = "key " FIELDS,
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Tells when fields expire, in Unix seconds."},
    {.name = "hpexpiretime", .run = hpexpiretime, .arity = -5, .since = "9.0.0",
     .syntax = "key " FIELDS,
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Tells when fields expire, in Unix milliseconds."},
    {.name = "hgetdel", .run = hgetdel, .arity = -5, .since = "9.1.0", .syntax = "key " FIELDS,
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_TAKEN_FROM)},
     .summary = "Reads fields and deletes them."},
    {.name = "hgetex", .run = hgetex, .arity = -5, .since = "9.0.0",
     .syntax = "key [" EXPIRY "|PERSIST] " FIELDS,
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_HASH,
     .keys = {KEY_AT(1, USE_RW | USE_ACCESS)},
     .summary = "Reads fields and changes when they expire."},
    {.name = "hsetex", .run = hsetex, .arity = -6, .since = "9.0.0",
     .syntax = "key [NX|XX] [FNX|FXX] [" EXPIRY "|KEEPTTL] FIELDS numfields <field value> ...",
     .flags = CMD_WRITE | CMD_FAST | CMD_DENYOOM, .categories = ACL_HASH,
     .keys = {KEY_AT(1, IS_ADDED_TO)},
     .summary = "Stores fields that expire together."},
};
/* clang-format on */
COMMAND_FAMILY("hash", rows);
