/* The Cluster and Cluster Info sections. The second is also CLUSTER INFO. */
#include "report/sections/cluster.h"

#include <stdio.h>

#include "cluster/effects.h"
#include "config/cluster.h"
#include "report/sections/tables.h"

void report_cluster(Report *report) {
    const Figure figures[] = {
        {"cluster_enabled", NUMBER(cluster_settings.enabled), AS_GAUGE(SAME_NAME)}};
    REPORT(report, figures);
}

static uint64_t sum_of(const uint64_t counts[MESSAGE_TYPES]) {
    uint64_t sum = 0;
    for (MessageType type = 0; type < MESSAGE_TYPES; type++) sum += counts[type];
    return sum;
}

static void report_messages(Report *report, const Traffic *traffic, const char *way, Figure total) {
    static const char *const types[MESSAGE_TYPES] = {"ping",    "pong",     "meet",        "fail",
                                                     "publish", "auth-req", "auth-ack",    "update",
                                                     "mfstart", "module",   "publishshard"};
    for (MessageType type = 0; type < MESSAGE_TYPES; type++) {
        if (!traffic->messages[type]) continue;
        char name[64];
        snprintf(name, sizeof name, "cluster_stats_messages_%s_%s", types[type], way);
        const Figure figures[] = {{name, NUMBER(traffic->messages[type])}};
        REPORT(report, figures);
    }
    report->render(report, NULL, &total, 1);
}

static uint64_t published_bytes(const Traffic *traffic) {
    return traffic->bytes[MESSAGE_PUBLISH] + traffic->bytes[MESSAGE_SHARD_PUBLISH];
}

static void report_traffic(Report *report, const Traffic *sent, const Traffic *received) {
    report_messages(report, sent, "sent",
                    (Figure){"cluster_stats_messages_sent", NUMBER(sum_of(sent->messages)),
                             AS_COUNTER("cluster_messages_sent_total")});
    report_messages(report, received, "received",
                    (Figure){"cluster_stats_messages_received", NUMBER(sum_of(received->messages)),
                             AS_COUNTER("cluster_messages_received_total")});
    const Figure figures[] = {
        {"cluster_stats_bytes_sent", NUMBER(sum_of(sent->bytes)),
         AS_COUNTER("cluster_sent_bytes_total")},
        {"cluster_stats_bytes_received", NUMBER(sum_of(received->bytes)),
         AS_COUNTER("cluster_received_bytes_total")},
        {"cluster_stats_pubsub_bytes_sent", NUMBER(published_bytes(sent))},
        {"cluster_stats_pubsub_bytes_received", NUMBER(published_bytes(received))},
        {"cluster_stats_module_bytes_sent", NUMBER(sent->bytes[MESSAGE_MODULE])},
        {"cluster_stats_module_bytes_received", NUMBER(received->bytes[MESSAGE_MODULE])},
        {"total_cluster_links_buffer_limit_exceeded", NUMBER(bus_totals().overflows),
         AS_COUNTER("cluster_links_buffer_limit_exceeded_total")},
    };
    REPORT(report, figures);
}

/* The state is the workers', so that it is not ok before they serve. */
void report_cluster_info(Report *report) {
    if (!cluster_settings.enabled) return;
    const Membership *self = bus_lock();
    const View *view = &self->view;
    ViewTotals totals = view_totals(view);
    size_t working_slots = totals.assigned_slots - totals.suspect_slots - totals.failed_slots;
    const Figure figures[] = {
        {"cluster_state", STATE(effects_cluster_is_up(), "ok", "fail"), AS_GAUGE(SAME_NAME)},
        {"cluster_slots_assigned", NUMBER(totals.assigned_slots), AS_GAUGE(SAME_NAME)},
        {"cluster_slots_ok", NUMBER(working_slots), AS_GAUGE(SAME_NAME)},
        {"cluster_slots_pfail", NUMBER(totals.suspect_slots), AS_GAUGE(SAME_NAME)},
        {"cluster_slots_fail", NUMBER(totals.failed_slots), AS_GAUGE(SAME_NAME)},
        {"cluster_nodes_pfail", NUMBER(totals.suspect_nodes), AS_GAUGE(SAME_NAME)},
        {"cluster_nodes_fail", NUMBER(totals.failed_nodes), AS_GAUGE(SAME_NAME)},
        {"cluster_voting_nodes_pfail", NUMBER(totals.suspect_voters), AS_GAUGE(SAME_NAME)},
        {"cluster_voting_nodes_fail", NUMBER(totals.failed_voters), AS_GAUGE(SAME_NAME)},
        {"cluster_known_nodes", NUMBER(view->count), AS_GAUGE(SAME_NAME)},
        {"cluster_size", NUMBER(totals.voters), AS_GAUGE(SAME_NAME)},
        {"cluster_current_epoch", NUMBER(view->current_epoch), AS_GAUGE(SAME_NAME)},
        {"cluster_my_epoch", NUMBER(node_leader(view->myself)->config_epoch), AS_GAUGE(SAME_NAME)},
    };
    Traffic sent = self->sent, received = self->received;
    bus_unlock();
    REPORT(report, figures);
    report_traffic(report, &sent, &received);
}
