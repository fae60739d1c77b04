#include "report/census.h"

#include "session/describe.h"

static size_t used_at_start;

static void count_client(Client *client, void *context) {
    ClientCensus *census = context;
    bool replica = client_is(client, CLIENT_REPLICA);
    census->connected += !replica;
    census->blocked += client_is(client, CLIENT_PARKED | CLIENT_POSTPONED);
    census->with_timeout += PEEK(client->times_out);
    census->tracking += client->tracker != NULL;
    census->subscribed += client_is(client, CLIENT_SUBSCRIBED);
    census->watching += PEEK(client->watchers) != NULL;
    size_t input = PEEK(client->input_capacity);
    size_t output = PEEK(client->output_bytes);
    census->largest_input = MAX(census->largest_input, input);
    census->largest_output = MAX(census->largest_output, output);
    *(replica ? &census->replica_bytes : &census->normal_bytes) += client_memory(client);
}

ClientCensus clients_census(void) {
    ClientCensus census = {0};
    clients_inspect(count_client, &census);
    return census;
}

DatabaseCensus *databases_census(void) {
    static Lock under_way;
    Buffer list = {0};
    lock_acquire(&under_way);
    for (int db = database_next_used(0); db < database_count(); db = database_next_used(db + 1)) {
        DatabaseCensus one = {db, database_survey(this_executor->scope, db)};
        if (!one.totals.keys && !one.totals.table_bytes) continue;
        buffer_append(&list, (Slice){(const char *)&one, sizeof one});
    }
    lock_release(&under_way);
    DatabaseCensus end = {-1};
    buffer_append(&list, (Slice){(const char *)&end, sizeof end});
    return (DatabaseCensus *)list.data;
}

void memory_note_start(void) {
    used_at_start = mem_used();
}

/* Asking the kernel takes three system calls, so an answer serves for the rest of its millisecond.
 */
static size_t resident_bytes(void) {
    static _Thread_local size_t bytes;
    static _Thread_local int64_t asked_at;
    int64_t now = clock_monotonic_ms();
    if (now != asked_at) bytes = mem_resident();
    asked_at = now;
    return bytes;
}

MemoryCensus memory_census_given(const ClientCensus *clients, const DatabaseCensus *in_use) {
    MemoryCensus census = {
        .used = mem_used(),
        .peak = mem_sample_peak(),
        .resident = resident_bytes(),
        .at_start = used_at_start,
        .normal_clients = clients->normal_bytes,
        .replica_clients = clients->replica_bytes,
        .journal = (size_t)gauge_value(GAUGE_JOURNAL_BYTES),
        .scripts = (size_t)gauge_value(GAUGE_EVAL_SCRIPT_BYTES),
        .functions = (size_t)gauge_value(GAUGE_FUNCTION_BYTES),
        .allocator = mem_allocator_use(),
    };
    for (const DatabaseCensus *one = in_use; one->db >= 0; one++) {
        census.tables += one->totals.table_bytes;
        census.keys += one->totals.keys;
    }
    /* What replicas have yet to be sent lies in the journal, and is counted there. */
    size_t overhead = census.at_start + census.normal_clients + census.journal + census.scripts +
                      census.functions + census.tables;
    census.overhead = MIN(overhead, census.used);
    return census;
}

MemoryCensus memory_census(void) {
    ClientCensus clients = clients_census();
    DatabaseCensus *in_use = databases_census();
    MemoryCensus census = memory_census_given(&clients, in_use);
    mem_free(in_use);
    return census;
}
