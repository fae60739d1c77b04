/* Stalls, and the hottest and biggest keys. These are metrics only: INFO is for any user. */
#include "config/incidents.h"

#include <stdio.h>

#include "ds/map.h"
#include "keyspace/big_keys.h"
#include "report/sections/tables.h"
#include "stats/hot_keys.h"
#include "stats/stalls.h"

static void report_stalls(Report *report) {
    for (StallCause cause = 0; cause < STALL_CAUSES; cause++) {
        StallTotals totals = stalls_totals(cause);
        const Figure figures[] = {
            {NULL, STRING(stall_cause_names[cause]), AS_LABEL("cause")},
            {NULL, NUMBER(totals.count), AS_COUNTER("stalls_total")},
            {NULL, NUMBER(totals.ns), AS_COUNTER("stalls_seconds_total", 1e9)},
        };
        REPORT(report, figures);
    }
}

/* Long names may be alike once they are cut, and no series may appear twice. */
static bool is_first_sight(Map *seen, int db, Slice label) {
    Buffer series = {0};
    buffer_printf(&series, "%d %.*s", db, SLICE_PRINT(label));
    size_t count = map_count(seen);
    map_obtain(seen, buffer_slice(&series), sizeof(MapEntry));
    buffer_free(&series);
    return map_count(seen) > count;
}

/* A label must be UTF-8, so other bytes than printable ASCII are spelt out, as in "\xff". */
static void report_key(Report *report, Map *seen, const char *metric, int db, const Excerpt *name,
                       uint64_t value) {
    Buffer text = {0}, label = {0};
    excerpt_print(name, &text);
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        bool plain = byte >= ' ' && byte <= '~' && byte != '\\';
        buffer_printf(&label, plain ? "%c" : "\\x%02x", byte);
    }
    char db_label[sizeof "db-2147483648"];
    snprintf(db_label, sizeof db_label, "db%d", db);
    const Figure figures[] = {
        {NULL, STRING(db_label), AS_LABEL("db")},
        {NULL, SLICE(buffer_slice(&label)), AS_LABEL("key")},
        {NULL, NUMBER(value), AS_GAUGE(metric)},
    };
    if (is_first_sight(seen, db, buffer_slice(&label))) REPORT(report, figures);
    buffer_free(&text);
    buffer_free(&label);
}

static void report_hot_keys(Report *report, size_t named) {
    RankedKey top[MOST_KEYS_IN_METRICS];
    size_t count = hot_keys_rank(top, MAX(named, 1));
    const Figure figures[] = {
        {NULL, NUMBER(count ? top[0].weight : 0), AS_GAUGE("hottest_key_qps")},
    };
    REPORT(report, figures);
    Map seen = {0};
    for (size_t i = 0; i < MIN(count, named); i++) {
        report_key(report, &seen, "hot_key_qps", top[i].db, &top[i].name, top[i].weight);
    }
    map_free(&seen, NULL);
}

typedef struct BigKeys {
    Report *report;
    bool named;
    size_t most_bytes;
    Map seen;
} BigKeys;

static void report_big_key(int db, const Object *object, size_t bytes, void *context) {
    BigKeys *keys = context;
    keys->most_bytes = MAX(keys->most_bytes, bytes);
    if (!keys->named) return;
    Excerpt name;
    excerpt_take(&name, object_key(object));
    report_key(keys->report, &keys->seen, "big_key_bytes", db, &name, bytes);
}

static void report_big_keys(Report *report, size_t named) {
    if (server_is_busy()) return; /* the data is in the middle of a command */
    BigKeys keys = {report, named > 0};
    big_keys_visit(this_executor->scope, MAX(named, 1), report_big_key, &keys);
    map_free(&keys.seen, NULL);
    const Figure figures[] = {{NULL, NUMBER(keys.most_bytes), AS_GAUGE("biggest_key_bytes")}};
    REPORT(report, figures);
}

void report_incidents(Report *report) {
    report_stalls(report);
    report_hot_keys(report, (size_t)incident_settings.keys_in_metrics);
    report_big_keys(report, (size_t)incident_settings.keys_in_metrics);
}
