/* LATENCY: each command's histogram, and the latency monitor's record of pauses. */
#include "stats/latency.h"

#include <inttypes.h>

#include "commands/common/arguments.h"
#include "commands/common/fields.h"
#include "config/general.h"
#include "stats/commands.h"
#include "stats/stalls.h"

enum { FIRST_BOUND_NS = 1024, GRAPH_WIDTH = 50, USUAL_STALLS = 10 };

/* Cumulative counts under bounds that double. The samples' weights are scaled to the calls. */
static void reply_histogram(Reply *reply, const Histogram *histogram, uint64_t calls) {
    reply_map(reply, 2);
    reply_text(reply, "calls");
    reply_integer(reply, (int64_t)calls);
    reply_text(reply, "histogram_usec");
    ReplyGap header = reply_leave_gap(reply);
    size_t pairs = 0, bucket = 0;
    for (uint64_t bound = FIRST_BOUND_NS, seen = 0; seen < histogram->total; bound *= 2) {
        uint64_t before = seen;
        while (bucket < HISTOGRAM_BUCKETS && histogram_bucket_top(bucket) < bound) {
            seen += histogram->counts[bucket++];
        }
        if (seen == before) continue;
        reply_integer(reply, (int64_t)bound / NS_PER_US);
        reply_integer(reply, (int64_t)((__uint128_t)seen * calls / histogram->total));
        pairs++;
    }
    reply_fill_map(reply, header, pairs);
}

static bool is_asked_for(const Call *call, const Command *command) {
    for (size_t i = 2; i < call->argc; i++) {
        const Command *named = command_find_full(call->argv[i]);
        if (named && (named == command || named == command->parent)) return true;
    }
    return call->argc == 2;
}

static void histogram(Call *call) {
    ReplyGap header = reply_leave_gap(call->reply);
    size_t pairs = 0;
    Histogram sum;
    for (size_t id = 0; id < command_count(); id++) {
        const Command *command = command_at(id);
        uint64_t calls = stats_totals(command).calls;
        if (!calls || !is_asked_for(call, command)) continue;
        stats_histogram(command, &sum);
        if (!sum.total) continue;
        reply_text(call->reply, command->name);
        reply_histogram(call->reply, &sum, calls);
        pairs++;
    }
    reply_fill_map(call->reply, header, pairs);
}

static void latest(Call *call) {
    reply_array(call->reply, map_count(&latency_events));
    TableWalk walk = map_walk(&latency_events);
    for (const LatencyEvent *event; (event = table_next(&walk));) {
        LatencySample last = latency_sample(event, event->count - 1);
        reply_array(call->reply, 6);
        reply_bulk(call->reply, event->entry.name);
        reply_integer(call->reply, last.unix_seconds);
        reply_integer(call->reply, last.milliseconds);
        reply_integer(call->reply, event->worst_ms);
        reply_integer(call->reply, event->total_ms);
        reply_integer(call->reply, (int64_t)event->pauses);
    }
}

static void history(Call *call) {
    const LatencyEvent *event = map_find(&latency_events, call->argv[2]);
    reply_array(call->reply, event ? event->count - latency_first_kept(event) : 0);
    for (size_t i = event ? latency_first_kept(event) : 0; event && i < event->count; i++) {
        reply_array(call->reply, 2);
        reply_integer(call->reply, latency_sample(event, i).unix_seconds);
        reply_integer(call->reply, latency_sample(event, i).milliseconds);
    }
}

static void reset(Call *call) {
    size_t before = map_count(&latency_events);
    if (call->argc == 2) {
        map_free(&latency_events, NULL);
        stalls_forget();
    }
    for (size_t i = 2; i < call->argc; i++) {
        LatencyEvent *event = map_find(&latency_events, call->argv[i]);
        if (event) map_delete(&latency_events, event);
    }
    reply_integer(call->reply, (int64_t)(before - map_count(&latency_events)));
}

static void summarise(Buffer *text, const LatencyEvent *event) {
    buffer_printf(text, "%.*s: %zu pauses, %" PRId64 " ms on average, %" PRId64 " ms at worst\n",
                  SLICE_PRINT(event->entry.name), event->pauses,
                  event->total_ms / (int64_t)event->pauses, event->worst_ms);
}

static void graph(Call *call) {
    const LatencyEvent *event = map_find(&latency_events, call->argv[2]);
    if (!event) {
        reply_errorf(call->reply, "ERR No samples available for event '%.*s'",
                     SLICE_PRINT(call->argv[2]));
        return;
    }
    Buffer text = {0};
    summarise(&text, event);
    for (size_t i = latency_first_kept(event); i < event->count; i++) {
        LatencySample sample = latency_sample(event, i);
        buffer_printf(&text, "%6" PRId64 " s ago %6" PRId64 " ms ",
                      clock_unix_seconds() - sample.unix_seconds, sample.milliseconds);
        for (int64_t bar = 0; bar * event->worst_ms < sample.milliseconds * GRAPH_WIDTH; bar++) {
            buffer_append_byte(&text, '#');
        }
        buffer_append_byte(&text, '\n');
    }
    reply_verbatim(call->reply, buffer_slice(&text));
    buffer_free(&text);
}

static void doctor(Call *call) {
    Buffer text = {0};
    TableWalk walk = map_walk(&latency_events);
    for (const LatencyEvent *event; (event = table_next(&walk));) summarise(&text, event);
    if (text.length) {
        buffer_append(&text, S("SLOWLOG GET names the slow commands; LATENCY GRAPH shows when.\n"));
    } else if (general_settings.latency_threshold_ms) {
        buffer_append(&text, S("No pause has reached latency-monitor-threshold.\n"));
    } else {
        buffer_append(&text, S("The latency monitor is off: set latency-monitor-threshold.\n"));
    }
    reply_verbatim(call->reply, buffer_slice(&text));
    buffer_free(&text);
}

static void add_suspect(Fields *fields, const Suspect *suspect) {
    reply_text(fields_add(fields, "cause"), stall_cause_names[suspect->cause]);
    fields_add_integer(fields, "cause-us", suspect->duration_ns / NS_PER_US);
    if (suspect->job) reply_text(fields_add(fields, "job"), suspect->job);
    if (!suspect->command) return;
    reply_text(fields_add(fields, "command"), suspect->command->name);
    if (suspect->has_key) reply_excerpt(fields_add(fields, "key"), &suspect->key);
    fields_add_integer(fields, "db", suspect->db);
    reply_excerpt(fields_add(fields, "client"), &suspect->client_address);
    reply_excerpt(fields_add(fields, "client-name"), &suspect->client_name);
}

/* LATENCY STALLS [COUNT count] */
static void stalls(Call *call) {
    int64_t most = USUAL_STALLS;
    if (!arg_optional_count(call, 2, INT64_MAX, &most)) return;
    size_t room = (size_t)MIN(most, STALLS_KEPT);
    Stall *found = mem_alloc(room * sizeof *found);
    size_t count = stalls_latest(found, room);
    reply_array(call->reply, count);
    for (const Stall *stall = found; stall < found + count; stall++) {
        Fields fields = fields_begin(call->reply);
        fields_add_integer(&fields, "id", stall->id);
        fields_add_integer(&fields, "time-unix-ms", stall->unix_ms);
        fields_add_integer(&fields, "duration-us", stall->duration_ns / NS_PER_US);
        fields_add_integer(&fields, "worker", (int64_t)stall->worker);
        add_suspect(&fields, &stall->suspect);
        fields_end(&fields);
    }
    mem_free(found);
}

/* clang-format off */
#define TIPS TIP_VARIES " " TIP_ROUTE("all_nodes", "special")

static Command rows[] = {
    CONTAINER_ROW("latency", "2.8.13", "Shows how long commands and pauses take."),
    {.name = "latency|histogram", .run = histogram, .arity = -2, .since = "7.0.0",
     .syntax = "[command ...]",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_ANYTIME | CMD_EXCLUSIVE,
     .summary = "Shows how the durations of commands are spread.", .tips = TIPS},
    {.name = "latency|latest", .run = latest, .arity = 2, .since = "2.8.13",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_ANYTIME | CMD_EXCLUSIVE,
     .summary = "Shows the last pause of each kind.", .tips = TIPS},
    {.name = "latency|history", .run = history, .arity = 3, .since = "2.8.13", .syntax = "event",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_ANYTIME | CMD_EXCLUSIVE,
     .summary = "Lists the recent pauses of one kind.", .tips = TIPS},
    {.name = "latency|graph", .run = graph, .arity = 3, .since = "2.8.13", .syntax = "event",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_ANYTIME | CMD_EXCLUSIVE,
     .summary = "Draws the recent pauses of one kind.", .tips = TIPS},
    {.name = "latency|doctor", .run = doctor, .arity = 2, .since = "2.8.13",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_ANYTIME | CMD_EXCLUSIVE,
     .summary = "Sums up the pauses in words.", .tips = TIPS},
    {.name = "latency|stalls", .run = stalls, .arity = -2, .since = "9.1.0",
     .syntax = "[COUNT count]", .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_ANYTIME,
     .summary = "Lists the latest times that a worker was held up, and by what.", .tips = TIPS},
    {.name = "latency|reset", .run = reset, .arity = -2, .since = "2.8.13",
     .syntax = "[event ...]",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_ANYTIME | CMD_EXCLUSIVE,
     .summary = "Forgets these kinds of pause, or all.", .tips = TIP_ROUTE("all_nodes", "agg_sum")},
    HELP_ROW("latency", 0, "2.8.13"),
};
/* clang-format on */
COMMAND_FAMILY("server", rows);
