#include "ds/integers.h"

#include "base/check.h"

/* Bisects without a branch that depends on the data, which would be mispredicted half the time.
 * Inlined for each width. */
static ALWAYS_INLINE size_t find(Integers array, unsigned width, int64_t value) {
    array.width = width;
    size_t first = 0;
    for (size_t span = array.count; span > 1; span -= span / 2) {
        size_t middle = first + span / 2;
        first = integers_at(array, middle) <= value ? middle : first;
    }
    return array.count && integers_at(array, first) == value ? first : array.count;
}

size_t integers_find(Integers array, int64_t value) {
    if (array.width == 8) return find(array, 8, value);
    return array.width == 4 ? find(array, 4, value) : find(array, 2, value);
}

static void merge_runs(const int64_t *from, size_t middle, size_t end, int64_t *to) {
    size_t left = 0, right = middle;
    while (left < middle && right < end) {
        bool take_right = from[right] < from[left];
        *to++ = take_right ? from[right] : from[left];
        right += take_right;
        left += !take_right;
    }
    while (left < middle) *to++ = from[left++];
    while (right < end) *to++ = from[right++];
}

/* A merge sort between the two arrays. Returns the one that holds the result. */
static const int64_t *sort(int64_t *values, int64_t *spare, size_t count) {
    for (size_t run = 1; run < count; run *= 2) {
        for (size_t at = 0; at < count; at += 2 * run) {
            merge_runs(values + at, MIN(run, count - at), MIN(2 * run, count - at), spare + at);
        }
        int64_t *merged = spare;
        spare = values;
        values = merged;
    }
    return values;
}

size_t integers_keep_absent(Integers array, int64_t *values, size_t count) {
    ASSERT(count <= INTEGERS_BATCH);
    size_t absent = 0;
    for (size_t i = 0; i < count; i++) {
        if (integers_find(array, values[i]) == array.count) values[absent++] = values[i];
    }
    int64_t spare[INTEGERS_BATCH];
    const int64_t *sorted = sort(values, spare, absent);
    size_t distinct = 0;
    for (size_t i = 0; i < absent; i++) {
        if (!distinct || sorted[i] != values[distinct - 1]) values[distinct++] = sorted[i];
    }
    return distinct;
}

static ALWAYS_INLINE void store(char *at, unsigned width, int64_t value) {
    if (width == 8) {
        memcpy(at, &value, 8);
    } else if (width == 4) {
        memcpy(at, &value, 4);
    } else {
        memcpy(at, &value, 2);
    }
}

/* It works from the end, so nothing is overwritten before it is read. */
void integers_merge(Integers array, const int64_t *values, size_t count, unsigned width) {
    size_t former = array.count;
    while (count || (former && width != array.width)) {
        bool take_former = former && (!count || integers_at(array, former - 1) > values[count - 1]);
        int64_t value = take_former ? integers_at(array, --former) : values[--count];
        store(array.data + (former + count) * width, width, value);
    }
}
