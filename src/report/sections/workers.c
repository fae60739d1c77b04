/* The Workers section, which is Brisk's own: what keeps the workers from running side by side. */
#include "base/integer.h"
#include "report/sections/tables.h"

static void report_totals(Report *report) {
    uint64_t closings = 0;
    TableWalk walk = map_walk(&gate_closings);
    for (const GateClosings *each; (each = table_next(&walk));) closings += each->count;
    const Figure figures[] = {
        {"gate_closings", NUMBER(closings)},
        {"lock_waits", COUNTED(COUNT_LOCK_WAITS), AS_COUNTER("lock_waits_total")},
        {"lock_wait_usec", NUMBER(counter_total(COUNT_LOCK_WAIT_NS) / NS_PER_US),
         AS_COUNTER("lock_wait_seconds_total", US_PER_SECOND)},
        {"script_restarts", COUNTED(COUNT_SCRIPT_RESTARTS), AS_COUNTER("script_restarts_total")},
        {"moved_connections", COUNTED(COUNT_MOVED_CONNECTIONS),
         AS_COUNTER("moved_connections_total")},
        {"commands_in_lanes", COUNTED(COUNT_REPLICATED_IN_LANES),
         AS_COUNTER("commands_in_lanes_total")},
    };
    REPORT(report, figures);
}

static void report_closings(Report *report) {
    TableWalk walk = map_walk(&gate_closings);
    for (const GateClosings *each; (each = table_next(&walk));) {
        const Figure figures[] = {
            {NULL, SLICE(each->cause.name), AS_LABEL("cause")},
            {"closings", NUMBER(each->count), AS_COUNTER("gate_closings_total")},
        };
        REPORT_MEMBER(report, "gatestat_", each->cause.name, figures);
    }
}

static void report_worker(Report *report, const Executor *executor) {
    const Figure figures[] = {
        {NULL, NUMBER(executor->index), AS_LABEL("worker")},
        {"clients", NUMBER(PEEK(executor->clients.count)), AS_GAUGE("worker_clients")},
        {"busy_usec", NUMBER(PEEK(executor->counters[COUNT_LOOP_BUSY_NS]) / NS_PER_US),
         AS_COUNTER("worker_busy_seconds_total", US_PER_SECOND)},
    };
    REPORT_MEMBER(report, "worker", INTEGER_TEXT((int64_t)executor->index), figures);
}

void report_workers(Report *report) {
    report_totals(report);
    report_closings(report);
    for (size_t i = 0; i < executor_count(); i++) report_worker(report, executor_at(i));
}
