/* MEMORY: what a key takes, and where the server's memory goes. */
#include "base/slab.h"
#include "cluster/bus.h"
#include "cluster/moves.h"
#include "commands/common/arguments.h"
#include "commands/common/fields.h"
#include "report/census.h"

enum { LEAST_NOTEWORTHY = 32 * 1024 * 1024 };

/* MEMORY USAGE key [SAMPLES count] */
static void usage(Call *call) {
    int64_t samples = OBJECT_USUAL_SAMPLES;
    for (size_t i = 3; i < call->argc; i += 2) {
        bool known = slice_is(call->argv[i], "samples") && i + 1 < call->argc;
        if (known && !arg_integer(call, call->argv[i + 1], &samples)) return;
        if (!known || samples < 0) {
            reply_error(call->reply, ERROR_SYNTAX);
            return;
        }
    }
    Key key;
    call_open_any(call, &key, call->argv[2], KEY_QUIET);
    if (!key.object) {
        reply_null(call->reply);
        return;
    }
    size_t bytes = object_bytes(key.object, (size_t)samples) + OBJECT_SLOT_BYTES;
    reply_integer(call->reply, (int64_t)bytes);
}

static void add_integer(Fields *figures, const char *name, size_t value) {
    fields_add_integer(figures, name, (int64_t)value);
}

static void add_ratio(Fields *figures, const char *name, size_t part, size_t whole) {
    reply_double(fields_add(figures, name), (double)part / (double)MAX(whole, 1));
}

static void add_excess(Fields *figures, const char *ratio_name, const char *bytes_name,
                       size_t larger, size_t smaller) {
    add_ratio(figures, ratio_name, larger, smaller);
    add_integer(figures, bytes_name, larger - smaller);
}

/* Returns how many tables are being resized. Deadlines have no table of their own. */
static size_t add_databases(Fields *figures) {
    size_t resizing = 0;
    for (int db = 0; db < database_count(); db++) {
        DatabaseTotals totals = database_totals(db);
        if (!totals.keys) continue;
        resizing += totals.resizing_tables;
        reply_textf(figures->reply, "db.%d", db);
        Fields tables = fields_begin(figures->reply);
        add_integer(&tables, "overhead.hashtable.main", totals.table_bytes);
        add_integer(&tables, "overhead.hashtable.expires", 0);
        fields_end(&tables);
        figures->count++;
    }
    return resizing;
}

static size_t retiring_bytes(void) {
    size_t buckets = 0;
    for (int db = 0; db < database_count(); db++) {
        for (size_t i = 0; databases[db]->used && i < partition_count; i++) {
            const Table *table = &databases[db]->shards[i].table;
            if (table->retiring) buckets += (size_t)table->retiring_mask + 1;
        }
    }
    return buckets * sizeof(Bucket);
}

static void add_allocator(Fields *figures, const MemoryCensus *census) {
    AllocatorUse use = census->allocator;
    add_integer(figures, "allocator.allocated", use.allocated);
    add_integer(figures, "allocator.active", use.active);
    add_integer(figures, "allocator.resident", use.resident);
    add_integer(figures, "allocator.muzzy", 0);
    add_excess(figures, "allocator-fragmentation.ratio", "allocator-fragmentation.bytes",
               use.active, use.allocated);
    add_excess(figures, "allocator-rss.ratio", "allocator-rss.bytes", use.resident, use.active);
    add_excess(figures, "rss-overhead.ratio", "rss-overhead.bytes", census->resident, use.resident);
    add_excess(figures, "fragmentation", "fragmentation.bytes", census->resident, census->used);
}

static void stats(Call *call) {
    MemoryCensus census = memory_census();
    size_t backlog = MIN((size_t)gauge_value(GAUGE_BACKLOG_BYTES), census.journal);
    size_t dataset = census.used - census.overhead;
    Fields figures = fields_begin(call->reply);
    add_integer(&figures, "peak.allocated", census.peak);
    add_integer(&figures, "total.allocated", census.used);
    add_integer(&figures, "startup.allocated", census.at_start);
    add_integer(&figures, "replication.backlog", backlog);
    add_integer(&figures, "replicas.repl.buffer", census.journal - backlog);
    add_integer(&figures, "clients.slaves", census.replica_clients);
    add_integer(&figures, "clients.normal", census.normal_clients);
    add_integer(&figures, "cluster.links", bus_totals().bytes);
    add_integer(&figures, "cluster.slot_import", moves_buffered_bytes(MOVE_IMPORT));
    add_integer(&figures, "cluster.slot_export", moves_buffered_bytes(MOVE_EXPORT));
    add_integer(&figures, "aof.buffer", (size_t)gauge_value(GAUGE_AOF_BUFFER_BYTES));
    add_integer(&figures, "lua.caches", census.scripts);
    add_integer(&figures, "functions.caches", census.functions);
    size_t resizing = add_databases(&figures);
    add_integer(&figures, "overhead.db.hashtable.lut", census.tables);
    add_integer(&figures, "overhead.db.hashtable.rehashing", retiring_bytes());
    add_integer(&figures, "overhead.total", census.overhead);
    add_integer(&figures, "db.dict.rehashing.count", resizing);
    add_integer(&figures, "keys.count", census.keys);
    add_integer(&figures, "keys.bytes-per-key", census.keys ? dataset / census.keys : 0);
    add_integer(&figures, "dataset.bytes", dataset);
    add_ratio(&figures, "dataset.percentage", 100 * dataset,
              census.used - MIN(census.at_start, census.used));
    add_ratio(&figures, "peak.percentage", 100 * census.used, census.peak);
    add_allocator(&figures, &census);
    fields_end(&figures);
}

/* Remarks on an amount that is large both in itself and beside the memory in use. */
static void remark(Buffer *text, const MemoryCensus *census, size_t bytes, const char *finding) {
    if (bytes < LEAST_NOTEWORTHY || bytes < census->used / 4) return;
    buffer_printf(text, "%zu MiB %s\n", bytes / MIB, finding);
}

static void doctor(Call *call) {
    MemoryCensus census = memory_census();
    AllocatorUse use = census.allocator;
    Buffer text = {0};
    remark(&text, &census, use.active - MIN(use.allocated, use.active),
           "are gaps in partly used pages. With activedefrag on, they are compacted.");
    remark(&text, &census, census.resident - MIN(use.active, census.resident),
           "are resident but hold no data. MEMORY PURGE returns what it can of them.");
    remark(&text, &census, census.normal_clients,
           "are in clients' buffers. CLIENT LIST shows whose; maxmemory-clients bounds them.");
    remark(&text, &census, census.journal,
           "of writes are kept for the backlog, replicas or the append-only file.");
    remark(&text, &census, census.scripts, "are cached scripts. SCRIPT FLUSH drops them.");
    if (!text.length) buffer_append(&text, S("Nothing stands out.\n"));
    buffer_printf(&text, "In use: %zu MiB, at most %zu MiB so far. Resident: %zu MiB.\n",
                  census.used / MIB, census.peak / MIB, census.resident / MIB);
    reply_verbatim(call->reply, buffer_slice(&text));
    buffer_free(&text);
}

static void malloc_stats(Call *call) {
    AllocatorUse use = mem_allocator_use();
    Buffer text = {0};
    buffer_printf(&text, "Allocator: %s\nAllocated: %zu\nActive: %zu\nResident: %zu\n",
                  mem_allocator_name(), use.allocated, use.active, use.resident);
    buffer_printf(&text, "\n%10s %10s %12s %12s\n", "block size", "pages", "blocks", "free blocks");
    for (unsigned size_class = 0; size_class < SLAB_CLASS_LIMIT; size_class++) {
        SlabUse slabs = slab_use(size_class);
        if (!slabs.pages) continue;
        buffer_printf(&text, "%10u %10zu %12zu %12zu\n", slab_index.class_size[size_class],
                      slabs.pages, slabs.blocks, slabs.free_blocks);
    }
    reply_verbatim(call->reply, buffer_slice(&text));
    buffer_free(&text);
}

static void purge(Call *call) {
    mem_publish();
    mem_purge(true);
    reply_ok(call->reply);
}

/* clang-format off */
#define PER_SHARD TIP_VARIES " " TIP_ROUTE("all_shards", "special")

static Command rows[] = {
    CONTAINER_ROW("memory", "4.0.0", "Shows where memory goes."),
    {.name = "memory|usage", .run = usage, .arity = -3, .since = "4.0.0",
     .syntax = "key [SAMPLES count]",
     .flags = CMD_READONLY, .keys = {KEY_AT(2, IS_INSPECTED)},
     .summary = "Gives the bytes that a key takes, judging a collection by a few elements, or "
                "by all for 0."},
    {.name = "memory|stats", .run = stats, .arity = 2, .since = "4.0.0",
     .flags = CMD_EXCLUSIVE,
     .summary = "Breaks down the server's memory.", .tips = PER_SHARD},
    {.name = "memory|doctor", .run = doctor, .arity = 2, .since = "4.0.0",
     .flags = CMD_EXCLUSIVE,
     .summary = "Points out memory that holds no data, in words.", .tips = PER_SHARD},
    {.name = "memory|malloc-stats", .run = malloc_stats, .arity = 2, .since = "4.0.0",
     .flags = CMD_LOADING,
     .summary = "Shows how full the pages of each block size are.", .tips = PER_SHARD},
    {.name = "memory|purge", .run = purge, .arity = 2, .since = "4.0.0",
     .flags = CMD_LOADING,
     .summary = "Returns free pages to the system at once.",
     .tips = TIP_ROUTE("all_shards", "all_succeeded")},
    HELP_ROW("memory", 0, "4.0.0"),
};
/* clang-format on */
COMMAND_FAMILY("server", rows);
