#include "keyspace/key.h"

#include "base/own_line.h"

KeyspaceHooks keyspace_hooks;
OWN_LINE _Atomic int64_t keyspace_listeners;
unsigned expiry_holds;
bool sweep_enabled = true;

/* It changes at most once a millisecond, on average. */
static struct { _Atomic int64_t deadline; } CACHE_ALIGNED latest_seen;

void expiry_note_seen(int64_t deadline) {
    int64_t latest = latest_seen.deadline;
    while (deadline > latest &&
           !atomic_compare_exchange_weak(&latest_seen.deadline, &latest, deadline))
        continue;
}

bool expiry_has_been_seen_since(int64_t time) {
    return latest_seen.deadline >= time;
}

static Shard *shard_of(const Key *key) {
    return CONTAINER_OF(key->table, Shard, table);
}

void key_open(Key *key, Scope *scope, int db, Slice name, KeyIntent intent) {
    key_open_found(key, scope, db, name, key_look_up(scope, db, name, key_hash(name)), intent);
}

static void expect_expiry(Database *database, Shard *shard, int64_t deadline) {
    deadline = MAX(deadline, LONG_AGO);
    if (shard->earliest && shard->earliest <= deadline) return;
    POKE(shard->earliest, deadline);
    database_expect(database, deadline);
}

static void count_deadline(Database *database, Shard *shard, int64_t deadline) {
    if (deadline == NO_DEADLINE) return;
    BUMP(shard->with_deadline, 1);
    shard->deadline_sum += deadline_summand(deadline);
    expect_expiry(database, shard, deadline);
}

static void discount_deadline(Shard *shard, int64_t deadline) {
    if (deadline == NO_DEADLINE) return;
    BUMP(shard->with_deadline, -1);
    shard->deadline_sum -= deadline_summand(deadline);
}

static bool expires(const Object *object) {
    return object->has_deadline || object->has_timers;
}

static void update_mark(const Key *key, bool was_marked) {
    bool marked = expires(key->object);
    if (!marked && !was_marked) return;
    database_outdate_totals(databases[key->db], partition_of(key->hash));
    if (marked != was_marked) table_mark(key->table, key->hash, key->object, marked);
}

static void count_timers(Database *database, Shard *shard, Object *object) {
    int64_t next = object->type == TYPE_STRING ? NO_DEADLINE : object_next_timer(object);
    object->has_timers = next != NO_DEADLINE;
    if (!object->has_timers) return;
    BUMP(shard->with_timers, 1);
    expect_expiry(database, shard, next);
}

static void discount(Shard *shard, const Object *object) {
    discount_deadline(shard, object_deadline(object));
    if (UNLIKELY(object->has_timers)) BUMP(shard->with_timers, -1);
}

static void dispose(Object *object, bool lazily) {
    (lazily ? object_free_lazily : object_free)(object);
}

static void count(Database *database, Shard *shard, Object *object) {
    count_deadline(database, shard, object_deadline(object));
    count_timers(database, shard, object);
}

void shard_insert(Database *database, Shard *shard, uint64_t hash, Object *object) {
    count(database, shard, object);
    database_outdate_totals(database, partition_of(hash));
    big_list_consider(&database->summary.biggest, hash, object);
    table_insert(&shard->table, hash, object, object_table_key);
    if (expires(object)) table_mark(&shard->table, hash, object, true);
    if (UNLIKELY(shard->table.retiring)) database_note_untidy(database);
}

/* As key_edit(), for a value that is about to be freed. */
static ObjectRef *edit_to_drop(Key *key) {
    ASSERT(key->intent & KEY_WRITABLE);
    audit_announced(key->db, key->name, key->hash);
    if (UNLIKELY(capture_is_running) && key->object) capture_before_drop(key->db, key->writable);
    return &key->writable;
}

void key_store(Key *key, Object *object) {
    ASSERT(slice_equal(object_key(object), key->name));
    Shard *shard = shard_of(key);
    ObjectRef *ref = edit_to_drop(key);
    Object *former = ref->object;
    ref->object = object;
    if (former) {
        object_set_usage(object, object_usage(former));
        count(databases[key->db], shard, object);
        discount(shard, former);
        table_replace(&shard->table, key->hash, former, object);
        update_mark(key, expires(former));
        big_list_consider(&databases[key->db]->summary.biggest, key->hash, object);
        dispose(former, data_settings.lazy_server_delete);
        return;
    }
    usage_start(object, key->scope->now);
    if (UNLIKELY(!shard->table.count)) database_occupy(key->db, partition_of(key->hash));
    shard_insert(databases[key->db], shard, key->hash, object);
    if (UNLIKELY(capture_is_running)) capture_after_insert(key->db, *ref);
    key_announce(key, EVENT_NEW, "new");
}

static Object *detach(Key *key, Object *object) {
    discount(shard_of(key), object);
    database_outdate_totals(databases[key->db], partition_of(key->hash));
    table_remove(key->table, key->hash, object, object_table_key);
    if (UNLIKELY(key->table->retiring || !key->table->count)) {
        database_note_untidy(databases[key->db]);
    }
    key->object = NULL;
    return object;
}

Object *key_detach(Key *key) {
    return detach(key, key_edit(key)->object);
}

Object *key_detach_to_free(Key *key) {
    return detach(key, edit_to_drop(key)->object);
}

void key_remove(Key *key, bool lazily) {
    dispose(key_detach_to_free(key), lazily);
}

void key_delete(Key *key) {
    key_remove(key, data_settings.lazy_server_delete);
}

void key_delete_emptied(Key *key) {
    key_delete(key);
    key_changed_silently(key);
    key_announce(key, EVENT_GENERIC, "del");
}

void key_set_deadline(Key *key, int64_t deadline) {
    ObjectRef *ref = key_edit(key);
    bool was_marked = expires(key->object);
    discount_deadline(shard_of(key), object_deadline(key->object));
    count_deadline(databases[key->db], shard_of(key), deadline);
    object_set_deadline(ref, deadline);
    update_mark(key, was_marked);
}

void key_track_timers(Key *key) {
    Object *object = key_edit(key)->object;
    bool was_marked = expires(object);
    BUMP(shard_of(key)->with_timers, -object->has_timers);
    count_timers(databases[key->db], shard_of(key), object);
    update_mark(key, was_marked);
}

/* Stands before each name in a scope's `looked_past`, unaligned. */
typedef struct Overlooked {
    int db;
    size_t length;
} Overlooked;

static void look_past(Key *key) {
    Overlooked header = {key->db, key->name.length};
    buffer_append(&key->scope->looked_past, (Slice){(const char *)&header, sizeof header});
    buffer_append(&key->scope->looked_past, key->name);
    key->object = NULL;
}

static COLD void delete_looked_past(Scope *scope) {
    Buffer list = scope->looked_past;
    scope->looked_past = (Buffer){0};
    for (Slice rest = buffer_slice(&list); rest.length;) {
        Overlooked header;
        memcpy(&header, rest.data, sizeof header);
        Slice name = {rest.data + sizeof header, header.length};
        rest = slice_from(rest, sizeof header + header.length);
        if (!scope_lock_or_skip(scope, partition_of(key_hash(name)))) continue;
        scope_catch_up(scope);
        key_open(&(Key){0}, scope, header.db, name, KEY_QUIET);
        if (scope->effects) keyspace_hooks.finish(scope);
        scope_unlock(scope);
    }
    buffer_free(&list);
}

void scope_unlock_keys(Scope *scope) {
    scope->roams = false;
    partitions_unlock();
    if (UNLIKELY(scope->looked_past.length)) delete_looked_past(scope);
}

void key_expire(Key *key) {
    /* A write must find the place empty, even where reads only look past the key. */
    if (!expiry_may_delete() && !(key->intent & KEY_WRITABLE)) {
        key->object = NULL;
        return;
    }
    if (!scope_holds(key->scope, key->hash, TO_WRITE)) {
        look_past(key);
        return;
    }
    KeyIntent intent = key->intent;
    key->intent |= KEY_WRITABLE;              /* even a read deletes it */
    Object *object = key_detach_to_free(key); /* freed last: the key's name may lie in it */
    Slice record[] = {data_settings.lazy_expire ? S("UNLINK") : S("DEL"), key->name};
    scope_record(key->scope, key->db, record, COUNT_OF(record));
    counter_add(COUNT_EXPIRED_KEYS, 1);
    key_changed_by_server(key, EVENT_EXPIRED, "expired");
    key->intent = intent;
    dispose(object, data_settings.lazy_expire);
}
