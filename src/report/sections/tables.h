/* Each of these hands the tables of one section to a report. */
#pragma once

#include "report/figure.h"

void report_server(Report *report);
void report_tls(Report *report);
void report_clients(Report *report);
void report_memory(Report *report);
void report_persistence(Report *report);
void report_stats(Report *report);
void report_replication(Report *report);
void report_cpu(Report *report);
void report_workers(Report *report);
void report_commands(Report *report);
void report_errors(Report *report);
void report_latencies(Report *report);
void report_cluster(Report *report);
void report_keyspace(Report *report);

/* No section of INFO. It takes partitions, so its caller holds none. */
void report_incidents(Report *report);
