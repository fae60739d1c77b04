#include "keyspace/database.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/pages.h"
#include "base/random.h"
#include "config/cluster.h"
#include "config/data.h"

Database **databases;

static uint64_t *used_bits;
static _Atomic int used_count;
static uint64_t hidden_bits[MOST_PARTITIONS / 64];

/* A database costs no memory until it has keys. */
void databases_init(void) {
    size_t count = (size_t)database_count();
    char *all = pages_map_sparse(count * database_bytes());
    databases = mem_alloc(count * sizeof(void *));
    used_bits = mem_alloc_zeroed((count + 63) / 64 * sizeof *used_bits);
    for (size_t db = 0; db < count; db++) databases[db] = (Database *)(all + db * database_bytes());
}

int database_count(void) {
    return (int)(cluster_settings.enabled ? cluster_settings.databases : data_settings.databases);
}

/* Bitmaps that threads share. */

static unsigned next_bit(const uint64_t *words, unsigned bit, unsigned end) {
    for (; bit < end; bit = (bit / 64 + 1) * 64) {
        uint64_t rest = PEEK(words[bit / 64]) >> (bit % 64);
        if (rest) return bit + (unsigned)__builtin_ctzll(rest);
    }
    return end;
}

/* Returns whether that changed it. */
static bool put_bit(uint64_t *words, unsigned bit, bool value) {
    uint64_t *word = &words[bit / 64], mask = (uint64_t)1 << (bit % 64);
    if (!(PEEK(*word) & mask) == !value) return false;
    return value ? !(__atomic_fetch_or(word, mask, __ATOMIC_SEQ_CST) & mask)
                 : __atomic_fetch_and(word, ~mask, __ATOMIC_SEQ_CST) & mask;
}

int databases_used(void) {
    return used_count;
}

bool database_is_used(int db) {
    return PEEK(used_bits[db / 64]) >> (db % 64) & 1;
}

int database_next_used(int db) {
    return (int)next_bit(used_bits, (unsigned)db, (unsigned)database_count());
}

int database_next_used_around(int db) {
    db = database_next_used(db);
    return db < database_count() ? db : database_next_used(0);
}

void database_relist(int db) {
    bool used = PEEK(databases[db]->used);
    if (put_bit(used_bits, (unsigned)db, used)) used_count += used ? 1 : -1;
}

unsigned database_next_shard(const Database *database, unsigned partition) {
    return next_bit(database->summary.occupied, partition, partition_count);
}

static bool is_hidden(unsigned partition) {
    return hidden_bits[partition / 64] >> (partition % 64) & 1;
}

unsigned database_next_visible_shard(const Database *database, unsigned partition) {
    partition = database_next_shard(database, partition);
    while (partition < partition_count && UNLIKELY(is_hidden(partition))) {
        partition = database_next_shard(database, partition + 1);
    }
    return partition;
}

void databases_hide(unsigned partition, bool hidden) {
    put_bit(hidden_bits, partition, hidden);
    for (int db = database_next_used(0); db < database_count(); db = database_next_used(db + 1)) {
        database_outdate_totals(databases[db], partition);
        if (!hidden) database_note_untidy(databases[db]); /* so the sweep learns of its deadlines */
    }
}

void database_occupy(int db, unsigned partition) {
    if (!put_bit(databases[db]->summary.occupied, partition, true)) return;
    POKE(databases[db]->used, true);
    database_relist(db);
}

void database_vacate(Database *database, unsigned partition) {
    POKE(database->shards[partition].earliest, 0);
    POKE(database_sweep_cursors(database)[partition], 0);
    database_outdate_totals(database, partition);
    put_bit(database->summary.occupied, partition, false);
}

/* The sweep clears the summary and then reads the shards. With a fence on each side, either it sees
 * the shard's need or the caller sees the cleared summary. */

void database_expect(Database *database, int64_t time) {
    DatabaseSummary *summary = &database->summary;
    if (!time) return;
    atomic_thread_fence(memory_order_seq_cst);
    if (!summary->timed) summary->timed = true;
    int64_t earliest = summary->earliest;
    while (!earliest || time < earliest) {
        if (atomic_compare_exchange_weak(&summary->earliest, &earliest, time)) return;
    }
}

void database_note_untidy(Database *database) {
    atomic_thread_fence(memory_order_seq_cst);
    if (!database->summary.untidy) database->summary.untidy = true;
}

/* Reading a whole database. */

typedef struct CountingVisit {
    TableVisit visit;
    void *context;
    size_t count;
} CountingVisit;

static void visit_and_count(void *object, void *context) {
    CountingVisit *counting = context;
    counting->count++;
    counting->visit(object, counting->context);
}

/* A cursor is the table's cursor times partition_count, plus the partition. Empty partitions cost
 * too little to count, so a small keyspace is scanned in few calls. */
uint64_t database_scan(const Scope *scope, uint64_t cursor, unsigned end, size_t wanted,
                       TableVisit visit, void *context) {
    const Database *database = databases[scope->db];
    CountingVisit counting = {visit, context, 0};
    uint32_t position = (uint32_t)(cursor / partition_count);
    for (unsigned partition = cursor % partition_count; partition < end; partition++) {
        const Table *table = &database->shards[partition].table;
        if (!database_has_shard(database, partition) || is_hidden(partition)) {
            position = 0;
            continue;
        }
        /* It is locked even if empty: a transaction may be between deleting and setting a key. */
        if (!scope_lock(scope, partition | TO_READ)) return 0;
        if (table->count && counting.count >= wanted) {
            scope_unlock(scope);
            return partition;
        }
        do {
            position = table_scan(table, position, visit_and_count, &counting);
        } while (position && counting.count < wanted);
        scope_unlock(scope);
        if (position) return (uint64_t)position * partition_count + partition;
    }
    return 0;
}

/* Counting. */

/* A shard that is being written has its counts read on the fly, and no part in the average. */
static void count_shard(Subtotals *sum, const Shard *shard, bool steady) {
    sum->keys += PEEK(shard->table.count);
    sum->with_deadline += PEEK(shard->with_deadline);
    sum->with_timers += PEEK(shard->with_timers);
    sum->table_bytes += table_bytes(&shard->table);
    sum->resizing_tables += PEEK(shard->table.retiring) != NULL;
    if (!steady) return;
    sum->deadlines_summed += shard->with_deadline;
    sum->deadline_sum += (double)shard->deadline_sum;
}

/* The mark is set before the shards are read, so a writer that comes later clears it. Behind the
 * exclusive gate `scope` may be NULL. */
static void count_group(const Scope *scope, Database *database, unsigned group, Subtotals *sum) {
    unsigned first = group * SHARDS_IN_GROUP;
    Claim claims[SHARDS_IN_GROUP];
    bool steady[SHARDS_IN_GROUP];
    for (unsigned i = 0; i < SHARDS_IN_GROUP; i++) {
        claims[i] = (Claim)((first + i) | TO_READ);
        steady[i] = true;
    }
    POKE(database->summary.counted[group], true);
    if (scope && !scope->exclusive) partitions_read_if_free(claims, SHARDS_IN_GROUP, steady);
    *sum = (Subtotals){0};
    for (unsigned i = 0; i < SHARDS_IN_GROUP; i++) {
        if (!steady[i]) database_outdate_totals(database, first + i);
        if (!database_has_shard(database, first + i) || is_hidden(first + i)) continue;
        count_shard(sum, &database->shards[first + i], steady[i]);
    }
    if (scope) scope_unlock(scope);
}

static unsigned group_count(void) {
    return partition_count / SHARDS_IN_GROUP;
}

static const Subtotals *subtotals_of(const Scope *scope, Database *database, unsigned group) {
    _Static_assert(SHARDS_IN_GROUP == 64, "a group is one word of the bitmap");
    static const Subtotals none;
    if (!PEEK(database->summary.occupied[group])) return &none;
    Subtotals *kept = (Subtotals *)(database_sweep_cursors(database) + partition_count) + group;
    if (!PEEK(database->summary.counted[group])) count_group(scope, database, group, kept);
    return kept;
}

static void add_subtotals(Subtotals *sum, const Subtotals *part) {
    sum->keys += part->keys;
    sum->with_deadline += part->with_deadline;
    sum->with_timers += part->with_timers;
    sum->table_bytes += part->table_bytes;
    sum->resizing_tables += part->resizing_tables;
    sum->deadlines_summed += part->deadlines_summed;
    sum->deadline_sum += part->deadline_sum;
}

static DatabaseTotals totals_of(const Subtotals *sum) {
    DatabaseTotals totals = {sum->keys, sum->with_deadline, sum->with_timers, sum->table_bytes,
                             sum->resizing_tables};
    if (sum->deadlines_summed) {
        int64_t average = (int64_t)(sum->deadline_sum / (double)sum->deadlines_summed);
        totals.average_ttl = MAX(average - clock_now(), 0);
    }
    return totals;
}

DatabaseTotals database_survey(const Scope *scope, int db) {
    Subtotals sum = {0};
    for (unsigned group = 0; group < group_count(); group++)
        add_subtotals(&sum, subtotals_of(scope, databases[db], group));
    return totals_of(&sum);
}

DatabaseTotals database_totals(int db) {
    Subtotals sum = {0};
    if (!database_is_used(db)) return totals_of(&sum);
    FOR_EACH_SHARD (partition, databases[db]) {
        count_shard(&sum, &databases[db]->shards[partition], true);
    }
    return totals_of(&sum);
}

size_t database_size(int db) {
    size_t keys = 0;
    if (!database_is_used(db)) return 0;
    for (unsigned group = 0; group < group_count(); group++)
        keys += subtotals_of(NULL, databases[db], group)->keys;
    return keys;
}

/* By way of the groups, since RANDOMKEY picks again for each expired key that it meets. */
Object *database_random(int db) {
    Database *database = databases[db];
    size_t size = database_size(db);
    if (!size) return NULL;
    size_t rank = random_below(size), keys;
    unsigned group = 0;
    for (; rank >= (keys = subtotals_of(NULL, database, group)->keys); group++) rank -= keys;
    for (unsigned partition = group * SHARDS_IN_GROUP;; partition++) {
        const Table *table = &database->shards[partition].table;
        if (is_hidden(partition)) continue;
        if (rank < table->count) return table_random(table);
        rank -= table->count;
    }
}

bool databases_have_keys(void) {
    for (int db = database_next_used(0); db < database_count(); db = database_next_used(db + 1)) {
        if (database_size(db)) return true;
    }
    return false;
}
