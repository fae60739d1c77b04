/* Totals over all clients, and over the server's memory. Both need the exclusive gate. */
#pragma once

#include "base/memory.h"

typedef struct ClientCensus {
    int64_t connected; /* not counting replicas */
    int64_t blocked, with_timeout, tracking, subscribed, watching;
    size_t largest_input, largest_output;
    size_t normal_bytes, replica_bytes;
} ClientCensus;

ClientCensus clients_census(void);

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
