/* Totals over the clients, the databases and the server's memory. They are taken inside the gate,
 * holding no partition; see report/survey.h. */
#pragma once

#include "base/memory.h"
#include "keyspace/database.h"

typedef struct ClientCensus {
    int64_t connected; /* not counting replicas */
    int64_t blocked, with_timeout, tracking, subscribed, watching;
    size_t largest_input, largest_output;
    size_t normal_bytes, replica_bytes;
} ClientCensus;

ClientCensus clients_census(void);

typedef struct DatabaseCensus {
    int db;
    DatabaseTotals totals;
} DatabaseCensus;

/* Those that hold anything, in order, and then one whose `db` is -1. The caller frees the block. */
DatabaseCensus *databases_census(void);

typedef struct MemoryCensus {
    size_t used, peak, resident, at_start;
    size_t normal_clients, replica_clients, journal, scripts, functions, tables;
    size_t overhead; /* all but the keys and values */
    size_t keys;
    AllocatorUse allocator;
} MemoryCensus;

/* Once, before any data is loaded. */
void memory_note_start(void);

MemoryCensus memory_census(void);

/* The same, for a caller that has taken the other two. */
MemoryCensus memory_census_given(const ClientCensus *clients, const DatabaseCensus *in_use);
