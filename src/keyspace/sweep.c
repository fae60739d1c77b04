#include "keyspace/sweep.h"

#include "keyspace/field_expiry.h"

enum {
    STEPS_PER_LOCK = 16,
    LONGEST_NS = 1000 * NS_PER_US,
    ROUTINE_NS = 100 * NS_PER_US, /* for each point of effort, while little is found */
    WORTHWHILE_ONE_IN = 10,
};

typedef struct Pass {
    Sweeper *sweeper;
    Scope *scope;
    Shard *shard;
    size_t read, found;
    bool unfinished; /* the last step left expired fields in a large hash */
} Pass;

bool sweep_enabled = true;

static int64_t next_expiry(const Object *object) {
    int64_t deadline = object_deadline(object);
    int64_t timer = object->has_timers ? object_next_timer(object) : NO_DEADLINE;
    if (deadline == NO_DEADLINE) return timer == NO_DEADLINE ? INT64_MAX : timer;
    return timer == NO_DEADLINE ? deadline : MIN(deadline, timer);
}

static void examine(void *object, void *context) {
    Pass *pass = context;
    int64_t expiry = next_expiry(object);
    pass->read++;
    if (expiry < pass->scope->now) {
        slice_list_append(&pass->sweeper->due, object_key(object));
    } else if (!pass->shard->earliest || expiry < pass->shard->earliest) {
        POKE(pass->shard->earliest, expiry);
    }
}

static void reclaim(Pass *pass, Slice name) {
    Key key;
    key_open(&key, pass->scope, pass->sweeper->db, name, KEY_WRITABLE);
    if (key.object) hash_reclaim_fields(&key);
    if (key.object) key_track_timers(&key);
    if (key.object && hash_may_hide_fields(&key)) pass->unfinished = true;
    if (key.object && key.object->has_deadline) key_set_deadline(&key, object_deadline(key.object));
    keyspace_hooks.finish(pass->scope);
    pass->found++;
}

/* A pass over a shard starts by forgetting its earliest deadline, and learns it anew. */
static void sweep_some(Pass *pass, uint32_t *cursor) {
    SliceList *due = &pass->sweeper->due;
    uint32_t start = *cursor;
    if (!start) POKE(pass->shard->earliest, 0);
    due->count = 0;
    for (unsigned step = 0; step < STEPS_PER_LOCK; step++) {
        *cursor = table_scan_marked(&pass->shard->table, *cursor, examine, pass);
        if (!*cursor) break;
    }
    /* The names lie in their objects, and a waiter that one key wakes may expire another. */
    Slice *names = due->count ? mem_copy_slices(due->items, due->count) : NULL;
    for (size_t i = 0; i < due->count; i++) reclaim(pass, names[i]);
    mem_free(names);
    if (pass->unfinished) *cursor = start;
}

/* Does a little of the shard's work. Returns false if it has none. */
static bool tend_shard(Pass *pass) {
    unsigned partition = pass->sweeper->partition;
    Database *database = databases[pass->sweeper->db];
    Shard *shard = pass->shard = &database->shards[partition];
    uint32_t *cursor = &database->sweep_cursors[partition];
    pass->unfinished = false;
    int64_t earliest = PEEK(shard->earliest);
    bool due = *cursor || (earliest && earliest < pass->scope->now);
    due = due && sweep_enabled && expiry_may_delete();
    if (!due && !PEEK(shard->table.retiring)) return false;
    scope_lock(pass->scope, partition);
    scope_set_time(pass->scope, clock_now());
    table_step(&shard->table, object_table_key);
    if (due) sweep_some(pass, cursor);
    scope_unlock(pass->scope, partition);
    return true;
}

static bool is_worthwhile(const Pass *pass) {
    return pass->unfinished || pass->found * WORTHWHILE_ONE_IN > pass->read;
}

/* Goes on through the current database. Returns false if time ran out first. */
static bool tend_database(Pass *pass, int64_t started) {
    Sweeper *sweeper = pass->sweeper;
    Database *database = databases[sweeper->db];
    sweeper->partition = MAX(sweeper->partition, sweeper->first);
    while (PEEK(database->used) && sweeper->partition < PARTITIONS) {
        bool worked = tend_shard(pass);
        int64_t allowed =
            is_worthwhile(pass) ? LONGEST_NS : ROUTINE_NS * data_settings.expire_effort;
        bool late = worked && clock_monotonic_ns() - started > allowed;
        /* A large hash gets the rest of this turn, and then lets the other shards have theirs. */
        bool stays =
            pass->unfinished ? !late : worked && database->sweep_cursors[sweeper->partition];
        if (!stays) sweeper->partition += sweeper->stride;
        if (late) return false;
    }
    sweeper->partition = 0;
    return true;
}

bool sweep(Sweeper *sweeper, Scope *scope) {
    int64_t started = clock_monotonic_ns();
    Pass pass = {.sweeper = sweeper, .scope = scope};
    bool in_time = true;
    /* The database in which it resumes is visited twice, so that a round misses nothing. */
    for (int visits = 0; in_time && visits <= database_count(); visits++) {
        in_time = tend_database(&pass, started);
        if (in_time) sweeper->db = (sweeper->db + 1) % database_count();
    }
    double share = pass.read ? (double)pass.found / (double)pass.read : 0;
    sweeper->stale_share += (share - sweeper->stale_share) / 16;
    counter_add(COUNT_EXPIRE_NS, (uint64_t)(clock_monotonic_ns() - started));
    counter_add(COUNT_EXPIRE_TIME_CAPS, !in_time);
    return !in_time && is_worthwhile(&pass);
}
