#include "types/field_table.h"

#include "base/hashing.h"
#include "base/memory.h"

enum {
    PUT_WINDOW = 16, /* lookups whose cache misses overlap */
    MOST_DUE_AT_ONCE = 256,
};

static Slice name_of(const void *entry) {
    return pack_peek(((const FieldEntry *)entry)->packed);
}

static FieldEntry *entry_of(const Field *field) {
    return CONTAINER_OF(field_start(field), FieldEntry, packed);
}

static void *block_of(FieldEntry *entry) {
    return entry->timed ? (void *)field_entry_timer(entry) : entry;
}

static void free_entry(void *entry) {
    mem_free(block_of(entry));
}

static FieldEntry *new_entry(FieldTable *fields, Slice name, Slice value, int64_t deadline) {
    size_t size = sizeof(FieldEntry) + pack_size(name.length) + pack_size(value.length);
    FieldEntry *entry;
    if (deadline == NO_DEADLINE) {
        entry = mem_alloc_packed(size);
    } else {
        HeapNode *timer = mem_alloc(sizeof(HeapNode) + size);
        heap_insert(&fields->timers, timer, deadline);
        entry = (FieldEntry *)(timer + 1);
    }
    entry->timed = deadline != NO_DEADLINE;
    pack_write(pack_write(entry->packed, name), value);
    return entry;
}

/* For an entry that has left the table. */
static void discard(FieldTable *fields, FieldEntry *entry) {
    if (entry->timed) {
        heap_remove(&fields->timers, field_entry_timer(entry));
        if (!fields->timers.count) heap_free(&fields->timers);
    }
    free_entry(entry);
}

static void replace(FieldTable *fields, uint64_t hash, FieldEntry *entry, Slice value,
                    int64_t deadline) {
    table_replace(&fields->table, hash, entry, new_entry(fields, name_of(entry), value, deadline));
    discard(fields, entry);
}

static void move_timer(FieldTable *fields, FieldEntry *entry, int64_t deadline) {
    heap_remove(&fields->timers, field_entry_timer(entry));
    heap_insert(&fields->timers, field_entry_timer(entry), deadline);
}

FieldTable *field_table_new(size_t expected) {
    FieldTable *fields = NEW(FieldTable);
    table_reserve(&fields->table, expected);
    return fields;
}

FieldTable *field_table_copy(const FieldTable *fields) {
    FieldTable *copy = field_table_new(fields->table.count);
    TableWalk walk = {.table = &fields->table};
    for (const FieldEntry *entry; (entry = table_next(&walk));) {
        Field field;
        field_entry_read(entry, &field);
        field_table_add(copy, &field);
    }
    return copy;
}

void field_table_free(FieldTable *fields) {
    table_free(&fields->table, free_entry);
    heap_free(&fields->timers);
    mem_free(fields);
}

size_t field_table_bytes(const FieldTable *fields, size_t samples) {
    size_t seen = 0, bytes = 0;
    TableWalk walk = {.table = &fields->table};
    for (FieldEntry *entry; (!samples || seen < samples) && (entry = table_next(&walk)); seen++) {
        bytes += mem_size(block_of(entry));
    }
    if (seen) bytes = (size_t)((double)bytes / (double)seen * (double)fields->table.count);
    return bytes + mem_size(fields) + table_bytes(&fields->table) +
           fields->timers.capacity * sizeof(void *);
}

void field_table_add(FieldTable *fields, const Field *field) {
    FieldEntry *entry = new_entry(fields, field->name, field->value, field->deadline);
    table_insert(&fields->table, hash_bytes(field->name), entry, name_of);
}

bool field_table_find(const FieldTable *fields, Slice name, Field *field) {
    const FieldEntry *entry = table_find(&fields->table, hash_bytes(name), name, name_of);
    if (!entry) return false;
    field_entry_read(entry, field);
    field->name = name;
    return true;
}

static ALWAYS_INLINE void put_one(FieldTable *fields, uint64_t hash, Slice name, Slice value,
                                  int64_t deadline) {
    FieldEntry *entry = table_find(&fields->table, hash, name, name_of);
    Field former = {.deadline = NO_DEADLINE};
    if (entry) field_entry_read(entry, &former);
    if (deadline == KEEP_DEADLINE) deadline = former.deadline;
    if (!entry) {
        table_insert(&fields->table, hash, new_entry(fields, name, value, deadline), name_of);
    } else if (former.value.length != value.length || entry->timed != (deadline != NO_DEADLINE)) {
        replace(fields, hash, entry, value, deadline);
    } else {
        slice_copy((char *)former.value.data, value);
        if (deadline != former.deadline) move_timer(fields, entry, deadline);
    }
}

void field_table_put(FieldTable *fields, const Slice *pairs, size_t count, int64_t deadline) {
    for (size_t window; count > 0; count -= window, pairs += 2 * window) {
        uint64_t hashes[PUT_WINDOW];
        window = MIN(count, PUT_WINDOW);
        for (size_t i = 0; i < window; i++) {
            hashes[i] = hash_bytes(pairs[2 * i]);
            table_prefetch_bucket(&fields->table, hashes[i]);
        }
        for (size_t i = 1; i < window; i++) table_prefetch_item(&fields->table, hashes[i]);
        for (size_t i = 0; i < window; i++) {
            put_one(fields, hashes[i], pairs[2 * i], pairs[2 * i + 1], deadline);
        }
    }
}

static void remove_entry(FieldTable *fields, FieldEntry *entry) {
    table_remove(&fields->table, hash_bytes(name_of(entry)), entry, name_of);
    discard(fields, entry);
}

void field_table_remove(FieldTable *fields, const Field *field) {
    remove_entry(fields, entry_of(field));
}

void field_table_set_deadline(FieldTable *fields, const Field *field, int64_t deadline) {
    FieldEntry *entry = entry_of(field);
    if (entry->timed && deadline != NO_DEADLINE) {
        move_timer(fields, entry, deadline);
    } else {
        replace(fields, hash_bytes(field->name), entry, field->value, deadline);
    }
}

size_t field_table_remove_due(FieldTable *fields, int64_t now, Buffer *names) {
    size_t removed = 0;
    for (; removed < MOST_DUE_AT_ONCE; removed++) {
        HeapNode *timer = heap_lowest(&fields->timers);
        if (!timer || timer->priority >= now) break;
        FieldEntry *entry = (FieldEntry *)(timer + 1);
        field_note_name(names, name_of(entry));
        remove_entry(fields, entry);
    }
    return removed;
}
