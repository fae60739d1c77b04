/* A table of records found by name, for bookkeeping: channels, watched keys, scripts. The map owns
 * its records, which never move. A zeroed map is empty.
 *
 * A record is a struct whose first member is a MapEntry; its name is stored after it. */
#pragma once

#include "ds/table.h"

typedef struct MapEntry {
    Slice name;
} MapEntry;

typedef struct Map {
    Table table;
} Map;

void *map_find(const Map *map, Slice name);

/* Adds a zeroed record of `size` bytes. The name must be absent. */
void *map_add(Map *map, Slice name, size_t size);

/* Finds the record, or adds a zeroed one. */
void *map_obtain(Map *map, Slice name, size_t size);

/* Removes the record and frees it. */
void map_delete(Map *map, void *record);

/* Frees every record, after passing it to `clean_up` unless that is NULL. */
void map_free(Map *map, void (*clean_up)(void *record));

static inline size_t map_count(const Map *map) {
    return map->table.count;
}

/* For table_next(). The map must not change meanwhile. */
static inline TableWalk map_walk(const Map *map) {
    return (TableWalk){.table = &map->table};
}
