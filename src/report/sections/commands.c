/* The Commandstats, Errorstats and Latencystats sections. */
#include <stdio.h>

#include "config/general.h"
#include "report/sections/tables.h"

enum { PERCENTILE_NAME_SIZE = 16 };

void report_commands(Report *report) {
    const CommandUses *uses = survey_commands(&report->survey);
    for (size_t i = 0; i < uses->count; i++) {
        const CommandTotals *totals = &uses->items[i].totals;
        Slice name = slice_of(uses->items[i].command->name);
        const Figure figures[] = {
            {NULL, SLICE(name), AS_LABEL("cmd")},
            {"calls", NUMBER(totals->calls), AS_COUNTER("commands_total")},
            {"usec", REAL(totals->microseconds, 0),
             AS_COUNTER("commands_duration_seconds_total", US_PER_SECOND)},
            {"usec_per_call", REAL(share_of(totals->microseconds, (double)totals->calls), 2)},
            {"rejected_calls", NUMBER(totals->rejected),
             AS_COUNTER("commands_rejected_calls_total")},
            {"failed_calls", NUMBER(totals->failed), AS_COUNTER("commands_failed_calls_total")},
        };
        REPORT_MEMBER(report, "cmdstat_", name, figures);
    }
}

void report_errors(Report *report) {
    Map errors = {0};
    stats_errors(&errors);
    TableWalk walk = map_walk(&errors);
    for (const ErrorCount *error; (error = table_next(&walk));) {
        const Figure figures[] = {
            {NULL, SLICE(error->code.name), AS_LABEL("err")},
            {"count", NUMBER(error->count), AS_COUNTER("errors_total")},
        };
        REPORT_MEMBER(report, "errorstat_", error->code.name, figures);
    }
    map_free(&errors, NULL);
}

/* As in "p99.9", worded anew only when the setting has changed. */
static const char *percentile_name(size_t position) {
    static _Thread_local struct {
        double value;
        char text[PERCENTILE_NAME_SIZE];
    } names[MOST_PERCENTILES];
    double value = general_settings.percentiles.values[position];
    if (!names[position].text[0] || names[position].value != value) {
        names[position].value = value;
        snprintf(names[position].text, PERCENTILE_NAME_SIZE, "p%g", value);
    }
    return names[position].text;
}

static void report_latency(Report *report, const CommandUse *use) {
    static const char metric[] = "latency_percentiles_usec";
    const Percentiles *wanted = &general_settings.percentiles;
    Slice name = slice_of(use->command->name);
    uint64_t ns[MOST_PERCENTILES];
    bool measured = stats_percentiles(use->command, wanted->values, wanted->count, ns);
    Figure figures[1 + MOST_PERCENTILES + 2];
    size_t count = 0;
    figures[count++] = (Figure){NULL, SLICE(name), AS_LABEL("cmd")};
    for (size_t i = 0; measured && i < wanted->count; i++) {
        figures[count++] = (Figure){percentile_name(i),
                                    REAL((double)ns[i] / NS_PER_US, 3),
                                    {METRIC_QUANTILE, metric, .quantile = wanted->values[i]}};
    }
    figures[count++] = (Figure){NULL, REAL(use->totals.microseconds, 0), {METRIC_SUM, metric}};
    figures[count++] = (Figure){NULL, NUMBER(use->totals.calls), {METRIC_COUNT, metric}};
    bool in_info = measured && general_settings.latency_tracking;
    report->render(report, &(Member){in_info ? "latency_percentiles_usec_" : NULL, name}, figures,
                   count);
}

void report_latencies(Report *report) {
    const CommandUses *uses = survey_commands(&report->survey);
    for (size_t i = 0; i < uses->count; i++) {
        if (uses->items[i].totals.calls) report_latency(report, &uses->items[i]);
    }
}
