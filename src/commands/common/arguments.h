/* Arguments that many commands share. Each parser replies with Valkey's error and returns false
 * when the argument is bad. */
#pragma once

#include "call/call.h"

#define ERROR_NOT_POSITIVE "ERR value is out of range, must be positive"

/* `error` replaces the usual messages unless it is NULL. */
bool arg_between(Call *call, Slice text, int64_t lowest, int64_t highest, const char *error,
                 int64_t *value);

static inline bool arg_integer(Call *call, Slice text, int64_t *value) {
    return parse_int64(text, value) || call_fail(call, ERROR_NOT_INTEGER);
}

/* Zero or more. */
static inline bool arg_count(Call *call, Slice text, int64_t *value) {
    return arg_between(call, text, 0, INT64_MAX, ERROR_NOT_POSITIVE, value);
}

/* A command's only option, [COUNT count], at argument `at`. Without it, `count` is left alone. */
bool arg_optional_count(Call *call, size_t at, int64_t most, int64_t *count);

/* The `count [option]` of HRANDFIELD and ZRANDMEMBER, whose option doubles the elements. */
bool arg_sample_count(Call *call, const char *option, int64_t *count);

/* Replies nothing. From a primary or a file it takes hexadecimal too, which Redis passes on. */
bool call_parse_double(const Call *call, Slice text, double *value);

bool arg_double(Call *call, Slice text, double *value);
bool arg_database(Call *call, Slice text, int *db);

bool arg_slot(Call *call, Slice text, unsigned *slot);

/* Two of those, in order. The error starts with `start`, since commands spell that differently. */
bool arg_slot_range(Call *call, const Slice *ends, const char *start, unsigned *first,
                    unsigned *last);

/* Clients match this refusal to learn of the mode. */
static inline bool call_is_in_cluster(Call *call) {
    return placement == PLACED_BY_SLOT ||
           call_fail(call, "ERR This instance has cluster support disabled");
}

/* A blocking command's timeout, in seconds with a fraction or in whole milliseconds. */
bool arg_timeout_seconds(Call *call, Slice text, int64_t *milliseconds);
bool arg_timeout_ms(Call *call, Slice text, int64_t *milliseconds);

/* How an expiry is given: EX, PX, EXAT or PXAT. */
typedef enum ExpiryForm {
    EXPIRY_SECONDS = 0,
    EXPIRY_MILLISECONDS = 1 << 0,
    EXPIRY_ABSOLUTE = 1 << 1,
    EXPIRY_UNIX_SECONDS = EXPIRY_ABSOLUTE,
    EXPIRY_UNIX_MILLISECONDS = EXPIRY_ABSOLUTE | EXPIRY_MILLISECONDS,
} ExpiryForm;

/* Is the word one of those four options? Replies nothing. */
bool is_expiry_option(Slice word, ExpiryForm *form);

/* Makes a deadline of a time that must be at least `lowest`. One before 1970 becomes zero. */
bool arg_deadline(Call *call, Slice text, ExpiryForm form, int64_t lowest, int64_t *deadline);

/* A moment of the shared clock, as a replica or the append-only file is told it. */
#define UNIX_TIME_TEXT(moment) INTEGER_TEXT(clock_to_unix(moment))

/* What TTL and its kin answer for a deadline. */
int64_t deadline_in_form(const Call *call, int64_t deadline, ExpiryForm form);

/* The NX, XX, GT and LT of the EXPIRE family. */
enum ExpiryConditions { EXPIRE_NX = 1, EXPIRE_XX = 2, EXPIRE_GT = 4, EXPIRE_LT = 8 };

bool arg_expiry_conditions(Call *call, const Slice *words, size_t count, unsigned *conditions);

/* `current` may be NO_DEADLINE. */
bool expiry_conditions_allow(unsigned conditions, int64_t current, int64_t deadline);

/* Some consecutive elements of a sequence. */
typedef struct Span {
    size_t first, count;
} Span;

/* An inclusive range in which negative indexes count from the end, as LRANGE takes it. */
Span span_of_range(int64_t start, int64_t stop, size_t length);

/* Answers a container's HELP from its subcommands' rows. */
void command_help(Call *call);

/* clang-format off */
#define HELP_ROW(container, its_categories, version) \
    {.name = container "|help", .run = command_help, .arity = 2, .since = (version), \
     .flags = CMD_ANYTIME, .categories = (its_categories), .summary = "Lists these subcommands."}
#define CONTAINER_ROW(its_name, version, its_summary) \
    {.name = (its_name), .arity = -2, .since = (version), .summary = (its_summary)}
/* clang-format on */
