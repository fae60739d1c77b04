/* WATCH. A key's watchers are filed under its partition. */
#pragma once

#include "call/lockplan.h"
#include "client/client.h"
#include "keyspace/key.h"

void watch_add(Client *client, const Key *key);

/* Locks each partition in turn, unless the caller holds them all. */
void watch_clear(Client *client, bool holding_locks);

size_t watch_count(const Client *client);
void watch_add_partitions(const Client *client, LockPlan *plan);

/* With its partitions held: has a watched key changed or expired? */
bool watch_is_broken(const Client *client, const Scope *scope);

/* Is some watched key alive at the first time, and expired at the second? */
bool watch_expires_between(const Client *client, int64_t earlier, int64_t later);

/* As the keyspace's hooks. */
void watch_key_changed(const Key *key);
void watch_database_replaced(int db, int source);
