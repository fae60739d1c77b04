/* The Memory and Keyspace sections. */
#include "base/integer.h"
#include "cluster/bus.h"
#include "cluster/moves.h"
#include "keyspace/evict.h"
#include "report/instance.h"
#include "report/sections/tables.h"

static double ratio(size_t part, size_t whole) {
    return (double)part / (double)MAX(whole, 1);
}

static void report_use(Report *report, const MemoryCensus *census) {
    const AllocatorUse *allocator = &census->allocator;
    size_t dataset = census->used - census->overhead;
    const Figure figures[] = {
        {"used_memory", NUMBER(census->used), AS_GAUGE("memory_used_bytes")},
        {"used_memory_human", HUMAN(census->used)},
        {"used_memory_rss", NUMBER(census->resident), AS_GAUGE("memory_used_rss_bytes")},
        {"used_memory_rss_human", HUMAN(census->resident)},
        {"used_memory_peak", NUMBER(census->peak), AS_GAUGE("memory_used_peak_bytes")},
        {"used_memory_peak_human", HUMAN(census->peak)},
        {"used_memory_peak_perc", PERCENT(ratio(census->used, census->peak))},
        {"used_memory_overhead", NUMBER(census->overhead), AS_GAUGE("memory_used_overhead_bytes")},
        {"used_memory_startup", NUMBER(census->at_start), AS_GAUGE("memory_used_startup_bytes")},
        {"used_memory_dataset", NUMBER(dataset), AS_GAUGE("memory_used_dataset_bytes")},
        {"used_memory_dataset_perc", PERCENT(ratio(dataset, census->used - census->at_start))},
        {"allocator_allocated", NUMBER(allocator->allocated),
         AS_GAUGE("allocator_allocated_bytes")},
        {"allocator_active", NUMBER(allocator->active), AS_GAUGE("allocator_active_bytes")},
        {"allocator_resident", NUMBER(allocator->resident), AS_GAUGE("allocator_resident_bytes")},
        {"allocator_muzzy", NUMBER(0)},
        {"total_system_memory", NUMBER(instance.system_memory)},
        {"total_system_memory_human", HUMAN(instance.system_memory)},
    };
    REPORT(report, figures);
}

static void report_scripts(Report *report, const MemoryCensus *census) {
    int64_t eval_vm = gauge_value(GAUGE_EVAL_VM_BYTES);
    int64_t function_vm = gauge_value(GAUGE_FUNCTION_VM_BYTES);
    size_t sources = census->scripts + census->functions;
    const Figure figures[] = {
        {"used_memory_lua", NUMBER(eval_vm), AS_GAUGE("memory_used_lua_bytes")},
        {"used_memory_vm_eval", NUMBER(eval_vm)},
        {"used_memory_lua_human", HUMAN(eval_vm)},
        {"used_memory_scripts_eval", NUMBER(census->scripts)},
        {"number_of_cached_scripts", GAUGED(GAUGE_CACHED_SCRIPTS), AS_GAUGE(SAME_NAME)},
        {"number_of_functions", GAUGED(GAUGE_FUNCTIONS)},
        {"number_of_libraries", GAUGED(GAUGE_LIBRARIES)},
        {"used_memory_vm_functions", NUMBER(function_vm)},
        {"used_memory_vm_total", NUMBER(eval_vm + function_vm)},
        {"used_memory_vm_total_human", HUMAN(eval_vm + function_vm)},
        {"used_memory_functions", NUMBER(census->functions)},
        {"used_memory_scripts", NUMBER(sources), AS_GAUGE("memory_used_scripts_bytes")},
        {"used_memory_scripts_human", HUMAN(sources)},
    };
    REPORT(report, figures);
}

static void report_overheads(Report *report, const MemoryCensus *census) {
    size_t allocated = census->allocator.allocated, active = census->allocator.active;
    size_t held = census->allocator.resident, resident = census->resident;
    const Figure figures[] = {
        {"maxmemory", NUMBER(memory_settings.limit), AS_GAUGE("memory_max_bytes")},
        {NULL, NUMBER(memory_settings.limit), AS_GAUGE("config_maxmemory")},
        {"maxmemory_human", HUMAN(memory_settings.limit)},
        {"maxmemory_policy", STRING(memory_policy_name())},
        {"allocator_frag_ratio", REAL(ratio(active, allocated), 2), AS_GAUGE(SAME_NAME)},
        {"allocator_frag_bytes", NUMBER(active - allocated), AS_GAUGE(SAME_NAME)},
        {"allocator_rss_ratio", REAL(ratio(held, active), 2), AS_GAUGE(SAME_NAME)},
        {"allocator_rss_bytes", NUMBER(held - active), AS_GAUGE(SAME_NAME)},
        {"rss_overhead_ratio", REAL(ratio(resident, held), 2)},
        {"rss_overhead_bytes", NUMBER(resident - held)},
        {"mem_fragmentation_ratio", REAL(ratio(resident, census->used), 2), AS_GAUGE(SAME_NAME)},
        {"mem_fragmentation_bytes", NUMBER(resident - census->used), AS_GAUGE(SAME_NAME)},
        {"mem_not_counted_for_evict", NUMBER(evict_uncounted_bytes()),
         AS_GAUGE("mem_not_counted_for_eviction_bytes")},
        {"mem_replication_backlog", GAUGED(GAUGE_BACKLOG_BYTES)},
        {"mem_total_replication_buffers", NUMBER(census->journal)},
        {"mem_replicas_repl_buffer", NUMBER(0)}, /* of dual-channel syncs */
        {"mem_clients_slaves", NUMBER(census->replica_clients), AS_GAUGE(SAME_NAME)},
        {"mem_clients_normal", NUMBER(census->normal_clients), AS_GAUGE(SAME_NAME)},
        {"mem_cluster_links", NUMBER(bus_totals().bytes)},
        {"mem_cluster_slot_import", NUMBER(moves_buffered_bytes(MOVE_IMPORT))},
        {"mem_cluster_slot_export", NUMBER(moves_buffered_bytes(MOVE_EXPORT))},
        {"mem_aof_buffer", GAUGED(GAUGE_AOF_BUFFER_BYTES)},
        {"mem_allocator", STRING(mem_allocator_name())},
        {"active_defrag_running", NUMBER(gauge_value(GAUGE_DEFRAG_SINCE_MS) != 0),
         AS_GAUGE(SAME_NAME)},
        {"lazyfree_pending_objects", GAUGED(GAUGE_LAZY_FREE_PENDING), AS_GAUGE(SAME_NAME)},
        {"lazyfreed_objects", COUNTED(COUNT_LAZY_FREED)},
    };
    REPORT(report, figures);
}

void report_memory(Report *report) {
    Survey *survey = &report->survey;
    MemoryCensus census = memory_census_given(survey_clients(survey), survey_databases(survey));
    report_use(report, &census);
    report_scripts(report, &census);
    report_overheads(report, &census);
}

void report_keyspace(Report *report) {
    static const DatabaseTotals empty;
    const DatabaseCensus *next = survey_databases(&report->survey);
    for (int db = 0; db < database_count(); db++) {
        const DatabaseTotals *totals = next->db == db ? &next++->totals : &empty;
        char text[2 + INTEGER_TEXT_SIZE] = "db";
        Slice name = {text, (size_t)(format_int64(text + 2, db) - text)};
        const Figure figures[] = {
            {NULL, SLICE(name), AS_LABEL("db")},
            {"keys", NUMBER(totals->keys), AS_GAUGE("db_keys")},
            {"expires", NUMBER(totals->with_deadline), AS_GAUGE("db_keys_expiring")},
            {"avg_ttl", NUMBER(totals->average_ttl), AS_GAUGE("db_avg_ttl_seconds", MS_PER_SECOND)},
            {"keys_with_volatile_items", NUMBER(totals->with_timers)},
        };
        REPORT_MEMBER(report, totals->keys ? "" : NULL, name, figures);
    }
}
