#include "keyspace/sweep.h"

#include "config/general.h"
#include "keyspace/field_expiry.h"

enum {
    STEPS_PER_LOCK = 16,
    SLICE_NS = 750 * NS_PER_US,
    TURN_NS = 250 * NS_PER_US,    /* for one database, while much is found */
    ROUTINE_NS = 100 * NS_PER_US, /* for each point of effort, shared by those where little is */
    WORTHWHILE_ONE_IN = 10,
    URGENT_ONE_IN = 2,
};

/* One call of sweep(). */
typedef struct Pass {
    Scope *scope;
    bool expiring; /* otherwise it only tidies */
    int64_t clock_ns, until_ns;
    size_t read, found;
    SweepBacklog backlog;
    SliceList due;
} Pass;

/* One database's part of it. */
typedef struct Turn {
    Pass *pass;
    int db;
    Database *database;
    Shard *shard;
    int64_t started_ns, routine_ns;
    size_t read, found, resize_steps;
    bool unfinished; /* the last step left something that has expired, as in a large hash */
} Turn;

static bool finds_one_in(const Turn *turn, size_t keys) {
    return turn->unfinished || turn->found * keys > turn->read;
}

static bool is_worthwhile(const Turn *turn) {
    return finds_one_in(turn, WORTHWHILE_ONE_IN) || turn->resize_steps > turn->read;
}

static bool is_over(const Turn *turn) {
    int64_t allowed = is_worthwhile(turn) ? MAX(TURN_NS, turn->routine_ns) : turn->routine_ns;
    return turn->pass->clock_ns > MIN(turn->started_ns + allowed, turn->pass->until_ns);
}

/* Within a shard, under its lock. */

static int64_t next_expiry(const Object *object) {
    int64_t deadline = object_deadline(object);
    int64_t timer = object->has_timers ? object_next_timer(object) : NO_DEADLINE;
    if (deadline == NO_DEADLINE) return timer == NO_DEADLINE ? INT64_MAX : timer;
    return timer == NO_DEADLINE ? deadline : MIN(deadline, timer);
}

static void examine(void *object, void *context) {
    Turn *turn = context;
    int64_t expiry = next_expiry(object);
    turn->read++;
    if (expiry < turn->pass->scope->now) {
        slice_list_append(&turn->pass->due, object_key(object));
    } else if (!turn->shard->earliest || expiry < turn->shard->earliest) {
        POKE(turn->shard->earliest, expiry);
    }
}

static void reclaim(Turn *turn, Slice name) {
    Key key;
    key_open(&key, turn->pass->scope, turn->db, name, KEY_WRITABLE);
    if (key_is_deferred(&key)) {
        POKE(turn->shard->earliest, LONG_AGO);
        return;
    }
    if (key.object) hash_reclaim_fields(&key);
    if (key.object) key_track_timers(&key);
    if (key.object && hash_may_hide_fields(&key)) turn->unfinished = true;
    if (key.object && key.object->has_deadline) key_set_deadline(&key, object_deadline(key.object));
    keyspace_hooks.finish(turn->pass->scope);
    turn->found++;
}

/* The names lie in their objects, and a waiter that one key wakes may expire another. */
static void reclaim_due(Turn *turn) {
    enum { KEYS_PER_LOOK = 8 }; /* at the clock, unless they prove large */
    const SliceList *due = &turn->pass->due;
    Slice *names = mem_copy_slices(due->items, due->count);
    for (size_t i = 1; i <= due->count; i++) {
        reclaim(turn, names[i - 1]);
        bool looks = i < due->count && (turn->unfinished || i % KEYS_PER_LOOK == 0);
        if (looks && clock_monotonic_ns() > turn->pass->until_ns) {
            turn->unfinished = true;
            POKE(turn->shard->earliest, LONG_AGO);
            break;
        }
    }
    mem_free(names);
}

/* A pass over a shard starts by forgetting its earliest deadline, and learns it anew. */
static void sweep_some(Turn *turn, unsigned partition) {
    uint32_t cursor = database_sweep_cursors(turn->database)[partition];
    if (!cursor) POKE(turn->shard->earliest, 0);
    turn->pass->due.count = 0;
    for (unsigned step = 0; step < STEPS_PER_LOCK; step++) {
        cursor = table_scan_marked(&turn->shard->table, cursor, examine, turn);
        if (!cursor) break;
    }
    if (turn->pass->due.count) reclaim_due(turn);
    if (!turn->unfinished) POKE(database_sweep_cursors(turn->database)[partition], cursor);
}

/* Choosing shards. Without their locks these are hints, which database_expect() makes good. */

static int64_t due_at(const Database *database, unsigned partition) {
    return PEEK(database_sweep_cursors(database)[partition])
               ? LONG_AGO
               : PEEK(database->shards[partition].earliest);
}

static bool has_come(const Pass *pass, int64_t time) {
    return pass->expiring && time && time < pass->scope->now;
}

static bool is_untidy(const Shard *shard) {
    return PEEK(shard->table.retiring) || !PEEK(shard->table.buckets);
}

/* Works on a shard until it is done or the turn is over, and tells the database what is left. */
static void tend_shard(Turn *turn, unsigned partition) {
    Pass *pass = turn->pass;
    Database *database = turn->database;
    Shard *shard = turn->shard = &database->shards[partition];
    for (bool stays = true; stays;) {
        if (!scope_lock_or_skip(pass->scope, partition)) {
            if (is_untidy(shard)) database_note_untidy(database);
            database_expect(database, due_at(database, partition));
            return;
        }
        scope_catch_up(pass->scope);
        turn->unfinished = false;
        turn->resize_steps += shard->table.retiring != NULL;
        if (shard->table.retiring) database_outdate_totals(database, partition);
        table_step(&shard->table, object_table_key);
        bool due = has_come(pass, due_at(database, partition));
        if (due) sweep_some(turn, partition);
        if (!shard->table.buckets) database_vacate(database, partition);
        pass->clock_ns = clock_monotonic_ns();
        stays = turn->unfinished || shard->table.retiring ||
                (due && database_sweep_cursors(database)[partition]);
        stays = stays && !is_over(turn);
        if (!stays && shard->table.retiring) database_note_untidy(database);
        if (!stays) database_expect(database, due_at(database, partition));
        scope_unlock(pass->scope);
    }
}

/* Moves the database's hand past its next shard that needs work, and returns that, or
 * partition_count at the end of a lap. A lap starts by forgetting what was due, and learns it anew.
 */
static unsigned take_shard(const Pass *pass, Database *database) {
    DatabaseSummary *summary = &database->summary;
    lock_acquire(&summary->hand_lock);
    if (!summary->hand) {
        summary->earliest = 0;
        summary->untidy = false;
        atomic_thread_fence(memory_order_seq_cst);
    }
    int64_t earliest = 0;
    unsigned partition = database_next_visible_shard(database, summary->hand);
    for (; partition < partition_count;
         partition = database_next_visible_shard(database, partition + 1)) {
        int64_t time = due_at(database, partition);
        if (has_come(pass, time) || is_untidy(&database->shards[partition])) break;
        if (time && (!earliest || time < earliest)) earliest = time;
    }
    database_expect(database, earliest);
    summary->hand = partition < partition_count ? partition + 1 : 0;
    lock_release(&summary->hand_lock);
    return partition;
}

/* Choosing databases. */

static bool is_due(const Pass *pass, const Database *database) {
    const DatabaseSummary *summary = &database->summary;
    return summary->hand || summary->untidy || has_come(pass, summary->earliest);
}

/* A shard with a large hash to empty doesn't wait for the hand's next lap, nor hold that up. */
static void resume_unfinished(Turn *turn) {
    DatabaseSummary *summary = &turn->database->summary;
    unsigned unfinished = atomic_exchange(&summary->unfinished, 0);
    if (!unfinished) return;
    tend_shard(turn, unfinished - 1);
    if (turn->unfinished) summary->unfinished = unfinished;
    turn->started_ns = turn->pass->clock_ns;
}

/* Returns false if it was cut short. */
static bool follow_hand(Turn *turn) {
    DatabaseSummary *summary = &turn->database->summary;
    for (unsigned laps = summary->hand ? 2 : 1; laps && is_due(turn->pass, turn->database);) {
        unsigned partition = take_shard(turn->pass, turn->database);
        if (partition == partition_count) {
            laps--;
            continue;
        }
        tend_shard(turn, partition);
        if (turn->unfinished && !summary->unfinished) summary->unfinished = partition + 1;
        if (is_over(turn)) return false;
    }
    return true;
}

static void take_turn(Pass *pass, int db, unsigned rivals) {
    Turn turn = {pass, db, databases[db], .started_ns = pass->clock_ns,
                 .routine_ns = ROUTINE_NS * data_settings.expire_effort / rivals};
    DatabaseSummary *summary = &turn.database->summary;
    resume_unfinished(&turn);
    bool finished = follow_hand(&turn);
    pass->clock_ns = clock_monotonic_ns();
    pass->read += turn.read;
    pass->found += turn.found;
    turn.unfinished = summary->unfinished;
    if (!is_worthwhile(&turn)) {
        /* Among very many it rests longer, so that all their shortest turns stay cheap. */
        int64_t rest_ms = MAX(MS_PER_SECOND / ticks_a_second() / 2, rivals);
        summary->rests_until_ms = pass->clock_ns / NS_PER_MS + rest_ms;
    } else if (!finished || turn.unfinished) {
        bool urgent = finds_one_in(&turn, URGENT_ONE_IN);
        pass->backlog = MAX(pass->backlog, urgent ? SWEEP_BACKLOG_LARGE : SWEEP_BACKLOG_SOME);
    }
}

/* Offers every database a turn. Returns false if time ran out first. */
static bool go_round(Sweeper *sweeper, Pass *pass) {
    unsigned due = 0;
    for (int left = databases_used(); left > 0; left--) {
        int db = database_next_used_around(sweeper->db);
        sweeper->db = db + 1;
        if (!is_due(pass, databases[db])) continue;
        due++;
        if (pass->clock_ns / NS_PER_MS < databases[db]->summary.rests_until_ms) continue;
        sweeper->rivals = MAX(sweeper->rivals, due);
        take_turn(pass, db, sweeper->rivals);
        if (pass->clock_ns > pass->until_ns) return false;
    }
    sweeper->rivals = due;
    return true;
}

SweepBacklog sweep(Sweeper *sweeper, Scope *scope) {
    int64_t started = clock_monotonic_ns();
    Pass pass = {scope, expiry_is_active(), started, started + SLICE_NS};
    SweepBacklog backlog;
    bool in_time;
    do {
        backlog = pass.backlog;
        pass.backlog = SWEEP_BACKLOG_NONE;
        in_time = go_round(sweeper, &pass);
    } while (in_time && pass.backlog);
    slice_list_free(&pass.due);
    double share = pass.read ? (double)pass.found / (double)pass.read : 0;
    sweeper->stale_share += (share - sweeper->stale_share) / 16;
    counter_add(COUNT_EXPIRE_NS, (uint64_t)(clock_monotonic_ns() - started));
    counter_add(COUNT_EXPIRE_TIME_CAPS, !in_time);
    if (in_time) return SWEEP_BACKLOG_NONE;
    backlog = MAX(backlog, pass.backlog);
    return MAX(backlog, SWEEP_BACKLOG_SOME);
}
