/* CLUSTER SLOT-STATS: the keys, time and bytes of each of this shard's slots. */
#include <stdlib.h>

#include "commands/common/arguments.h"
#include "dispatch/routes.h"
#include "dispatch/slot_keys.h"
#include "stats/slots.h"

enum Metrics { KEY_COUNT, CPU_TIME, BYTES_IN, BYTES_OUT, METRICS };

static const char *const metric_names[METRICS] = {"key-count", "cpu-usec", "network-bytes-in",
                                                  "network-bytes-out"};

typedef struct Row {
    int64_t rank; /* the lowest comes first */
    unsigned slot;
    int64_t metrics[METRICS];
} Row;

typedef struct Query {
    unsigned first, last;
    size_t metric, limit;
    int direction; /* 1 for ascending, -1 for descending, and 0 for the order of slots */
} Query;

static size_t metrics_kept(void) {
    return cluster_settings.slot_stats ? METRICS : KEY_COUNT + 1;
}

static bool parse_order(Call *call, Query *query) {
    while (!slice_is(call->argv[3], metric_names[query->metric])) {
        if (++query->metric == metrics_kept())
            return call_fail(call, "ERR Unrecognized sort metric for ORDERBY.");
    }
    int64_t limit = SLOT_COUNT;
    unsigned limits = 0, directions = 0;
    query->direction = -1;
    for (size_t i = 4; i < call->argc; i++) {
        Slice word = call->argv[i];
        if (slice_is(word, "limit") && i + 1 < call->argc) {
            limits++;
            if (!arg_between(
                    call, call->argv[++i], 1, SLOT_COUNT,
                    "ERR Limit has to lie in between 1 and 16384 (maximum number of slots).",
                    &limit)) {
                return false;
            }
        } else if (slice_is(word, "asc") || slice_is(word, "desc")) {
            directions++;
            query->direction = slice_is(word, "asc") ? 1 : -1;
        } else {
            return call_fail(call, ERROR_SYNTAX);
        }
        if (limits > 1 || directions > 1)
            return call_fail(call, "ERR Multiple filters of the same type are disallowed.");
    }
    query->limit = (size_t)limit;
    return true;
}

static bool parse_query(Call *call, Query *query) {
    *query = (Query){.last = SLOT_COUNT - 1, .limit = SLOT_COUNT};
    if (slice_is(call->argv[2], "orderby")) return parse_order(call, query);
    if (slice_is(call->argv[2], "slotsrange") && call->argc == 5)
        return arg_slot_range(call, &call->argv[3], "Start", &query->first, &query->last);
    call_fail_subcommand(call);
    return false;
}

static Row row_of(unsigned slot, const Query *query) {
    SlotUsage usage = slot_stats_total(slot);
    Row row = {.slot = slot,
               .metrics = {(int64_t)slot_key_count(slot), usage.nanoseconds / NS_PER_US,
                           usage.bytes_in, usage.bytes_out}};
    row.rank = query->direction * row.metrics[query->metric];
    return row;
}

static int by_rank(const void *first, const void *second) {
    const Row *a = first, *b = second;
    if (a->rank != b->rank) return a->rank < b->rank ? -1 : 1;
    return (int)a->slot - (int)b->slot;
}

static void reply_row(Reply *reply, const Row *row) {
    reply_array(reply, 2);
    reply_integer(reply, row->slot);
    reply_map(reply, metrics_kept());
    for (size_t i = 0; i < metrics_kept(); i++) {
        reply_text(reply, metric_names[i]);
        reply_integer(reply, row->metrics[i]);
    }
}

/* CLUSTER SLOT-STATS SLOTSRANGE first last | ORDERBY metric [LIMIT count] [ASC|DESC] */
static void slot_stats(Call *call) {
    Query query;
    if (!call_is_in_cluster(call) || !parse_query(call, &query)) return;
    Row *table = mem_alloc((query.last - query.first + 1) * sizeof *table);
    size_t count = 0;
    for (unsigned slot = query.first; slot <= query.last; slot++) {
        if (routes_has_in_shard(slot)) table[count++] = row_of(slot, &query);
    }
    if (query.direction) qsort(table, count, sizeof *table, by_rank);
    count = MIN(count, query.limit);
    reply_array(call->reply, count);
    for (size_t i = 0; i < count; i++) reply_row(call->reply, &table[i]);
    mem_free(table);
}

/* clang-format off */
static Command rows[] = {
    {.name = "cluster|slot-stats", .run = slot_stats, .arity = -4, .since = "8.0.0",
     .flags = CMD_ANYTIME | CMD_EXCLUSIVE, .tips = TIP_VARIES " request_policy:all_shards",
     .syntax = "<SLOTSRANGE start-slot end-slot|ORDERBY metric> [LIMIT limit] [ASC|DESC]",
     .summary = "Reports the keys, time and bytes of slots."},
};
/* clang-format on */
COMMAND_FAMILY("cluster", rows);
