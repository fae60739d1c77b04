/* Puts the entries of an encoded map in order. LuaJIT walks string keys in an order that depends on
 * when each string was made, and programs compare encoded maps as strings. Sorting what was written
 * serves every format and type of key, and looks up nothing twice. */
#pragma once

#include "script/vm.h"

/* Begins a map, and returns what entries_sort() needs. Maps may nest. */
static inline size_t entries_open(const Vm *vm) {
    return vm->entries.count;
}

/* An entry begins where the scratch buffer now ends. */
static inline void entries_mark(Vm *vm) {
    slice_list_append(&vm->entries, (Slice){.length = vm->scratch.length});
}

/* The last entry ends there too. Orders the map's entries by their bytes. */
void entries_sort(Vm *vm, size_t map);
