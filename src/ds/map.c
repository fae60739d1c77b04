#include "ds/map.h"

#include "base/hashing.h"
#include "base/memory.h"

static Slice name_of(const void *record) {
    return ((const MapEntry *)record)->name;
}

void *map_find(const Map *map, Slice name) {
    return map_count(map) ? table_find(&map->table, hash_bytes(name), name, name_of) : NULL;
}

void *map_add(Map *map, Slice name, size_t size) {
    char *record = mem_alloc(size + name.length);
    memset(record, 0, size);
    slice_copy(record + size, name);
    ((MapEntry *)record)->name = (Slice){record + size, name.length};
    table_insert(&map->table, hash_bytes(name), record, name_of);
    return record;
}

void *map_obtain(Map *map, Slice name, size_t size) {
    void *record = map_find(map, name);
    return record ? record : map_add(map, name, size);
}

void map_delete(Map *map, void *record) {
    table_remove(&map->table, hash_bytes(name_of(record)), record, name_of);
    mem_free(record);
}

void map_free(Map *map, void (*clean_up)(void *record)) {
    TableWalk walk = map_walk(map);
    for (void *record; clean_up && (record = table_next(&walk));) clean_up(record);
    table_free(&map->table, mem_free);
}
