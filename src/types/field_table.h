/* A large hash: a table of fields, one allocation each, and a heap of those with a deadline. For
 * types/hash.h only, which gives the contracts. */
#pragma once

#include "ds/heap.h"
#include "types/field.h"

typedef struct FieldTable {
    Table table;
    Heap timers;
} FieldTable;

/* A timed entry's allocation starts with its heap node, so the others pay nothing for one. */
typedef struct FieldEntry {
    bool timed;
    char packed[]; /* the name and the value */
} FieldEntry;

static inline HeapNode *field_entry_timer(const FieldEntry *entry) {
    return (HeapNode *)entry - 1;
}

static ALWAYS_INLINE void field_entry_read(const FieldEntry *entry, Field *field) {
    const char *at = entry->packed;
    field->name = pack_read(&at);
    field->value = pack_peek(at);
    field->deadline = entry->timed ? field_entry_timer(entry)->priority : NO_DEADLINE;
}

FieldTable *field_table_new(size_t expected);
FieldTable *field_table_copy(const FieldTable *fields);
void field_table_free(FieldTable *fields);
size_t field_table_bytes(const FieldTable *fields, size_t samples);

/* The name must be absent. */
void field_table_add(FieldTable *fields, const Field *field);

bool field_table_find(const FieldTable *fields, Slice name, Field *field);
void field_table_put(FieldTable *fields, const Slice *pairs, size_t count, int64_t deadline);
void field_table_remove(FieldTable *fields, const Field *field);
void field_table_set_deadline(FieldTable *fields, const Field *field, int64_t deadline);
size_t field_table_remove_due(FieldTable *fields, int64_t now, Buffer *names);
