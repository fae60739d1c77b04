#include "keyspace/audit.h"

#include "keyspace/database.h"
#include "types/digest.h"

#ifndef NDEBUG

enum { MOST_KEYS = 16, LONGEST_NAME = 256 };

typedef struct AuditedKey {
    int db;
    uint64_t hash;
    Fingerprint known; /* when it was opened, or last reported */
    bool announced;
    size_t name_length;
    char name[LONGEST_NAME];
} AuditedKey;

/* It allocates nothing, so that the memory in use is the same as in a release. */
static _Thread_local struct {
    unsigned depth;
    size_t count;
    AuditedKey keys[MOST_KEYS];
} audit;

static Slice name_of(const AuditedKey *key) {
    return (Slice){key->name, key->name_length};
}

static AuditedKey *find(int db, Slice name, uint64_t hash) {
    for (AuditedKey *key = audit.keys; key < audit.keys + audit.count; key++) {
        if (key->hash == hash && key->db == db && slice_equal(name_of(key), name)) return key;
    }
    return NULL;
}

static Fingerprint fingerprint_now(const AuditedKey *key) {
    const Table *table = &database_shard(key->db, key->hash)->table;
    return value_fingerprint(table_find(table, key->hash, name_of(key), object_table_key));
}

static _Noreturn void fail(const AuditedKey *key, const char *fault) {
    panic("the change gate was bypassed: key '%.*s' of database %d %s", SLICE_PRINT(name_of(key)),
          key->db, fault);
}

/* Once announced, a value may change its layout unreported: clients have the same data. */
static void verify(const AuditedKey *key) {
    Fingerprint now = fingerprint_now(key);
    bool same_content = now.content == key->known.content;
    if (!key->announced && !(same_content && now.layout == key->known.layout)) {
        fail(key, "changed without key_edit()");
    }
    if (!same_content) fail(key, "has a change that was never reported");
}

/* A command that takes locks by itself may have given up a key's. */
static void settle(const Scope *scope) {
    for (const AuditedKey *key = audit.keys; key < audit.keys + audit.count; key++) {
        if (scope_holds(scope, key->hash, TO_READ)) verify(key);
    }
    audit.count = 0;
}

void audit_begin(const Scope *scope) {
    settle(scope);
    audit.depth++;
}

void audit_end(const Scope *scope) {
    settle(scope);
    audit.depth--;
}

void audit_opened(int db, Slice name, ObjectRef found) {
    if (!audit.depth || audit.count == MOST_KEYS || name.length > LONGEST_NAME) return;
    if (chaos_removes_any() || find(db, name, found.hash)) return;
    AuditedKey *key = &audit.keys[audit.count++];
    key->db = db;
    key->hash = found.hash;
    key->known = value_fingerprint(found.object);
    key->announced = false;
    key->name_length = name.length;
    slice_copy(key->name, name);
}

void audit_announced(int db, Slice name, uint64_t hash) {
    AuditedKey *key = find(db, name, hash);
    if (!key || key->announced) return;
    verify(key);
    key->announced = true;
}

void audit_reported(int db, Slice name, uint64_t hash) {
    AuditedKey *key = find(db, name, hash);
    if (!key) return;
    if (!key->announced) fail(key, "was reported as changed without key_edit()");
    key->known = fingerprint_now(key);
}

#endif
