/* The Clients section. */
#include "client/pause.h"
#include "cluster/bus.h"
#include "config/network.h"
#include "report/sections/tables.h"

void report_clients(Report *report) {
    static const char *const reasons[] = {"client_pause", "shutdown_in_progress",
                                          "failover_in_progress", "slot_migration_in_progress"};
    static const char *const reaches[] = {"none", "write", "all"};
    const ClientCensus *census = survey_clients(&report->survey);
    Pause pause = pause_current();
    const Figure figures[] = {
        {"connected_clients", NUMBER(census->connected), AS_GAUGE(SAME_NAME)},
        {"cluster_connections", NUMBER(bus_totals().links), AS_GAUGE(SAME_NAME)},
        {"maxclients", NUMBER(network_settings.max_clients), AS_GAUGE("config_maxclients")},
        {"client_recent_max_input_buffer", NUMBER(census->largest_input),
         AS_GAUGE("client_recent_max_input_buffer_bytes")},
        {"client_recent_max_output_buffer", NUMBER(census->largest_output),
         AS_GAUGE("client_recent_max_output_buffer_bytes")},
        {"blocked_clients", NUMBER(census->blocked), AS_GAUGE(SAME_NAME)},
        {"tracking_clients", NUMBER(census->tracking), AS_GAUGE(SAME_NAME)},
        {"pubsub_clients", NUMBER(census->subscribed)},
        {"watching_clients", NUMBER(census->watching)},
        {"clients_in_timeout_table", NUMBER(census->with_timeout), AS_GAUGE(SAME_NAME)},
        {"total_watched_keys", GAUGED(GAUGE_WATCHED_KEYS)},
        {"total_blocking_keys", GAUGED(GAUGE_BLOCKING_KEYS)},
        {"total_blocking_keys_on_nokey", GAUGED(GAUGE_BLOCKING_KEYS_ON_LOSS)},
        {"paused_reason", STRING(pause.reach ? reasons[pause.reason] : "none")},
        {"paused_actions", STRING(reaches[pause.reach])},
        {"paused_timeout_milliseconds", NUMBER(MAX(pause.until - clock_monotonic_ms(), 0))},
    };
    REPORT(report, figures);
}
