#include "commands/common/arguments.h"

#include <inttypes.h>
#include <math.h>

#include "base/real.h"

bool arg_between(Call *call, Slice text, int64_t lowest, int64_t highest, const char *error,
                 int64_t *value) {
    if (!parse_int64(text, value)) return call_fail(call, error ? error : ERROR_NOT_INTEGER);
    if (*value >= lowest && *value <= highest) return true;
    if (error) return call_fail(call, error);
    reply_errorf(call->reply,
                 "ERR value is out of range, value must between %" PRId64 " and %" PRId64, lowest,
                 highest);
    return false;
}

bool arg_optional_count(Call *call, size_t at, int64_t most, int64_t *count) {
    if (call->argc == at) return true;
    bool fits = call->argc == at + 2 && slice_is(call->argv[at], "count");
    return fits ? arg_between(call, call->argv[at + 1], 1, most, NULL, count)
                : call_fail(call, ERROR_SYNTAX);
}

bool arg_sample_count(Call *call, const char *option, int64_t *count) {
    if (!arg_between(call, call->argv[2], -INT64_MAX, INT64_MAX, NULL, count)) return false;
    if (call->argc == 3) return true;
    if (call->argc > 4 || !slice_is(call->argv[3], option)) return call_fail(call, ERROR_SYNTAX);
    return (*count >= -INT64_MAX / 2 && *count <= INT64_MAX / 2) ||
           call_fail(call, "ERR value is out of range");
}

bool call_parse_double(const Call *call, Slice text, double *value) {
    if (parse_double(text, value)) return true;
    long double wide;
    if (!(call->scope->traits & SCOPE_REPLAY) || !parse_long_double(text, &wide)) return false;
    *value = (double)wide;
    return true;
}

bool arg_double(Call *call, Slice text, double *value) {
    return call_parse_double(call, text, value) || call_fail(call, ERROR_NOT_FLOAT);
}

bool arg_slot(Call *call, Slice text, unsigned *slot) {
    int64_t number;
    if (!arg_between(call, text, 0, SLOT_COUNT - 1, "ERR Invalid or out of range slot", &number))
        return false;
    *slot = (unsigned)number;
    return true;
}

bool arg_slot_range(Call *call, const Slice *ends, const char *start, unsigned *first,
                    unsigned *last) {
    if (!arg_slot(call, ends[0], first) || !arg_slot(call, ends[1], last)) return false;
    if (*first <= *last) return true;
    reply_errorf(call->reply, "ERR %s slot number %u is greater than end slot number %u", start,
                 *first, *last);
    return false;
}

bool arg_database(Call *call, Slice text, int *db) {
    int64_t number;
    if (!arg_between(call, text, INT32_MIN, INT32_MAX, NULL, &number)) return false;
    *db = (int)number;
    return (*db >= 0 && *db < database_count()) || call_fail(call, "ERR DB index is out of range");
}

static bool check_timeout(Call *call, int64_t milliseconds) {
    if (milliseconds < 0) return call_fail(call, "ERR timeout is negative");
    return milliseconds <= INT64_MAX - call->scope->now ||
           call_fail(call, "ERR timeout is out of range");
}

bool arg_timeout_seconds(Call *call, Slice text, int64_t *milliseconds) {
    long double seconds;
    if (!parse_long_double(text, &seconds)) {
        return call_fail(call, "ERR timeout is not a float or out of range");
    }
    long double exact = ceill(seconds * MS_PER_SECOND);
    *milliseconds = exact < 0 ? -1 : exact >= (long double)INT64_MAX ? INT64_MAX : (int64_t)exact;
    return check_timeout(call, *milliseconds);
}

bool arg_timeout_ms(Call *call, Slice text, int64_t *milliseconds) {
    if (parse_int64(text, milliseconds)) return check_timeout(call, *milliseconds);
    return call_fail(call, "ERR timeout is not an integer or out of range");
}

bool is_expiry_option(Slice word, ExpiryForm *form) {
    static const char *const names[] = {"ex", "px", "exat", "pxat"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!slice_is(word, names[i])) continue;
        *form = (ExpiryForm)i;
        return true;
    }
    return false;
}

bool arg_deadline(Call *call, Slice text, ExpiryForm form, int64_t lowest, int64_t *deadline) {
    int64_t time;
    if (!arg_integer(call, text, &time)) return false;
    if (time < lowest ||
        __builtin_mul_overflow(time, form & EXPIRY_MILLISECONDS ? 1 : MS_PER_SECOND, &time) ||
        __builtin_add_overflow(time, form & EXPIRY_ABSOLUTE ? 0 : call->scope->now, &time)) {
        reply_errorf(call->reply, "ERR invalid expire time in '%s' command", call->command->name);
        return false;
    }
    time = MAX(time, 0);
    *deadline = form & EXPIRY_ABSOLUTE ? clock_from_unix(time) : time;
    return true;
}

int64_t deadline_in_form(const Call *call, int64_t deadline, ExpiryForm form) {
    if (deadline == NO_DEADLINE) return -1;
    int64_t time =
        form & EXPIRY_ABSOLUTE ? clock_to_unix(deadline) : MAX(deadline - call->scope->now, 0);
    if (form & EXPIRY_MILLISECONDS) return time;
    return time / MS_PER_SECOND + (time % MS_PER_SECOND >= MS_PER_SECOND / 2);
}

bool arg_expiry_conditions(Call *call, const Slice *words, size_t count, unsigned *conditions) {
    static const char *const names[] = {"nx", "xx", "gt", "lt"};
    *conditions = 0;
    for (size_t i = 0; i < count; i++) {
        size_t bit = 0;
        while (bit < COUNT_OF(names) && !slice_is(words[i], names[bit])) bit++;
        if (bit == COUNT_OF(names)) {
            reply_errorf(call->reply, "ERR Unsupported option %.*s", SLICE_PRINT(words[i]));
            return false;
        }
        *conditions |= 1U << bit;
    }
    if ((*conditions & EXPIRE_NX) && *conditions != EXPIRE_NX) {
        return call_fail(call,
                         "ERR NX and XX, GT or LT options at the same time are not compatible");
    }
    if ((*conditions & EXPIRE_GT) && (*conditions & EXPIRE_LT)) {
        return call_fail(call, "ERR GT and LT options at the same time are not compatible");
    }
    return true;
}

bool expiry_conditions_allow(unsigned conditions, int64_t current, int64_t deadline) {
    if (current == NO_DEADLINE) return !(conditions & (EXPIRE_XX | EXPIRE_GT));
    if (conditions & EXPIRE_GT) return deadline > current;
    if (conditions & EXPIRE_LT) return deadline < current;
    return !(conditions & EXPIRE_NX);
}

Span span_of_range(int64_t start, int64_t stop, size_t length) {
    int64_t end = (int64_t)length;
    if (start < 0) start = MAX(start + end, 0);
    stop = stop < 0 ? stop + end : MIN(stop, end - 1);
    return start > stop ? (Span){0, 0} : (Span){(size_t)start, (size_t)(stop - start + 1)};
}

static void append_upper(Buffer *line, Slice word) {
    for (size_t i = 0; i < word.length; i++) buffer_append_byte(line, ascii_upper(word.data[i]));
}

static void reply_line(Reply *reply, Buffer *line) {
    reply_status_slice(reply, buffer_slice(line));
    line->length = 0;
}

void command_help(Call *call) {
    const Command *container = call->command->parent;
    Buffer line = {0};
    reply_array(call->reply, 1 + 2 * container->subcommand_count);
    append_upper(&line, container->word);
    buffer_append(&line, S(" takes one of these subcommands:"));
    reply_line(call->reply, &line);
    for (size_t i = 0; i < container->subcommand_count; i++) {
        const Command *command = container->subcommands[i];
        append_upper(&line, command->word);
        if (*command->syntax) buffer_printf(&line, " %s", command->syntax);
        reply_line(call->reply, &line);
        buffer_printf(&line, "    %s", command->summary);
        reply_line(call->reply, &line);
    }
    buffer_free(&line);
}
