/* Strings as integers of any width at any bit position. */
#include "commands/bitmap/bitmaps.h"

typedef enum Verb { VERB_GET, VERB_SET, VERB_INCRBY } Verb;
typedef enum Overflow { OVERFLOW_WRAP, OVERFLOW_SAT, OVERFLOW_FAIL } Overflow;

typedef struct Step {
    Verb verb;
    Overflow overflow;
    bool is_signed;
    unsigned width;
    uint64_t position;
    int64_t operand;
} Step;

/* All of a command's steps, which are checked before the first is taken. */
typedef struct Program {
    Step *steps;
    size_t count;
    size_t reach; /* the bytes that its writes need; zero if it only reads */
} Program;

enum { SHORTEST_STEP = 3 }; /* in arguments */

static bool parse_overflow(Call *call, Slice word, Overflow *overflow) {
    static const char *const names[] = {"wrap", "sat", "fail"};
    for (*overflow = 0; *overflow < COUNT_OF(names); (*overflow)++) {
        if (slice_is(word, names[*overflow])) return true;
    }
    return call_fail(call, "ERR Invalid OVERFLOW type specified");
}

static bool parse_type(Call *call, Slice text, Step *step) {
    int64_t width;
    step->is_signed = slice_has_prefix(text, S("i"));
    if (!(step->is_signed || slice_has_prefix(text, S("u"))) ||
        !parse_int64(slice_from(text, 1), &width) || width < 1 || width > 63 + step->is_signed) {
        return call_fail(call, "ERR Invalid bitfield type. Use something like i16 u8. "
                               "Note that u64 is not supported but i64 is.");
    }
    step->width = (unsigned)width;
    return true;
}

/* Returns how many of the `count` words make the step, or zero after an error. */
static size_t parse_step(Call *call, const Slice *words, size_t count, Step *step) {
    static const char *const verbs[] = {"get", "set", "incrby"};
    step->verb = 0;
    while (step->verb < COUNT_OF(verbs) && !slice_is(words[0], verbs[step->verb])) step->verb++;
    size_t length = SHORTEST_STEP + (step->verb != VERB_GET);
    if (step->verb == COUNT_OF(verbs) || count < length) return call_fail(call, ERROR_SYNTAX);
    bool in_fields = slice_has_prefix(words[2], S("#"));
    bool fine = parse_type(call, words[1], step) &&
                arg_bit_position(call, slice_from(words[2], in_fields), in_fields ? step->width : 1,
                                 &step->position) &&
                (step->verb == VERB_GET || arg_integer(call, words[3], &step->operand));
    return fine ? length : 0;
}

static bool parse_program(Call *call, Program *program) {
    Step step = {.overflow = OVERFLOW_WRAP};
    for (size_t i = 2, length; i < call->argc; i += length) {
        if (i + 1 < call->argc && slice_is(call->argv[i], "overflow")) {
            if (!parse_overflow(call, call->argv[i + 1], &step.overflow)) return false;
            length = 2;
            continue;
        }
        length = parse_step(call, call->argv + i, call->argc - i, &step);
        if (!length) return false;
        program->steps[program->count++] = step;
        if (step.verb != VERB_GET) {
            program->reach = MAX(program->reach, bits_to_bytes(step.position + step.width));
        }
    }
    return true;
}

/* The field's value for these low bits. */
static int64_t wrapped(const Step *step, uint64_t bits) {
    unsigned unused = 64 - step->width;
    return step->is_signed ? (int64_t)(bits << unused) >> unused
                           : (int64_t)(bits << unused >> unused);
}

static int64_t read_field(const Step *step, Slice bytes) {
    return wrapped(step, bits_read(bytes, step->position, step->width));
}

/* What a write leaves in the field. False if that overflows and the step is to fail. */
static bool next_value(const Step *step, int64_t former, int64_t *value) {
    int64_t highest = (int64_t)(((uint64_t)1 << (step->width - step->is_signed)) - 1);
    int64_t lowest = step->is_signed ? -highest - 1 : 0;
    __int128_t exact = step->operand;
    if (step->verb == VERB_INCRBY) {
        exact += former;
    } else if (!step->is_signed) {
        exact = (uint64_t)step->operand; /* as in Valkey, a negative number is too large */
    }
    *value = wrapped(step, (uint64_t)exact);
    if (*value == exact) return true;
    if (step->overflow == OVERFLOW_SAT) *value = exact < lowest ? lowest : highest;
    return step->overflow != OVERFLOW_FAIL;
}

static void run_reads(Call *call, const Program *program) {
    Key key;
    if (!call_read(call, &key, call->argv[1], TYPE_STRING)) return;
    reply_array(call->reply, program->count);
    for (size_t i = 0; i < program->count; i++) {
        reply_integer(call->reply, read_field(&program->steps[i], bitmap_of(&key)));
    }
}

static void run_writes(Call *call, const Program *program) {
    Key key;
    if (!call_write(call, &key, call->argv[1], TYPE_STRING)) return;
    bool grows = program->reach > bitmap_of(&key).length;
    char *bytes = key_edit_string(&key, program->reach);
    size_t changes = 0;
    reply_array(call->reply, program->count);
    for (const Step *step = program->steps; step < program->steps + program->count; step++) {
        int64_t former = read_field(step, bitmap_of(&key)), value;
        if (step->verb == VERB_GET) {
            reply_integer(call->reply, former);
        } else if (next_value(step, former, &value)) {
            bits_write(bytes, step->position, step->width, (uint64_t)value);
            changes += grows || value != former;
            reply_integer(call->reply, step->verb == VERB_SET ? former : value);
        } else {
            reply_null(call->reply);
        }
    }
    /* A string that grew for writes that all failed has changed too, but there is no event. */
    if (changes || grows)
        key_changed_by(&key, MAX(changes, 1), EVENT_STRING, changes ? "setbit" : NULL);
}

static void bitfield(Call *call) {
    Program program = {.steps = mem_alloc((call->argc / SHORTEST_STEP + 1) * sizeof(Step))};
    if (parse_program(call, &program)) {
        if (!program.reach) {
            run_reads(call, &program);
        } else if (call->command->flags & CMD_WRITE) {
            run_writes(call, &program);
        } else {
            reply_error(call->reply, "ERR BITFIELD_RO only supports the GET subcommand");
        }
    }
    mem_free(program.steps);
}

/* A BITFIELD of nothing but GETs needs only the right to read its key. */
static bool find_key(const Slice *argv, size_t argc, KeyVisit visit, void *context) {
    size_t i = 2;
    while (i < argc) {
        size_t length = slice_is(argv[i], "get")        ? SHORTEST_STEP
                        : slice_is(argv[i], "overflow") ? 2
                                                        : 0;
        if (!length) break;
        i += length;
    }
    visit(argv[1], i == argc ? USE_RO | USE_ACCESS : USE_RW | USE_ACCESS | USE_UPDATE, context);
    return true;
}

/* clang-format off */
static Command rows[] = {
    {.name = "bitfield", .run = bitfield, .arity = -2, .since = "3.2.0",
     .syntax = "key [GET type offset|SET type offset value|INCRBY type offset increment|"
               "OVERFLOW <WRAP|SAT|FAIL>] ...",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_BITMAP,
     .keys = {KEY_AT(1, IS_READ_AND_UPDATED | USE_VARIABLE)}, .find_keys = find_key,
     .summary = "Reads, writes and adds to integers of any width within a string."},
    {.name = "bitfield_ro", .run = bitfield, .arity = -2, .since = "6.0.0",
     .syntax = "key [GET type offset] ...",
     .flags = CMD_READONLY | CMD_FAST, .categories = ACL_BITMAP, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Reads integers of any width from a string."},
};
/* clang-format on */
COMMAND_FAMILY("bitmap", rows);
