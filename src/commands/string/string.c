/* Reading and replacing whole strings: GET, SET and their variants. */
#include <inttypes.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "commands/keys/expiry.h"
#include "commands/string/strings.h"

enum Options {
    OPTION_NX = 1 << 0,
    OPTION_XX = 1 << 1,
    OPTION_IFEQ = 1 << 2,
    OPTION_GET = 1 << 3,
    OPTION_KEEPTTL = 1 << 4,
    OPTION_PERSIST = 1 << 5,
    OPTION_IFNE = 1 << 6, /* these three are Redis's */
    OPTION_IFDEQ = 1 << 7,
    OPTION_IFDNE = 1 << 8,
    OPTION_EXPIRY = 1 << 9,

    BY_DIGEST = OPTION_IFDEQ | OPTION_IFDNE,
    UNEQUAL = OPTION_IFNE | OPTION_IFDNE,
    COMPARISONS = OPTION_IFEQ | BY_DIGEST | UNEQUAL,
    CONDITIONS = OPTION_NX | OPTION_XX | COMPARISONS,
    LIFETIMES = OPTION_KEEPTTL | OPTION_PERSIST | OPTION_EXPIRY,
};

enum { DIGEST_LENGTH = 16 };

typedef struct SetOptions {
    unsigned given;
    Slice expected; /* of a comparison */
    Slice time;
    ExpiryForm form;
    int64_t deadline;
} SetOptions;

static unsigned option_named(Slice word, ExpiryForm *form) {
    static const char *const names[] = {"nx",      "xx",   "ifeq",  "get",  "keepttl",
                                        "persist", "ifne", "ifdeq", "ifdne"};
    if (is_expiry_option(word, form)) return OPTION_EXPIRY;
    for (size_t bit = 0; bit < COUNT_OF(names); bit++) {
        if (slice_is(word, names[bit])) return 1U << bit;
    }
    return 0;
}

/* An option may be repeated, but not joined by a rival of its group. */
static bool parse_options(Call *call, size_t first, unsigned allowed, SetOptions *options) {
    *options = (SetOptions){.deadline = NO_DEADLINE};
    for (size_t i = first; i < call->argc; i++) {
        ExpiryForm form = options->form;
        unsigned option = option_named(call->argv[i], &form) & allowed;
        unsigned group = option & CONDITIONS ? CONDITIONS : option & LIFETIMES ? LIFETIMES : 0;
        unsigned rivals = option == OPTION_IFEQ || form != options->form ? group : group & ~option;
        /* Redis lets a second condition follow a comparison, and passes on both. */
        if (call->scope->traits & SCOPE_REPLAY) rivals &= ~(unsigned)COMPARISONS;
        bool takes_value = option & (COMPARISONS | OPTION_EXPIRY);
        if (!option || (options->given & rivals) || (takes_value && ++i == call->argc)) {
            return call_fail(call, ERROR_SYNTAX);
        }
        options->given |= option;
        options->form = form;
        if (takes_value)
            *(option & COMPARISONS ? &options->expected : &options->time) = call->argv[i];
    }
    return true;
}

static bool resolve_deadline(Call *call, SetOptions *options) {
    return !(options->given & OPTION_EXPIRY) ||
           arg_deadline(call, options->time, options->form, 1, &options->deadline);
}

NOINLINE void reply_long_string(Reply *reply, const Object *object) {
    reply_string_part(reply, object, string_value(object));
}

static NOINLINE void get_in_full(Call *call) {
    const Object *object = call_find(call, call->argv[1]);
    if (object && UNLIKELY(object->type != TYPE_STRING)) {
        reply_error(call->reply, ERROR_WRONG_TYPE);
    } else {
        reply_string(call->reply, object);
    }
}

/* GET key */
static void get(Call *call) {
    const Object *object = call_find_at_once(call, TYPE_STRING);
    if (object) {
        reply_string(call->reply, object);
    } else {
        get_in_full(call);
    }
}

static void getdel(Call *call) {
    Key key;
    if (!call_open(call, &key, call->argv[1], TYPE_STRING, KEY_READ_WRITE)) return;
    reply_string(call->reply, key.object);
    if (!key.object) return;
    key_delete(&key);
    key_changed(&key, EVENT_GENERIC, "del");
    REPLICATE_AS(call, S("DEL"), key.name);
}

static void getex(Call *call) {
    SetOptions options;
    Key key;
    if (!parse_options(call, 2, OPTION_EXPIRY | OPTION_PERSIST, &options)) return;
    if (!resolve_deadline(call, &options)) return;
    if (!call_open(call, &key, call->argv[1], TYPE_STRING, KEY_READ_WRITE)) return;
    reply_string(call->reply, key.object);
    if (!key.object) return;
    if (options.given & OPTION_PERSIST) {
        if (!key.object->has_deadline) return;
        key_set_deadline(&key, NO_DEADLINE);
        key_changed(&key, EVENT_GENERIC, "persist");
        REPLICATE_AS(call, S("PERSIST"), key.name);
    } else if (options.given && scope_deletes_at(call->scope, options.deadline)) {
        call_expire_now(call, &key);
    } else if (options.given) {
        key_set_deadline(&key, options.deadline);
        key_changed(&key, EVENT_GENERIC, "expire");
        REPLICATE_AS(call, S("PEXPIREAT"), key.name, UNIX_TIME_TEXT(options.deadline));
    }
}

static void mget(Call *call) {
    reply_array(call->reply, call->argc - 1);
    for (size_t i = 1; i < call->argc; i++) {
        const Object *object = call_find(call, call->argv[i]);
        reply_string(call->reply, object && object->type == TYPE_STRING ? object : NULL);
    }
}

static const char *digest_text(char storage[DIGEST_LENGTH + 1], Slice value) {
    snprintf(storage, DIGEST_LENGTH + 1, "%016" PRIx64, XXH3_64bits(value.data, value.length));
    return storage;
}

/* DIGEST key */
static void digest(Call *call) {
    Key key;
    char storage[DIGEST_LENGTH + 1];
    if (!call_read(call, &key, call->argv[1], TYPE_STRING)) return;
    if (key.object) {
        reply_text(call->reply, digest_text(storage, string_value(key.object)));
    } else {
        reply_null(call->reply);
    }
}

static bool has_digest(Slice value, Slice expected) {
    char storage[DIGEST_LENGTH + 1];
    return slice_is(expected, digest_text(storage, value));
}

/* A digest is judged only if there is a value to compare it with. */
static bool check_digest(Call *call, const Object *object, const SetOptions *options) {
    return !object || !(options->given & BY_DIGEST) || options->expected.length == DIGEST_LENGTH ||
           call_fail(call, "ERR must be exactly 16 hexadecimal characters");
}

static bool condition_holds(const Object *object, const SetOptions *options) {
    if (options->given & COMPARISONS) {
        bool equal = object && (options->given & BY_DIGEST ? has_digest : slice_equal)(
                                   string_value(object), options->expected);
        if (options->given & UNEQUAL ? equal : !equal) return false;
    }
    return !(options->given & (object ? OPTION_NX : OPTION_XX));
}

static void store(Key *key, Slice value, const SetOptions *options) {
    bool keeps = (options->given & OPTION_KEEPTTL) && key->object;
    key_put_string(key, value, keeps ? object_deadline(key->object) : options->deadline);
    key_changed(key, EVENT_STRING, "set");
    if (options->given & OPTION_EXPIRY) key_announce(key, EVENT_GENERIC, "expire");
}

static void set_with_options(Call *call, Slice value, SetOptions *options) {
    unsigned given = options->given;
    if (!resolve_deadline(call, options)) return;
    Key key;
    call_open_any(call, &key, call->argv[1], given & OPTION_GET ? KEY_READ_WRITE : KEY_WRITE);
    if ((given & (OPTION_GET | COMPARISONS)) && !call_expect_type(call, &key, TYPE_STRING)) return;
    if (!check_digest(call, key.object, options)) return;
    bool applies = condition_holds(key.object, options);
    if (given & OPTION_GET) {
        reply_string(call->reply, key.object);
    } else {
        (applies ? reply_ok : reply_null)(call->reply);
    }
    if (!applies) return;
    if ((given & OPTION_EXPIRY) && scope_deletes_at(call->scope, options->deadline)) {
        if (key.object) call_expire_now(call, &key);
        return;
    }
    store(&key, value, options);
    if (given & OPTION_EXPIRY) {
        REPLICATE_AS(call, S("SET"), key.name, value, S("PXAT"), UNIX_TIME_TEXT(options->deadline));
    } else if ((given & (OPTION_GET | COMPARISONS)) && call_replicates()) {
        /* Without its comparison, which Valkey or Redis might not know. */
        call_replicate_as(call, (Slice[]){S("SET"), key.name, value, S("KEEPTTL")},
                          given & OPTION_KEEPTTL ? 4 : 3);
    }
}

static NOINLINE void set_parsing_options(Call *call) {
    SetOptions options;
    unsigned allowed = CONDITIONS | OPTION_GET | OPTION_KEEPTTL | OPTION_EXPIRY;
    if (parse_options(call, 3, allowed, &options)) set_with_options(call, call->argv[2], &options);
}

static ALWAYS_INLINE void overwrite(Call *call, Slice name, Slice value) {
    Key key;
    call_open_inline(call, &key, name, KEY_WRITE);
    key_put_string(&key, value, NO_DEADLINE);
    key_changed(&key, EVENT_STRING, "set");
}

/* SET key value [option ...] */
static void set(Call *call) {
    if (call->argc > 3) {
        set_parsing_options(call);
        return;
    }
    overwrite(call, call->argv[1], call->argv[2]);
    reply_ok(call->reply);
}

static void setex(Call *call) {
    set_with_options(call, call->argv[3],
                     &(SetOptions){OPTION_EXPIRY, .time = call->argv[2], EXPIRY_SECONDS});
}

static void psetex(Call *call) {
    set_with_options(call, call->argv[3],
                     &(SetOptions){OPTION_EXPIRY, .time = call->argv[2], EXPIRY_MILLISECONDS});
}

static void getset(Call *call) {
    set_with_options(call, call->argv[2], &(SetOptions){OPTION_GET, .deadline = NO_DEADLINE});
}

static void delete_if(Call *call, Key *key, const SetOptions *options) {
    bool applies = key->object && condition_holds(key->object, options);
    reply_integer(call->reply, applies);
    if (!applies) return;
    key_delete(key);
    key_changed(key, EVENT_GENERIC, "del");
    REPLICATE_AS(call, S("DEL"), key->name);
}

static void delifeq(Call *call) {
    Key key;
    if (!call_write(call, &key, call->argv[1], TYPE_STRING)) return;
    delete_if(call, &key, &(SetOptions){OPTION_IFEQ, call->argv[2]});
}

static bool parse_comparison(Call *call, const Object *object, SetOptions *options) {
    if (object->type != TYPE_STRING) {
        return call_fail(call, "ERR Key should be of string type if conditions are specified");
    }
    options->given = option_named(call->argv[2], &options->form) & COMPARISONS;
    options->expected = call->argv[3];
    if (options->given) return check_digest(call, object, options);
    return call_fail(call, "ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE");
}

/* DELEX key [comparison] */
static void delex(Call *call) {
    if (call->argc != 2 && call->argc != 4) {
        call_fail_arity(call);
        return;
    }
    Key key;
    SetOptions options = {0};
    call_open_any(call, &key, call->argv[1], KEY_WRITE);
    if (key.object && call->argc == 4 && !parse_comparison(call, key.object, &options)) return;
    delete_if(call, &key, &options);
}

/* Sets all the pairs among the arguments [first, end), or none if a key fails the condition. */
static bool set_pairs(Call *call, size_t first, size_t end, const SetOptions *options) {
    Key key;
    for (size_t i = first; (options->given & CONDITIONS) && i < end; i += 2) {
        call_open_any(call, &key, call->argv[i], KEY_WRITE);
        if (!condition_holds(key.object, options)) return false;
    }
    for (size_t i = first; i < end; i += 2) {
        call_open_inline(call, &key, call->argv[i], KEY_WRITE);
        store(&key, call->argv[i + 1], options);
    }
    return true;
}

static bool has_pairs(Call *call) {
    if (call->argc % 2 == 0) call_fail_arity(call);
    return call->argc % 2;
}

static void mset(Call *call) {
    if (!has_pairs(call)) return;
    for (size_t i = 1; i < call->argc; i += 2) overwrite(call, call->argv[i], call->argv[i + 1]);
    reply_ok(call->reply);
}

/* Also SETNX, which is its case of one pair. */
static void msetnx(Call *call) {
    SetOptions options = {OPTION_NX, .deadline = NO_DEADLINE};
    if (has_pairs(call)) reply_integer(call->reply, set_pairs(call, 1, call->argc, &options));
}

static void msetex(Call *call) {
    int64_t count;
    if (!arg_between(call, call->argv[1], 1, INT32_MAX, "ERR invalid numkeys value or out of range",
                     &count)) {
        return;
    }
    size_t end = 2 + 2 * (size_t)count;
    SetOptions options;
    if (end > call->argc) {
        reply_error(call->reply, ERROR_SYNTAX);
        return;
    }
    if (!parse_options(call, end, OPTION_NX | OPTION_XX | OPTION_KEEPTTL | OPTION_EXPIRY, &options))
        return;
    if (!resolve_deadline(call, &options)) return;
    bool applied = set_pairs(call, 2, end, &options);
    reply_integer(call->reply, applied);
    if (!applied || !(options.given & OPTION_EXPIRY) || !call_replicates()) return;
    Slice *record = memcpy(mem_alloc((end + 2) * sizeof(Slice)), call->argv, end * sizeof(Slice));
    record[end] = S("PXAT");
    record[end + 1] = UNIX_TIME_TEXT(options.deadline);
    call_replicate_as(call, record, end + 2);
    mem_free(record);
}

/* Only with GET does SET read its key. */
static bool find_key_of_set(const Slice *argv, size_t argc, KeyVisit visit, void *context) {
    bool reads = false;
    for (size_t i = 3; i < argc; i++) reads |= slice_is(argv[i], "get");
    visit(argv[1], reads ? USE_RW | USE_ACCESS | USE_UPDATE : USE_OW | USE_UPDATE, context);
    return true;
}

/* clang-format off */
#define COMPARISON "IFEQ expected|IFNE unexpected|IFDEQ digest|IFDNE other-digest"
#define EXPIRY "EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds"

static Command rows[] = {
    {.name = "get", .run = get, .arity = 2, .since = "1.0.0", .syntax = "key",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_STRING, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Reads a string."},
    {.name = "getdel", .run = getdel, .arity = 2, .since = "6.2.0", .syntax = "key",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_STRING, .keys = {KEY_AT(1, IS_TAKEN_FROM)},
     .summary = "Reads a string and deletes it."},
    {.name = "getex", .run = getex, .arity = -2, .since = "6.2.0",
     .syntax = "key [" EXPIRY "|PERSIST]",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_STRING,
     .keys = {KEY_AT(1, IS_READ_AND_UPDATED)},
     .summary = "Reads a string and changes when it expires."},
    {.name = "getset", .run = getset, .arity = 3, .since = "1.0.0", .syntax = "key value",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .categories = ACL_STRING,
     .keys = {KEY_AT(1, IS_READ_AND_UPDATED)},
     .summary = "Stores a string and answers with the one it replaces."},
    {.name = "mget", .run = mget, .arity = -2, .since = "1.0.0", .syntax = "key ...",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_STRING,
     .keys = {KEYS_FROM(1, -1, 1, IS_READ)},
     .summary = "Reads several strings at one instant.", .tips = "request_policy:multi_shard"},
    {.name = "set", .run = set, .arity = -3, .since = "1.0.0",
     .syntax = "key value [NX|XX|" COMPARISON "] [GET] [" EXPIRY "|KEEPTTL]",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_STRING,
     .keys = {KEY_AT(1, IS_READ_AND_UPDATED | USE_VARIABLE)}, .find_keys = find_key_of_set,
     .timing = SAMPLED,
     .summary = "Stores a string under a key, whatever it held."},
    {.name = "setex", .run = setex, .arity = 4, .since = "2.0.0", .syntax = "key seconds value",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_STRING,
     .keys = {KEY_AT(1, IS_OVERWRITTEN)},
     .timing = SAMPLED,
     .summary = "Stores a string for so many seconds."},
    {.name = "psetex", .run = psetex, .arity = 4, .since = "2.6.0",
     .syntax = "key milliseconds value",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_STRING,
     .keys = {KEY_AT(1, IS_OVERWRITTEN)},
     .timing = SAMPLED,
     .summary = "Stores a string for so many milliseconds."},
    {.name = "setnx", .run = msetnx, .arity = 3, .since = "1.0.0", .syntax = "key value",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .categories = ACL_STRING,
     .keys = {KEY_AT(1, IS_CREATED)},
     .summary = "Stores a string unless the key is taken."},
    {.name = "mset", .run = mset, .arity = -3, .since = "1.0.1", .syntax = "<key value> ...",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_STRING,
     .keys = {KEYS_FROM(1, -1, 2, IS_OVERWRITTEN)},
     .summary = "Stores several strings at one instant.",
     .tips = TIP_ROUTE("multi_shard", "all_succeeded")},
    {.name = "msetnx", .run = msetnx, .arity = -3, .since = "1.0.1", .syntax = "<key value> ...",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_STRING,
     .keys = {KEYS_FROM(1, -1, 2, IS_CREATED)},
     .summary = "Stores several strings, or none if any key is taken."},
    {.name = "msetex", .run = msetex, .arity = -4, .since = "9.1.0",
     .syntax = "numkeys <key value> ... [NX|XX] [" EXPIRY "|KEEPTTL]",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_STRING,
     .keys = {KEYS_COUNTED_AT(1, 2, IS_OVERWRITTEN)},
     .summary = "Stores several strings that expire together.",
     .tips = TIP_ROUTE("multi_shard", "all_succeeded")},
    {.name = "delifeq", .run = delifeq, .arity = 3, .since = "9.0.0", .syntax = "key value",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_STRING, .keys = {KEY_AT(1, IS_DELETED)},
     .summary = "Deletes a string if it has this value."},
    {.name = "delex", .run = delex, .arity = -2, .since = "8.4.0",
     .syntax = "key [" COMPARISON "]",
     .flags = CMD_WRITE | CMD_FAST, .categories = ACL_STRING,
     .keys = {KEY_AT(1, IS_REMOVED_FROM | USE_VARIABLE)},
     .summary = "Deletes a key, or a string that passes a comparison."},
    {.name = "digest", .run = digest, .arity = 2, .since = "8.4.0", .syntax = "key",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_STRING, .keys = {KEY_AT(1, IS_READ)},
     .timing = ALWAYS_TIMED,
     .summary = "Gives the hash of a string that IFDEQ and IFDNE compare with."},
};
/* clang-format on */
COMMAND_FAMILY("string", rows);
