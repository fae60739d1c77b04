#include "notify/watch.h"

typedef struct WatchedKey {
    MapEntry entry;
    ListNode watchers;
} WatchedKey;

typedef struct Watcher {
    ListNode node;
    struct Watcher *next_of_client;
    size_t rank; /* how many the client has, counting from here */
    Client *client;
    WatchedKey *key;
    uint64_t hash;
    int db;
    int64_t deadline;
} Watcher;

static Map watched[MOST_PARTITIONS];

static bool is_watching(const Client *client, const WatchedKey *key, int db) {
    LIST_FOR_EACH (node, &key->watchers) {
        const Watcher *watcher = CONTAINER_OF(node, Watcher, node);
        if (watcher->client == client && watcher->db == db) return true;
    }
    return false;
}

void watch_add(Client *client, const Key *key) {
    WatchedKey *record = map_obtain(&watched[partition_of(key->hash)], key->name, sizeof *record);
    if (client->watchers && is_watching(client, record, key->db)) return;
    if (list_is_empty(&record->watchers)) {
        gauge_add(GAUGE_WATCHED_KEYS, 1);
        keyspace_listeners++;
    }
    Watcher *watcher = mem_alloc(sizeof *watcher);
    *watcher = (Watcher){
        .next_of_client = client->watchers,
        .rank = watch_count(client) + 1,
        .client = client,
        .key = record,
        .hash = key->hash,
        .db = key->db,
        .deadline = key->object ? object_deadline(key->object) : NO_DEADLINE,
    };
    list_append(&record->watchers, &watcher->node);
    POKE(client->watchers, watcher);
}

void watch_clear(Client *client, bool holding_locks) {
    for (Watcher *watcher; (watcher = client->watchers);) {
        unsigned partition = partition_of(watcher->hash);
        while (!holding_locks && !scope_lock(this_executor->scope, partition)) executor_make_way();
        list_remove(&watcher->node);
        if (list_is_empty(&watcher->key->watchers)) {
            map_delete(&watched[partition], watcher->key);
            gauge_add(GAUGE_WATCHED_KEYS, -1);
            keyspace_listeners--;
        }
        if (!holding_locks) scope_unlock(this_executor->scope);
        POKE(client->watchers, watcher->next_of_client);
        mem_free(watcher);
    }
    POKE(client->watch_broken, false);
}

size_t watch_count(const Client *client) {
    return client->watchers ? client->watchers->rank : 0;
}

void watch_add_partitions(const Client *client, LockPlan *plan) {
    for (const Watcher *watcher = client->watchers; watcher; watcher = watcher->next_of_client) {
        lockplan_add_partition(plan, partition_of(watcher->hash));
    }
}

bool watch_is_broken(const Client *client, const Scope *scope) {
    for (const Watcher *watcher = client->watchers; watcher; watcher = watcher->next_of_client) {
        if (watcher->deadline != NO_DEADLINE && scope_has_passed(scope, watcher->deadline))
            return true;
    }
    return PEEK(client->watch_broken);
}

bool watch_expires_between(const Client *client, int64_t earlier, int64_t later) {
    for (const Watcher *watcher = client->watchers; watcher; watcher = watcher->next_of_client) {
        if (watcher->deadline >= earlier && watcher->deadline < later) return true;
    }
    return false;
}

void watch_key_changed(const Key *key) {
    const WatchedKey *record = map_find(&watched[partition_of(key->hash)], key->name);
    if (!record) return;
    LIST_FOR_EACH (node, &record->watchers) {
        Watcher *watcher = CONTAINER_OF(node, Watcher, node);
        if (watcher->db == key->db) POKE(watcher->client->watch_broken, true);
    }
}

static bool exists_in(int db, const Watcher *watcher) {
    return db != ANY_DB && table_find(&database_shard(db, watcher->hash)->table, watcher->hash,
                                      watcher->key->entry.name, object_table_key);
}

void watch_database_replaced(int db, int source) {
    for (size_t i = 0; gauge_value(GAUGE_WATCHED_KEYS) && i < partition_count; i++) {
        TableWalk walk = map_walk(&watched[i]);
        for (const WatchedKey *record; (record = table_next(&walk));) {
            LIST_FOR_EACH (node, &record->watchers) {
                Watcher *watcher = CONTAINER_OF(node, Watcher, node);
                if (watcher->db == db && (exists_in(db, watcher) || exists_in(source, watcher))) {
                    POKE(watcher->client->watch_broken, true);
                }
            }
        }
    }
}
