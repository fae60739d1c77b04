/* The keys that MIGRATE is sending to another server. A write that names one waits until it has
 * landed (dispatch/deferral.h), and one that reaches it in another way is noted. They are added and
 * removed behind the exclusive gate, and looked up inside the gate. */
#pragma once

#include "ds/map.h"
#include "keyspace/key.h"

typedef struct Flight {
    MapEntry key;
    int db;
    bool has_changed; /* guarded by the key's partition */
} Flight;

extern bool flights_are_out;

/* NULL if the key is not in flight. */
Flight *flight_find(int db, Slice name);

/* The key must not be. */
Flight *flight_start(int db, Slice name);
void flight_end(Flight *flight);

void flights_key_changed(const Key *key);
