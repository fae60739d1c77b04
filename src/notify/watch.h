/* WATCH. A key's watchers are filed under its partition. */
#pragma once

#include "client/client.h"
#include "keyspace/key.h"
#include "call/lockplan.h"

void watch_add(Client *client, const Key *key);

/* Locks each partition in turn, unless the caller holds them all. */
void watch_clear(Client *client, bool holding_locks);

size_t watch_count(const Client *client);
void watch_add_partitions(const Client *client, LockPlan *plan);

/* With its partitions held: has a watched key changed or expired? */
bool watch_is_broken(const Client *client, const Scope *scope);

/* As the keyspace's hooks. */
void watch_key_changed(const Key *key);
void watch_database_replaced(int db, int source);
