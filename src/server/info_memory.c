/* INFO's Memory section. */
#include <unistd.h>

#include "base/counters.h"
#include "keyspace/evict.h"
#include "report/census.h"
#include "server/info.h"

static void write_human(Buffer *out, const char *name, size_t bytes) {
    if (bytes < KIB) {
        buffer_printf(out, "%s_human:%zuB\r\n", name, bytes);
        return;
    }
    unsigned steps = (unsigned)(63 - __builtin_clzll(bytes)) / 10;
    double scaled = (double)bytes / (double)((size_t)1 << (10 * steps));
    buffer_printf(out, "%s_human:%.2f%c\r\n", name, scaled, "BKMGTPE"[steps]);
}

static void write_bytes(Buffer *out, const char *name, size_t bytes) {
    info_number(out, name, (int64_t)bytes);
}

static void write_both(Buffer *out, const char *name, size_t bytes) {
    write_bytes(out, name, bytes);
    write_human(out, name, bytes);
}

static double ratio(size_t part, size_t whole) {
    return (double)part / (double)MAX(whole, 1);
}

static void write_excess(Buffer *out, const char *name, size_t larger, size_t smaller) {
    buffer_printf(out, "%s_ratio:%.2f\r\n%s_bytes:%zd\r\n", name, ratio(larger, smaller), name,
                  (ssize_t)(larger - smaller));
}

static size_t gauge(Gauge which) {
    return (size_t)gauge_value(which);
}

static void write_scripts(Buffer *out, const MemoryCensus *census) {
    write_bytes(out, "used_memory_lua", gauge(GAUGE_EVAL_VM_BYTES));
    write_bytes(out, "used_memory_vm_eval", gauge(GAUGE_EVAL_VM_BYTES));
    write_human(out, "used_memory_lua", gauge(GAUGE_EVAL_VM_BYTES));
    write_bytes(out, "used_memory_scripts_eval", census->scripts);
    info_number(out, "number_of_cached_scripts", gauge_value(GAUGE_CACHED_SCRIPTS));
    info_number(out, "number_of_functions", gauge_value(GAUGE_FUNCTIONS));
    info_number(out, "number_of_libraries", gauge_value(GAUGE_LIBRARIES));
    write_bytes(out, "used_memory_vm_functions", gauge(GAUGE_FUNCTION_VM_BYTES));
    write_both(out, "used_memory_vm_total",
               gauge(GAUGE_EVAL_VM_BYTES) + gauge(GAUGE_FUNCTION_VM_BYTES));
    write_bytes(out, "used_memory_functions", census->functions);
    write_both(out, "used_memory_scripts", census->scripts + census->functions);
}

void info_write_memory(Buffer *out) {
    MemoryCensus census = memory_census();
    AllocatorUse allocator = census.allocator;
    size_t dataset = census.used - census.overhead;
    write_both(out, "used_memory", census.used);
    write_both(out, "used_memory_rss", census.resident);
    write_both(out, "used_memory_peak", census.peak);
    buffer_printf(out, "used_memory_peak_perc:%.2f%%\r\n", 100 * ratio(census.used, census.peak));
    write_bytes(out, "used_memory_overhead", census.overhead);
    write_bytes(out, "used_memory_startup", census.at_start);
    write_bytes(out, "used_memory_dataset", dataset);
    buffer_printf(out, "used_memory_dataset_perc:%.2f%%\r\n",
                  100 * ratio(dataset, census.used - census.at_start));
    write_bytes(out, "allocator_allocated", allocator.allocated);
    write_bytes(out, "allocator_active", allocator.active);
    write_bytes(out, "allocator_resident", allocator.resident);
    write_bytes(out, "allocator_muzzy", 0);
    write_both(out, "total_system_memory",
               (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE));
    write_scripts(out, &census);
    write_both(out, "maxmemory", (size_t)memory_settings.limit);
    info_text(out, "maxmemory_policy", memory_policy_name());
    write_excess(out, "allocator_frag", allocator.active, allocator.allocated);
    write_excess(out, "allocator_rss", allocator.resident, allocator.active);
    write_excess(out, "rss_overhead", census.resident, allocator.resident);
    write_excess(out, "mem_fragmentation", census.resident, census.used);
    write_bytes(out, "mem_not_counted_for_evict", evict_uncounted_bytes());
    write_bytes(out, "mem_replication_backlog", gauge(GAUGE_BACKLOG_BYTES));
    write_bytes(out, "mem_total_replication_buffers", census.journal);
    write_bytes(out, "mem_clients_slaves", census.replica_clients);
    write_bytes(out, "mem_clients_normal", census.normal_clients);
    write_bytes(out, "mem_cluster_links", 0);
    write_bytes(out, "mem_aof_buffer", gauge(GAUGE_AOF_BUFFER_BYTES));
    info_text(out, "mem_allocator", mem_allocator_name());
    info_number(out, "active_defrag_running", gauge_value(GAUGE_DEFRAG_SINCE_MS) != 0);
    info_number(out, "lazyfree_pending_objects", gauge_value(GAUGE_LAZY_FREE_PENDING));
    info_number(out, "lazyfreed_objects", (int64_t)counter_total(COUNT_LAZY_FREED));
}
