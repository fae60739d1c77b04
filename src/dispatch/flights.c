#include "dispatch/flights.h"

#include "base/memory.h"

bool flights_are_out;

static Map *by_database; /* while there are any */
static size_t flight_count;

Flight *flight_find(int db, Slice name) {
    return flights_are_out ? map_find(&by_database[db], name) : NULL;
}

Flight *flight_start(int db, Slice name) {
    if (!flight_count++) by_database = mem_alloc_zeroed((size_t)database_count() * sizeof(Map));
    flights_are_out = true;
    keyspace_listeners++;
    Flight *flight = map_add(&by_database[db], name, sizeof *flight);
    flight->db = db;
    return flight;
}

void flight_end(Flight *flight) {
    Map *map = &by_database[flight->db];
    map_delete(map, flight);
    if (!map_count(map)) map_free(map, NULL);
    keyspace_listeners--;
    flights_are_out = --flight_count;
    if (!flights_are_out) mem_free(by_database);
}

void flights_key_changed(const Key *key) {
    Flight *flight = flight_find(key->db, key->name);
    if (flight) flight->has_changed = true;
}
