/* INCREX, from Redis: a counter with bounds and an expiry in one step, as rate limiters need. */
#include <float.h>
#include <math.h>

#include "base/real.h"
#include "commands/string/strings.h"

_Static_assert(LDBL_MANT_DIG >= 64, "sums and differences of two 64-bit integers are exact");

enum Options {
    OPTION_BYINT = 1 << 0,
    OPTION_BYFLOAT = 1 << 1,
    OPTION_LBOUND = 1 << 2,
    OPTION_UBOUND = 1 << 3,
    OPTION_SATURATE = 1 << 4,
    OPTION_ENX = 1 << 5,
    OPTION_PERSIST = 1 << 6,
    OPTION_EXPIRY = 1 << 7,

    INCREMENTS = OPTION_BYINT | OPTION_BYFLOAT,
    WITH_VALUE = INCREMENTS | OPTION_LBOUND | OPTION_UBOUND | OPTION_EXPIRY,
};

typedef struct Increment {
    unsigned given;
    long double step, lowest, highest;
    Slice lowest_text, highest_text, time;
    ExpiryForm form;
    int64_t deadline;
} Increment;

static bool is_real(const Increment *increment) {
    return increment->given & OPTION_BYFLOAT;
}

/* `what` names the number in the error. */
static bool parse_number(Call *call, const Increment *increment, Slice text, const char *what,
                         long double *number) {
    int64_t whole;
    if (is_real(increment)) {
        if (parse_long_double(text, number)) return true;
        reply_errorf(call->reply, "ERR %s is not a valid float", what);
    } else if (parse_int64(text, &whole)) {
        *number = whole;
        return true;
    } else {
        reply_errorf(call->reply, "ERR %s is not an integer or out of range", what);
    }
    return false;
}

static unsigned option_named(Slice word, ExpiryForm *form) {
    static const char *const names[] = {"byint",    "byfloat", "lbound", "ubound",
                                        "saturate", "enx",     "persist"};
    if (is_expiry_option(word, form)) return OPTION_EXPIRY;
    for (size_t bit = 0; bit < COUNT_OF(names); bit++) {
        if (slice_is(word, names[bit])) return 1U << bit;
    }
    return 0;
}

/* Those that may not have come before it, itself included. */
static unsigned rivals_of(unsigned option) {
    if (option & INCREMENTS) return INCREMENTS;
    if (option == OPTION_PERSIST) return OPTION_PERSIST | OPTION_EXPIRY | OPTION_ENX;
    return option & (OPTION_EXPIRY | OPTION_ENX) ? option | OPTION_PERSIST : option;
}

static bool parse_options(Call *call, Increment *increment) {
    for (size_t i = 2; i < call->argc; i++) {
        unsigned option = option_named(call->argv[i], &increment->form);
        if (!option || (increment->given & rivals_of(option)) ||
            ((option & WITH_VALUE) && ++i == call->argc)) {
            return call_fail(call, ERROR_SYNTAX);
        }
        increment->given |= option;
        Slice value = call->argv[i];
        if (option == OPTION_LBOUND) increment->lowest_text = value;
        if (option == OPTION_UBOUND) increment->highest_text = value;
        if (option == OPTION_EXPIRY) increment->time = value;
        if (!(option & INCREMENTS)) continue;
        if (!parse_number(call, increment, value, "Increment", &increment->step)) return false;
        if (isinf(increment->step)) {
            return call_fail(call, "ERR BYFLOAT increment cannot be Infinity");
        }
    }
    return true;
}

/* What kind of number they are is known only once all the options are. */
static bool resolve_bounds(Call *call, Increment *increment) {
    increment->lowest = is_real(increment) ? -LDBL_MAX : INT64_MIN;
    increment->highest = is_real(increment) ? LDBL_MAX : INT64_MAX;
    if ((increment->given & OPTION_LBOUND) &&
        !parse_number(call, increment, increment->lowest_text, "LBOUND", &increment->lowest)) {
        return false;
    }
    if ((increment->given & OPTION_UBOUND) &&
        !parse_number(call, increment, increment->highest_text, "UBOUND", &increment->highest)) {
        return false;
    }
    return increment->lowest <= increment->highest ||
           call_fail(call, "ERR LBOUND can't be greater than UBOUND");
}

static bool resolve_deadline(Call *call, Increment *increment) {
    if (increment->given & OPTION_EXPIRY) {
        return arg_deadline(call, increment->time, increment->form, 1, &increment->deadline);
    }
    return !(increment->given & OPTION_ENX) ||
           call_fail(call, "ERR ENX flag requires an expiration");
}

static bool read_counter(Call *call, const Increment *increment, const Key *key,
                         long double *value) {
    *value = 0;
    if (!key->object) return true;
    return parse_number(call, increment, string_value(key->object), "value", value) &&
           (!isinf(*value) || call_fail(call, "ERR value cannot be Infinity"));
}

static bool check_applied(Call *call, const Increment *increment, long double applied) {
    if (isinf(applied)) return call_fail(call, "ERR applied increment would be Infinity");
    return is_real(increment) || (applied >= INT64_MIN && applied <= INT64_MAX) ||
           call_fail(call, "ERR applied increment would overflow");
}

static Slice number_text(char storage[LONG_DOUBLE_TEXT_SIZE], const Increment *increment,
                         long double number) {
    return is_real(increment) ? long_double_text(storage, number)
                              : integer_text(storage, (int64_t)number);
}

static void reply_number(Reply *reply, const Increment *increment, long double number) {
    char storage[LONG_DOUBLE_TEXT_SIZE];
    if (is_real(increment)) {
        reply_double_text(reply, long_double_text(storage, number));
    } else {
        reply_integer(reply, (int64_t)number);
    }
}

static void reply_outcome(Reply *reply, const Increment *increment, long double value,
                          long double applied) {
    reply_array(reply, 2);
    reply_number(reply, increment, value);
    reply_number(reply, increment, applied);
}

/* With a time that has passed, it is as if the sum were stored and then expired. */
static void store_expired(Call *call, Key *key) {
    counter_add(COUNT_EXPIRED_KEYS, 1);
    if (!key->object) return;
    key_remove(key, data_settings.lazy_expire);
    key_changed(key, EVENT_GENERIC, "del");
    REPLICATE_AS(call, data_settings.lazy_expire ? S("UNLINK") : S("DEL"), key->name);
}

/* It replicates as a SET, which Valkey knows. */
static void store(Call *call, Key *key, const Increment *increment, long double sum) {
    unsigned given = increment->given;
    bool had_deadline = key->object && key->object->has_deadline;
    bool expires = (given & OPTION_EXPIRY) && !((given & OPTION_ENX) && had_deadline);
    bool persists = (given & OPTION_PERSIST) && had_deadline;
    if (expires && scope_deletes_at(call->scope, increment->deadline)) {
        store_expired(call, key);
        return;
    }
    char storage[LONG_DOUBLE_TEXT_SIZE];
    Slice text = number_text(storage, increment, sum);
    key_update_string(key, text);
    if (is_real(increment)) key_edit(key)->object->layout = STRING_INLINE_TEXT;
    if (expires || persists) key_set_deadline(key, increment->deadline);
    key_changed(key, EVENT_STRING, is_real(increment) ? "incrbyfloat" : "incrby");
    if (expires) {
        key_announce(key, EVENT_GENERIC, "expire");
        REPLICATE_AS(call, S("SET"), key->name, text, S("PXAT"),
                     UNIX_TIME_TEXT(increment->deadline));
    } else if (persists) {
        key_announce(key, EVENT_GENERIC, "persist");
        REPLICATE_AS(call, S("SET"), key->name, text);
    } else {
        REPLICATE_AS(call, S("SET"), key->name, text, S("KEEPTTL"));
    }
}

/* Answers with the counter and what was added to it. A sum that is out of bounds is brought within
 * them if SATURATE is given, and otherwise nothing changes. */
static void increx(Call *call) {
    Increment increment = {.step = 1, .deadline = NO_DEADLINE};
    Key key;
    long double value;
    if (!parse_options(call, &increment) || !resolve_bounds(call, &increment)) return;
    if (!resolve_deadline(call, &increment)) return;
    if (!call_write(call, &key, call->argv[1], TYPE_STRING)) return;
    if (!read_counter(call, &increment, &key, &value)) return;

    long double sum = value + increment.step;
    long double bounded = MIN(MAX(sum, increment.lowest), increment.highest);
    if ((bounded != sum || isinf(sum)) && !(increment.given & OPTION_SATURATE)) {
        reply_outcome(call->reply, &increment, value, 0);
    } else if (check_applied(call, &increment, bounded - value)) {
        reply_outcome(call->reply, &increment, bounded, bounded - value);
        store(call, &key, &increment, bounded);
    }
}

/* clang-format off */
static Command rows[] = {
    {.name = "increx", .run = increx, .arity = -2, .since = "8.8.0",
     .syntax = "key [BYFLOAT float|BYINT integer] [SATURATE] [LBOUND lowest] [UBOUND highest] "
               "[EX seconds|PX milliseconds|EXAT unix-time-seconds|PXAT unix-time-milliseconds|"
               "PERSIST] [ENX]",
     .flags = CMD_WRITE | CMD_DENYOOM | CMD_FAST, .categories = ACL_STRING,
     .keys = {KEY_AT(1, IS_READ_AND_UPDATED)},
     .summary = "Adds to a counter within bounds, and changes when it expires."},
};
/* clang-format on */

COMMAND_FAMILY("string", rows);
