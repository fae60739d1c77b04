/* Finding keys and changing them. The caller holds the key's partition or the exclusive gate.
 *
 * Every change passes through the change gate. An open key's value is const. The way in is
 * key_edit(), before the change: it is the only source of a writable value, and storing, deleting
 * and changing a deadline call it too. The way out is key_changed() or one of its kin, which is all
 * that WATCH, tracking, waiters, keyspace events, the dirty count and the journal need. A write
 * that turns out to change nothing just doesn't report. keyspace/audit.h checks both. */
#pragma once

#include "base/check.h"
#include "base/counters.h"
#include "base/hashing.h"
#include "config/data.h"
#include "keyspace/audit.h"
#include "keyspace/capture.h"
#include "keyspace/database.h"
#include "keyspace/usage.h"

typedef enum KeyIntent {
    KEY_COUNTED = 1 << 0,  /* as a hit or a miss */
    KEY_TOUCHED = 1 << 1,  /* as a use of the key */
    KEY_WRITABLE = 1 << 2, /* it may be changed */

    KEY_QUIET = 0,
    KEY_INSPECT = KEY_COUNTED, /* TYPE, TTL, EXISTS */
    KEY_READ = KEY_COUNTED | KEY_TOUCHED,
    KEY_WRITE = KEY_WRITABLE | KEY_TOUCHED,
    KEY_READ_WRITE = KEY_READ | KEY_WRITE, /* a read that then writes: GETDEL, GETEX */
} KeyIntent;

/* An open key. Changing a key outdates any other Key that is open on the same name. */
typedef struct Key {
    union {
        struct {
            const Object *object; /* NULL while the key does not exist */
            Table *table;
            uint64_t hash;
        };
        ObjectRef writable; /* the same three, for this module alone */
    };
    Slice name;
    Scope *scope;
    int db;
    KeyIntent intent;
} Key;

_Static_assert(offsetof(Key, table) == offsetof(Key, writable.table) &&
                   offsetof(Key, hash) == offsetof(Key, writable.hash),
               "the two views of a key agree");

/* How the keyspace tells the layers above it. */
typedef struct KeyspaceHooks {
    void (*changed)(const Key *key); /* only while somebody listens */
    void (*announce)(const Key *key, EventClass class, const char *event); /* if its class is on */
    /* All of `db` is about to be replaced: by database `source`, or by nothing if ANY_DB. */
    void (*replacing)(Scope *scope, int db, int source);
    /* Ends a piece of work that is no client's command, before its partition is unlocked. */
    void (*finish)(Scope *scope);
} KeyspaceHooks;

extern KeyspaceHooks keyspace_hooks;

/* How many things want to hear of changes: watched, tracked and awaited keys. One that
 * concerns a key is counted while that key's partition is held, so its writers see it. */
extern _Atomic int64_t keyspace_listeners;

static inline bool keyspace_has_listeners(void) {
    return atomic_load_explicit(&keyspace_listeners, memory_order_relaxed) != 0;
}

/* Reasons for which expired keys are hidden but stay. They change behind the exclusive gate. */
enum ExpiryHolds { HOLD_REPLICA = 1 << 0, HOLD_PAUSE = 1 << 1, HOLD_LOADING = 1 << 2 };
extern unsigned expiry_holds;

/* May what has expired be removed now, or must it only be hidden? */
static inline bool expiry_may_delete(void) {
    return !expiry_holds && !data_settings.import_mode;
}

/* DEBUG SET-ACTIVE-EXPIRE clears it. */
extern bool sweep_enabled;

/* May it be removed though no command asks for it? */
static inline bool expiry_is_active(void) {
    return sweep_enabled && expiry_may_delete();
}

/* For a script whose time stands still: has anybody seen something expired that is alive then? */
void expiry_note_seen(int64_t deadline);
bool expiry_has_been_seen_since(int64_t time);

/* Has something with this deadline, which is not NO_DEADLINE, expired for this scope? */
static inline bool scope_has_passed(const Scope *scope, int64_t deadline) {
    if (LIKELY(deadline >= scope->now) || (scope->traits & SCOPE_NO_EXPIRY)) return false;
    expiry_note_seen(deadline);
    return true;
}

static inline bool scope_sees_expired(const Scope *scope, const Object *object) {
    return object->has_deadline && scope_has_passed(scope, object_deadline(object));
}

/* Should a command that is given this deadline delete at once instead of storing it? */
static inline bool scope_deletes_at(const Scope *scope, int64_t deadline) {
    return deadline <= scope->now && !(scope->traits & SCOPE_NO_EXPIRY) && expiry_may_delete();
}

/* Notes a use. It skips a needless store, which would take the line from the other cores. */
static ALWAYS_INLINE void key_touch(const Scope *scope, Object *object) {
    uint32_t usage = scope->usage_clock;
    if (UNLIKELY(usage_mode)) usage = usage_counted(object_usage(object), scope->usage_minute);
    if (object_usage(object) != usage) object_set_usage(object, usage);
}

/* The way into the change gate, for a key that may be absent. It moves nothing, so what has been
 * read from the value stays valid. It may be called again, and need not be followed by a change. */
static ALWAYS_INLINE ObjectRef *key_edit(Key *key) {
    ASSERT(key->intent & KEY_WRITABLE);
    audit_announced(key->db, key->name, key->hash);
    if (UNLIKELY(capture_is_running) && key->object) capture_before_change(key->db, &key->writable);
    return &key->writable;
}

/* For a change that can as well be made later: would a snapshot rather have it so? */
static inline bool key_is_deferred(const Key *key) {
    return UNLIKELY(capture_is_running) && key->object &&
           capture_defers(key->db, key->writable, false);
}

/* The way out, on which all the others are built. By itself it is for a change that no client or
 * replica is told of, such as the time at which a consumer was last seen. */
static ALWAYS_INLINE void key_changed_silently(const Key *key) {
    ASSERT(key->intent & KEY_WRITABLE);
    audit_reported(key->db, key->name, key->hash);
}

/* Notes a use even for a scope whose reads are none. Usage is no part of the value. */
static inline void key_force_touch(const Key *key) {
    key_touch(key->scope, key->writable.object);
}

/* Hides or deletes a key whose deadline has passed. */
void key_expire(Key *key);

/* Releases a command's partitions. A reader only hides the expired keys that it meets, and they are
 * deleted here, before its reply leaves. */
void scope_unlock_keys(Scope *scope);

/* Publishes a keyspace event, for a change that has more than the one of key_changed(). */
static inline void key_announce(const Key *key, EventClass class, const char *event) {
    if (UNLIKELY(data_settings.events & class)) keyspace_hooks.announce(key, class, event);
}

/* For a key that has just been looked up. */
static ALWAYS_INLINE void key_open_found(Key *key, Scope *scope, int db, Slice name,
                                         ObjectRef found, KeyIntent intent) {
    Object *object = found.object;
    *key = (Key){.writable = found, name, scope, db, intent};
    scope_assert_holds(scope, found.hash, intent & KEY_WRITABLE ? TO_WRITE : TO_READ);
    audit_opened(db, name, found);
    if (object && UNLIKELY(scope_sees_expired(scope, object))) {
        key_expire(key);
        object = NULL;
    }
    if (intent & KEY_COUNTED) counter_add(object ? COUNT_KEYSPACE_HITS : COUNT_KEYSPACE_MISSES, 1);
    if (!object) {
        if (intent & KEY_COUNTED) key_announce(key, EVENT_MISS, "keymiss");
    } else if ((intent & KEY_TOUCHED) && LIKELY(!(scope->traits & SCOPE_NO_TOUCH))) {
        key_touch(scope, object);
    }
}

static ALWAYS_INLINE ObjectRef key_look_up(const Scope *scope, int db, Slice name, uint64_t hash) {
    scope_assert_holds(scope, hash, TO_READ);
    Table *table = &database_shard(db, hash)->table;
    return (ObjectRef){table_find(table, hash, name, object_table_key), table, hash};
}

void key_open(Key *key, Scope *scope, int db, Slice name, KeyIntent intent);

/* Counts a read of the object if that is a plain hit, as most are: it then needs no Key. */
static ALWAYS_INLINE bool key_read_plainly(const Scope *scope, Object *object) {
    if (UNLIKELY(scope->traits)) return false;
    if (object->has_deadline && UNLIKELY(object_deadline(object) < scope->now)) return false;
    key_touch(scope, object);
    counter_add(COUNT_KEYSPACE_HITS, 1);
    return true;
}

/* Puts an object that bears the key's name in place of whatever is there, deadline and all. */
void key_store(Key *key, Object *object);

/* For filling a database that is not yet in use. The key must be absent. */
void shard_insert(Database *database, Shard *shard, uint64_t hash, Object *object);

/* Takes the object out of the keyspace and gives it to the caller. */
Object *key_detach(Key *key);

/* The same for one that is only to be freed. A snapshot may have kept its value. */
Object *key_detach_to_free(Key *key);

/* A large value is freed in the background if `lazily`, or for key_delete() if so configured. */
void key_remove(Key *key, bool lazily);
void key_delete(Key *key);

/* NO_DEADLINE removes it. */
void key_set_deadline(Key *key, int64_t deadline);

/* Call after changing when parts of the value expire, so that they are reclaimed untouched. */
void key_track_timers(Key *key);

/* A change that concerns no one key, or that must replicate without waking a key's listeners. */
static inline void scope_changed(Scope *scope, size_t changes) {
    counter_add(COUNT_CHANGES, changes);
    if (journal_is_read()) scope->effects |= EFFECT_CHANGED;
}

/* Tells the listeners of a change that the server made, and has recorded itself: an expiry, an
 * eviction. `event` may be NULL. */
static ALWAYS_INLINE void key_changed_by_server(const Key *key, EventClass class,
                                                const char *event) {
    key_changed_silently(key);
    if (UNLIKELY(keyspace_has_listeners())) keyspace_hooks.changed(key);
    if (event) key_announce(key, class, event);
}

/* The usual way out of the change gate, after a command has changed so many elements. */
static ALWAYS_INLINE void key_changed_by(const Key *key, size_t changes, EventClass class,
                                         const char *event) {
    scope_changed(key->scope, changes);
    key_changed_by_server(key, class, event);
}

static ALWAYS_INLINE void key_changed(const Key *key, EventClass class, const char *event) {
    key_changed_by(key, 1, class, event);
}

/* After key_changed(), for a collection that lost its last element: deletes it and says so. */
void key_delete_emptied(Key *key);
