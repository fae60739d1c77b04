#include "script/entries.h"

#include <stdlib.h>

enum { MOST_SORTED_BY_INSERTION = 24, BYTES_COMPARED_INLINE = 8 };

/* Keys nearly always differ within a few bytes. */
static ALWAYS_INLINE int compare(Slice a, Slice b) {
    size_t shared = MIN(MIN(a.length, b.length), BYTES_COMPARED_INLINE);
    for (size_t i = 0; i < shared; i++) {
        if (a.data[i] != b.data[i]) return (uint8_t)a.data[i] - (uint8_t)b.data[i];
    }
    return slice_compare(a, b);
}

static int compare_items(const void *a, const void *b) {
    return compare(*(const Slice *)a, *(const Slice *)b);
}

static void sort(Slice *entries, size_t count) {
    if (count > MOST_SORTED_BY_INSERTION) {
        qsort(entries, count, sizeof *entries, compare_items);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        Slice entry = entries[i];
        size_t place = i;
        for (; place && compare(entry, entries[place - 1]) < 0; place--) {
            entries[place] = entries[place - 1];
        }
        entries[place] = entry;
    }
}

void entries_sort(Vm *vm, size_t map) {
    size_t count = vm->entries.count - map;
    vm->entries.count = map;
    if (count < 2) return;
    Slice *entries = vm->entries.items + map;
    Buffer *out = &vm->scratch;
    size_t start = entries[0].length, length = out->length - start;
    char *copy = buffer_reserve(out, length);
    memcpy(copy, out->data + start, length);
    /* Each mark becomes the slice of its entry, in the copy. */
    for (size_t i = count, end = out->length; i--;) {
        size_t mark = entries[i].length;
        entries[i] = (Slice){copy + (mark - start), end - mark};
        end = mark;
    }
    sort(entries, count);
    char *at = out->data + start;
    for (size_t i = 0; i < count; i++) at = slice_copy(at, entries[i]);
}
