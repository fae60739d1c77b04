#include "report/sections.h"

#include "report/sections/cluster.h"

const Section sections[] = {
    {"server", "Server", true, report_server},
    {"tls", "TLS", false, report_tls},
    {"clients", "Clients", true, report_clients},
    {"memory", "Memory", true, report_memory},
    {"persistence", "Persistence", true, report_persistence},
    {"stats", "Stats", true, report_stats},
    {"replication", "Replication", true, report_replication},
    {"cpu", "CPU", true, report_cpu},
    {"modules", "Modules", true},
    {"commandstats", "Commandstats", false, report_commands},
    {"errorstats", "Errorstats", true, report_errors},
    {"latencystats", "Latencystats", false, report_latencies},
    {"cluster", "Cluster", true, report_cluster},
    {"cluster_info", "Cluster Info", false, report_cluster_info, .is_own = true},
    {"keyspace", "Keyspace", true, report_keyspace},
    {"workers", "Workers", false, report_workers, .is_own = true},
    {0},
};
