/* Unions, intersections and differences of sorted sets. A plain set may stand for one, with every
 * score 1. */
#include <math.h>
#include <stdlib.h>

#include "base/real.h"
#include "commands/zset/zsets.h"
#include "ds/map.h"
#include "types/set.h"

typedef enum Operation { UNION, INTERSECTION, DIFFERENCE } Operation;
typedef enum Output { TO_REPLY, TO_KEY, TO_COUNT } Output;
typedef enum Aggregate { SUM, LEAST, GREATEST, COUNT } Aggregate;

typedef struct Operand {
    const Object *object; /* NULL for a missing key */
    size_t size;
    size_t position; /* among the arguments */
    double weight;
} Operand;

typedef struct Formula {
    Operation operation;
    Output output;
    Operand *operands;
    size_t count;
    Aggregate aggregate;
    bool with_scores;
    int64_t limit; /* zero for none */
} Formula;

/* A record of the map in which a result is gathered. */
typedef struct Tally {
    MapEntry entry;
    double score; /* NaN once a difference has lost the member */
} Tally;

static bool is_plain(const Operand *operand) {
    return operand->object && operand->object->type == TYPE_SET;
}

static bool operand_score(const Operand *operand, Slice member, double *score) {
    if (!is_plain(operand)) return zset_score(operand->object, member, score);
    *score = 1;
    return set_contains(operand->object, member);
}

typedef struct OperandWalk {
    bool plain;
    union {
        SetWalk members;
        ZsetWalk entries;
    };
} OperandWalk;

static OperandWalk operand_walk(const Operand *operand) {
    if (is_plain(operand)) return (OperandWalk){true, .members = set_walk(operand->object)};
    return (OperandWalk){false, .entries = zset_walk(operand->object)};
}

static bool operand_next(OperandWalk *walk, ZsetEntry *entry) {
    if (!walk->plain) return zset_next(&walk->entries, entry);
    entry->score = 1;
    return set_next(&walk->members, &entry->member);
}

/* Infinity times zero, and the sum of both infinities, count as zero. */
static double or_zero(double score) {
    return isnan(score) ? 0 : score;
}

static double weigh(const Formula *formula, const Operand *operand, double score) {
    return formula->aggregate == COUNT ? operand->weight : score * operand->weight;
}

static double aggregate(const Formula *formula, double total, double score) {
    switch (formula->aggregate) {
    case LEAST: return score < total ? score : total;
    case GREATEST: return score > total ? score : total;
    default: return or_zero(total + score);
    }
}

static void add_tally(Map *result, Slice member, double score) {
    Tally *tally = map_add(result, member, sizeof *tally);
    tally->score = score;
}

static void unite(const Formula *formula, Map *result) {
    table_reserve(&result->table, formula->operands[formula->count - 1].size);
    for (size_t i = 0; i < formula->count; i++) {
        const Operand *operand = &formula->operands[i];
        ZsetEntry entry;
        for (OperandWalk walk = operand_walk(operand); operand_next(&walk, &entry);) {
            double score = or_zero(weigh(formula, operand, entry.score));
            Tally *tally = map_find(result, entry.member);
            if (tally) {
                tally->score = aggregate(formula, tally->score, score);
            } else {
                add_tally(result, entry.member, score);
            }
        }
    }
}

/* Takes an entry of the first operand through the others. Returns false if one lacks it. */
static bool is_in_all(const Formula *formula, ZsetEntry *entry) {
    entry->score = or_zero(weigh(formula, &formula->operands[0], entry->score));
    for (size_t i = 1; i < formula->count; i++) {
        const Operand *operand = &formula->operands[i];
        double score;
        if (!operand_score(operand, entry->member, &score)) return false;
        entry->score = aggregate(formula, entry->score, weigh(formula, operand, score));
    }
    return true;
}

/* Returns the size, as far as the limit. `result` may be NULL. */
static int64_t intersect(const Formula *formula, Map *result) {
    int64_t found = 0;
    ZsetEntry entry;
    for (OperandWalk walk = operand_walk(&formula->operands[0]); operand_next(&walk, &entry);) {
        if (!is_in_all(formula, &entry)) continue;
        if (result) add_tally(result, entry.member, entry.score);
        if (++found == formula->limit) break;
    }
    return found;
}

/* Walks the smaller of the two and searches the other. */
static void strike_out(Map *result, const Operand *operand) {
    ZsetEntry entry;
    if (operand->size < map_count(result)) {
        for (OperandWalk walk = operand_walk(operand); operand_next(&walk, &entry);) {
            Tally *tally = map_find(result, entry.member);
            if (tally) tally->score = NAN;
        }
        return;
    }
    TableWalk walk = map_walk(result);
    for (Tally *tally; (tally = table_next(&walk));) {
        if (operand_score(operand, tally->entry.name, &entry.score)) tally->score = NAN;
    }
}

static void subtract(const Formula *formula, Map *result) {
    table_reserve(&result->table, formula->operands[0].size);
    ZsetEntry entry;
    for (OperandWalk walk = operand_walk(&formula->operands[0]); operand_next(&walk, &entry);) {
        add_tally(result, entry.member, entry.score);
    }
    for (size_t i = 1; i < formula->count; i++) strike_out(result, &formula->operands[i]);
}

static void deliver(Call *call, const Formula *formula, const Map *result) {
    ZsetEntry *entries = mem_alloc(map_count(result) * sizeof *entries);
    size_t count = 0;
    TableWalk walk = map_walk(result);
    for (const Tally *tally; (tally = table_next(&walk));) {
        if (!isnan(tally->score)) entries[count++] = (ZsetEntry){tally->entry.name, tally->score};
    }
    qsort(entries, count, sizeof *entries, zset_compare_entries);
    if (formula->output == TO_KEY) {
        static const char *const events[] = {
            [UNION] = "zunionstore", [INTERSECTION] = "zinterstore", [DIFFERENCE] = "zdiffstore"};
        Slice name = call->argv[1];
        zset_store(call, name, zset_of_entries(name, entries, count), events[formula->operation]);
    } else {
        reply_zset_array(call->reply, count, formula->with_scores);
        for (size_t i = 0; i < count; i++) {
            reply_zset_entry(call->reply, entries[i], formula->with_scores);
        }
    }
    mem_free(entries);
}

static int smallest_first(const void *left, const void *right) {
    const Operand *a = left, *b = right;
    if (a->size != b->size) return a->size < b->size ? -1 : 1;
    return a->position < b->position ? -1 : 1;
}

static void evaluate(Call *call, Formula *formula) {
    /* An intersection is quickest this way, and a union's sums round as Valkey's do. */
    if (formula->operation != DIFFERENCE) {
        qsort(formula->operands, formula->count, sizeof(Operand), smallest_first);
    }
    if (formula->output == TO_COUNT) {
        reply_integer(call->reply, intersect(formula, NULL));
        return;
    }
    Map result = {0};
    switch (formula->operation) {
    case UNION: unite(formula, &result); break;
    case INTERSECTION: intersect(formula, &result); break;
    case DIFFERENCE: subtract(formula, &result); break;
    }
    deliver(call, formula, &result);
    map_free(&result, NULL);
}

static bool open_operands(Call *call, size_t first, Formula *formula) {
    for (size_t i = 0; i < formula->count; i++) {
        Key key;
        call_open_any(call, &key, call->argv[first + i], KEY_READ);
        Operand *operand = &formula->operands[i];
        *operand = (Operand){key.object, .position = i, .weight = 1};
        if (!is_plain(operand) && !call_expect_type(call, &key, TYPE_ZSET)) return false;
        operand->size = is_plain(operand) ? set_size(key.object) : zset_length(key.object);
    }
    return true;
}

static bool parse_weights(Call *call, const Slice *words, Formula *formula) {
    for (size_t i = 0; i < formula->count; i++) {
        if (!call_parse_double(call, words[i], &formula->operands[i].weight)) {
            return call_fail(call, "ERR weight value is not a float");
        }
    }
    return true;
}

static bool parse_aggregate(Call *call, Slice word, Formula *formula) {
    static const char *const names[] = {"sum", "min", "max", "count"};
    for (formula->aggregate = 0; formula->aggregate < COUNT_OF(names); formula->aggregate++) {
        if (slice_is(word, names[formula->aggregate])) return true;
    }
    return call_fail(call, ERROR_SYNTAX);
}

static bool parse_options(Call *call, size_t at, Formula *formula) {
    bool weighs = formula->operation != DIFFERENCE && formula->output != TO_COUNT;
    for (bool valid = true; valid;) {
        if (at == call->argc) return true;
        Slice word = call->argv[at++];
        size_t values = call->argc - at;
        if (weighs && values >= formula->count && slice_is(word, "weights")) {
            valid = parse_weights(call, call->argv + at, formula);
            at += formula->count;
        } else if (weighs && values && slice_is(word, "aggregate")) {
            valid = parse_aggregate(call, call->argv[at++], formula);
        } else if (formula->output == TO_REPLY && slice_is(word, "withscores")) {
            formula->with_scores = true;
        } else if (formula->output == TO_COUNT && values && slice_is(word, "limit")) {
            valid = arg_between(call, call->argv[at++], 0, INT64_MAX, "ERR LIMIT can't be negative",
                                &formula->limit);
        } else {
            valid = call_fail(call, ERROR_SYNTAX);
        }
    }
    return false;
}

/* [destination] numkeys key ... [option ...] */
static void combine(Call *call, Operation operation, Output output) {
    size_t first = output == TO_KEY ? 3 : 2;
    int64_t count;
    if (!arg_integer(call, call->argv[first - 1], &count)) return;
    if (count < 1) {
        reply_errorf(call->reply, "ERR at least 1 input key is needed for '%s' command",
                     call->command->name);
        return;
    }
    if ((size_t)count > call->argc - first) {
        reply_error(call->reply, ERROR_SYNTAX);
        return;
    }
    Formula formula = {operation, output, mem_alloc(count * sizeof(Operand)), (size_t)count};
    if (open_operands(call, first, &formula) && parse_options(call, first + count, &formula)) {
        evaluate(call, &formula);
    }
    mem_free(formula.operands);
}

static void zunion(Call *call) {
    combine(call, UNION, TO_REPLY);
}

static void zunionstore(Call *call) {
    combine(call, UNION, TO_KEY);
}

static void zinter(Call *call) {
    combine(call, INTERSECTION, TO_REPLY);
}

static void zinterstore(Call *call) {
    combine(call, INTERSECTION, TO_KEY);
}

static void zintercard(Call *call) {
    combine(call, INTERSECTION, TO_COUNT);
}

static void zdiff(Call *call) {
    combine(call, DIFFERENCE, TO_REPLY);
}

static void zdiffstore(Call *call) {
    combine(call, DIFFERENCE, TO_KEY);
}

/* clang-format off */
#define WEIGHED "numkeys key ... [WEIGHTS weight ...] [AGGREGATE <SUM|MIN|MAX|COUNT>]"

static Command rows[] = {
    {.name = "zunion", .run = zunion, .arity = -3, .since = "6.2.0",
     .syntax = WEIGHED " [WITHSCORES]",
     .flags = CMD_READONLY, .categories = ACL_SORTEDSET, .keys = {KEYS_COUNTED_AT(1, 1, IS_READ)},
     .summary = "Reads the members that any of these sorted sets has."},
    {.name = "zunionstore", .run = zunionstore, .arity = -4, .since = "2.0.0",
     .syntax = "destination " WEIGHED,
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_SORTEDSET,
     .keys = {KEY_AT(1, IS_OVERWRITTEN), KEYS_COUNTED_AT(2, 1, IS_READ)},
     .summary = "Stores the members that any of these sorted sets has."},
    {.name = "zinter", .run = zinter, .arity = -3, .since = "6.2.0",
     .syntax = WEIGHED " [WITHSCORES]",
     .flags = CMD_READONLY, .categories = ACL_SORTEDSET, .keys = {KEYS_COUNTED_AT(1, 1, IS_READ)},
     .summary = "Reads the members that all of these sorted sets have."},
    {.name = "zinterstore", .run = zinterstore, .arity = -4, .since = "2.0.0",
     .syntax = "destination " WEIGHED,
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_SORTEDSET,
     .keys = {KEY_AT(1, IS_OVERWRITTEN), KEYS_COUNTED_AT(2, 1, IS_READ)},
     .summary = "Stores the members that all of these sorted sets have."},
    {.name = "zintercard", .run = zintercard, .arity = -3, .since = "7.0.0",
     .syntax = "numkeys key ... [LIMIT limit]",
     .flags = CMD_READONLY, .categories = ACL_SORTEDSET, .keys = {KEYS_COUNTED_AT(1, 1, IS_READ)},
     .summary = "Counts the members that all of these sorted sets have."},
    {.name = "zdiff", .run = zdiff, .arity = -3, .since = "6.2.0",
     .syntax = "numkeys key ... [WITHSCORES]",
     .flags = CMD_READONLY, .categories = ACL_SORTEDSET, .keys = {KEYS_COUNTED_AT(1, 1, IS_READ)},
     .summary = "Reads the members that only the first of these sorted sets has."},
    {.name = "zdiffstore", .run = zdiffstore, .arity = -4, .since = "6.2.0",
     .syntax = "destination numkeys key ...",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_SORTEDSET,
     .keys = {KEY_AT(1, IS_OVERWRITTEN), KEYS_COUNTED_AT(2, 1, IS_READ)},
     .summary = "Stores the members that only the first of these sorted sets has."},
};
/* clang-format on */
COMMAND_FAMILY("sorted-set", rows);
