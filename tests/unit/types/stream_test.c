#include "types/stream.h"

#include "config/data.h"
#include "unit/unit.h"

enum { STEPS = 4000, LONGEST_VALUE = 70000, MOST_PAIRS = 3 };

/* The model is an array of the live IDs. An entry's content follows from its ID. */
typedef struct Subject {
    Stream *stream;
    StreamId ids[STEPS];
    size_t count;
    uint64_t seed;
} Subject;

static size_t content_of(StreamId id, Slice strings[2 * MOST_PAIRS]) {
    static char text[LONGEST_VALUE] = "abcdefgh";
    static const size_t lengths[] = {0, 1, 5, 5, 5, 5, 20, 31, 120, 254, 300, LONGEST_VALUE};
    uint64_t seed = id.ms * 31 + id.sequence;
    size_t pairs = unit_random(&seed, 4) ? 1 : 1 + unit_random(&seed, MOST_PAIRS);
    for (size_t i = 0; i < pairs; i++) {
        strings[2 * i] = (Slice){text + i + !unit_random(&seed, 8), 2};
        size_t choices = COUNT_OF(lengths) - (unit_random(&seed, 10) != 0);
        strings[2 * i + 1] = (Slice){text, lengths[unit_random(&seed, choices)]};
    }
    return pairs;
}

static void check_entry(StreamEntry entry, StreamId id) {
    Slice strings[2 * MOST_PAIRS] = {0};
    assert_true(id_equal(entry.id, id));
    assert_int_equal(entry.pairs, content_of(id, strings));
    for (size_t i = 0; i < entry.pairs; i++) {
        Slice field, value;
        stream_entry_read(&entry, &field, &value);
        assert_slice_equal(field, strings[2 * i]);
        assert_slice_equal(value, strings[2 * i + 1]);
    }
}

/* Now and then it sets the last ID back first, as XSETID can. */
static void append(Subject *subject) {
    if (!unit_random(&subject->seed, 5)) {
        subject->stream->last_id =
            subject->count ? subject->ids[subject->count - 1] : STREAM_ID_ZERO;
    }
    StreamId id = subject->stream->last_id;
    if (unit_random(&subject->seed, 2))
        id = (StreamId){id.ms + 1 + unit_random(&subject->seed, 300)};
    id.sequence += 1 + unit_random(&subject->seed, 2);
    Slice strings[2 * MOST_PAIRS];
    stream_append(subject->stream, id, strings, content_of(id, strings));
    subject->ids[subject->count++] = id;
}

static void forget(Subject *subject, size_t first, size_t count) {
    subject->count -= count;
    memmove(subject->ids + first, subject->ids + first + count,
            (subject->count - first) * sizeof(StreamId));
}

static void erase(Subject *subject, size_t index) {
    StreamEntry entry;
    StreamId id = subject->ids[index];
    assert_true(stream_find(subject->stream, id, &entry));
    check_entry(entry, id);
    assert_true(stream_delete(subject->stream, id));
    assert_false(stream_delete(subject->stream, id));
    forget(subject, index, 1);
}

static void trim(Subject *subject, size_t surplus) {
    StreamTrim how = {.by_id = unit_random(&subject->seed, 2),
                      .approximate = unit_random(&subject->seed, 2),
                      .max_length = subject->count - surplus,
                      .min_id = subject->ids[surplus]};
    size_t removed = stream_trim(subject->stream, &how).count;
    assert_in_range(removed, how.approximate ? 0 : surplus, surplus);
    forget(subject, 0, removed);
}

/* The bounds are moved off the entries half of the time. */
static void check_range(Subject *subject, size_t first, size_t last) {
    StreamId lowest = subject->ids[first], highest = subject->ids[last];
    size_t end = last + 1;
    if (unit_random(&subject->seed, 2)) first += id_increment(&lowest);
    if (unit_random(&subject->seed, 2)) end -= id_decrement(&highest);
    StreamWalk up = stream_walk(subject->stream, lowest, highest);
    StreamWalk down = stream_walk_backwards(subject->stream, lowest, highest);
    StreamEntry entry;
    for (size_t i = first; i < end; i++) {
        assert_true(stream_next(&up, &entry));
        check_entry(entry, subject->ids[i]);
        assert_true(stream_next(&down, &entry));
        check_entry(entry, subject->ids[end - 1 - (i - first)]);
    }
    assert_false(stream_next(&up, &entry) || stream_next(&down, &entry));
}

static void take_step(Subject *subject) {
    uint64_t choice = subject->count ? unit_random(&subject->seed, 100) : 0;
    size_t index = subject->count ? unit_random(&subject->seed, subject->count) : 0;
    if (choice < 60) {
        append(subject);
    } else if (choice < 80) {
        erase(subject, choice % 2 ? index : subject->count - 1);
    } else if (choice < 83) {
        trim(subject, index % 12);
    } else {
        check_range(subject, index, MIN(index + choice % 30, subject->count - 1));
    }
    assert_int_equal(subject->stream->length, subject->count);
    assert_true(
        id_equal(subject->stream->first_id, subject->count ? subject->ids[0] : STREAM_ID_ZERO));
}

static void stream_agrees_with_a_model(void **state) {
    static const int64_t limits[][2] = {{1, 0}, {5, 0}, {100, 4096}, {0, 0}};
    DataSettings former = data_settings;
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        data_settings.stream_block_entries = limits[i][0];
        data_settings.stream_block_bytes = limits[i][1];
        Object *object = stream_new(S("key"), NO_DEADLINE);
        Subject subject = {stream_edit(&(ObjectRef){object}), .seed = i};
        for (size_t step = 1; step <= STEPS; step++) {
            take_step(&subject);
            if (step % 1000) continue;
            Object *copy = object_copy(object, S("key"));
            object_free(object);
            object = copy;
            subject.stream = stream_edit(&(ObjectRef){copy});
        }
        check_range(&subject, 0, subject.count - 1);
        object_free(object);
    }
    data_settings = former;
}

static void stream_stores_shared_names_once(void **state) {
    enum { ENTRIES = 10000, MOST_OVERHEAD = 10 };
    Slice strings[] = {S("a rather long field name"), S("0123456789")};
    DataSettings former = data_settings;
    data_settings.stream_block_entries = 100;
    Object *object = stream_new(S("key"), NO_DEADLINE);
    for (uint64_t ms = 1; ms <= ENTRIES; ms++) {
        stream_append(stream_edit(&(ObjectRef){object}), (StreamId){ms, 0}, strings, 1);
    }
    assert_in_range(object_bytes(object, 5) / ENTRIES, strings[1].length,
                    strings[1].length + MOST_OVERHEAD);
    object_free(object);
    data_settings = former;
}

UNIT_TESTS(cmocka_unit_test(stream_agrees_with_a_model),
           cmocka_unit_test(stream_stores_shared_names_once));
