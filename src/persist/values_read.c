/* Values from every RDB encoding there has been. Streams have a file of their own. */
#include <math.h>

#include "base/hashing.h"
#include "base/real.h"
#include "persist/compact.h"
#include "persist/values.h"
#include "types/hash.h"
#include "types/list.h"
#include "types/set.h"
#include "types/string.h"
#include "types/zset.h"

enum { BATCH_STRINGS = 512, BATCH_BYTES = 32 * KIB };

/* Gathers a collection's strings and hands them to its type in batches, so that a small one is
 * sized once and a large one overlaps its cache misses. Their bytes wait in the reader's `held`. */
typedef struct Builder {
    RdbReader *reader;
    ObjectRef ref;
    uint64_t offset; /* where it starts, which sets it apart in a census */
    bool complete;   /* no batch follows the one that is being gathered */
    size_t handed_over, count;
    Slice strings[BATCH_STRINGS]; /* only their lengths, until they are handed over */
    double scores[BATCH_STRINGS];
} Builder;

static bool are_distinct(const Slice *strings, size_t count) {
    uint16_t slots[2 * BATCH_STRINGS]; /* a string's index plus one, or zero */
    size_t mask = SIZE_MAX >> __builtin_clzll(2 * count - 1);
    memset(slots, 0, (mask + 1) * sizeof *slots);
    for (size_t i = 0; i < count; i++) {
        size_t slot = hash_bytes(strings[i]) & mask;
        for (; slots[slot]; slot = (slot + 1) & mask) {
            if (slice_equal(strings[slots[slot] - 1], strings[i])) return false;
        }
        slots[slot] = (uint16_t)(i + 1);
    }
    return true;
}

/* The first batch, which is usually the only one, replaces the empty set. */
static bool start_zset(Builder *builder, size_t count) {
    if (!are_distinct(builder->strings, count)) return false;
    ZsetEntry entries[BATCH_STRINGS];
    for (size_t i = 0; i < count; i++) {
        entries[i] = (ZsetEntry){builder->strings[i], builder->scores[i]};
    }
    Object *empty = builder->ref.object;
    builder->ref.object = zset_of_entries(object_key(empty), entries, count);
    object_set_deadline(&builder->ref, object_deadline(empty));
    object_free(empty);
    return true;
}

static bool add_to_zset(Builder *builder, size_t count) {
    if (!builder->handed_over && !zset_table(builder->ref.object))
        return start_zset(builder, count);
    for (size_t i = 0; i < count; i++) {
        if (!zset_add(&builder->ref, builder->strings[i], builder->scores[i])) return false;
    }
    return true;
}

/* Instead of adding them. Only a collection of several batches needs the census. */
static bool check_batch(Builder *builder, size_t count) {
    Slice *names = builder->strings;
    if (builder->ref.object->type == TYPE_LIST) return true;
    if (builder->ref.object->type == TYPE_HASH) {
        count /= 2;
        for (size_t i = 0; i < count; i++) names[i] = names[2 * i];
    }
    if (builder->complete && !builder->handed_over) return are_distinct(names, count);
    for (size_t i = 0; i < count; i++) {
        if (!census_note(builder->reader->census, builder->offset, names[i])) return false;
    }
    return true;
}

/* Were they all new? */
static bool add_batch(Builder *builder, size_t count, int64_t deadline) {
    if (builder->ref.object->type == TYPE_HASH && count % 2) {
        return rdb_fail(builder->reader, "a field has no value");
    }
    if (builder->reader->census) return check_batch(builder, count);
    switch (builder->ref.object->type) {
    case TYPE_LIST: list_push(&builder->ref, LIST_TAIL, builder->strings, count); return true;
    case TYPE_SET: return set_add_all(&builder->ref, builder->strings, count) == count;
    case TYPE_ZSET: return add_to_zset(builder, count);
    default: return hash_put(&builder->ref, builder->strings, count / 2, deadline) == count / 2;
    }
}

/* The deadline is for fields. */
static void hand_over(Builder *builder, int64_t deadline) {
    RdbReader *reader = builder->reader;
    size_t count = builder->count;
    const char *bytes = reader->held.data;
    builder->count = reader->held.length = 0;
    if (!count || reader->failed) return;
    for (size_t i = 0; i < count; bytes += builder->strings[i++].length) {
        builder->strings[i].data = bytes;
    }
    if (!add_batch(builder, count, deadline)) rdb_fail(reader, "an element has come twice");
    builder->handed_over += count;
}

static ALWAYS_INLINE void gather(Builder *builder, Slice string) {
    buffer_append(&builder->reader->held, string);
    builder->strings[builder->count++].length = string.length;
}

/* A batch ends at an even count, so that no field is parted from its value. */
static ALWAYS_INLINE void hand_over_if_full(Builder *builder) {
    bool full = builder->count == BATCH_STRINGS || builder->reader->held.length >= BATCH_BYTES;
    if (UNLIKELY(full) && builder->count % 2 == 0) hand_over(builder, NO_DEADLINE);
}

static ALWAYS_INLINE void add_string(Builder *builder, Slice string) {
    gather(builder, string);
    hand_over_if_full(builder);
}

static size_t room_for(const Builder *builder, uint64_t count) {
    return builder->reader->census ? 0 : rdb_plausible(builder->reader, count);
}

/* Lists, sets and hashes without deadlines. */

static void read_plain(Builder *builder) {
    RdbReader *reader = builder->reader;
    ObjectType type = builder->ref.object->type;
    uint64_t count = rdb_read_count(reader);
    if (type == TYPE_SET) set_reserve(&builder->ref, room_for(builder, count));
    if (type == TYPE_HASH) hash_reserve(&builder->ref, room_for(builder, count));
    for (; count && !reader->failed; count--) {
        add_string(builder, rdb_read_element(reader));
        if (type == TYPE_HASH) add_string(builder, rdb_read_element(reader));
    }
}

static void read_compact(Builder *builder, CompactFormat format) {
    Compact compact = compact_read(builder->reader, format);
    for (CompactItem item; compact_next(&compact, &item);) add_string(builder, compact_text(&item));
}

/* A long list is a run of compact arrays. Among listpacks, a large element may stand alone. */
static void read_list_nodes(Builder *builder, CompactFormat format) {
    enum { NODE_PLAIN = 1, NODE_PACKED = 2 };
    RdbReader *reader = builder->reader;
    for (uint64_t nodes = rdb_read_count(reader); nodes && !reader->failed; nodes--) {
        uint64_t kind = format == COMPACT_LISTPACK ? rdb_read_length(reader) : NODE_PACKED;
        if (kind == NODE_PACKED) {
            read_compact(builder, format);
        } else if (kind == NODE_PLAIN) {
            add_string(builder, rdb_read_element(reader));
        } else {
            rdb_fail(reader, "a list has a node of no known kind");
        }
    }
}

/* Hashes with deadlines. */

/* For the name and value that have just been gathered. */
static void add_timed_field(Builder *builder, int64_t deadline) {
    if (deadline < NO_DEADLINE) rdb_fail(builder->reader, "a field's expiry is out of range");
    if (deadline != NO_DEADLINE && deadline < builder->reader->expired_before) builder->count = 0;
    hand_over(builder, deadline);
}

static void read_valkey_timed_hash(Builder *builder) {
    RdbReader *reader = builder->reader;
    for (uint64_t count = rdb_read_count(reader); count && !reader->failed; count--) {
        gather(builder, rdb_read_element(reader));
        gather(builder, rdb_read_element(reader));
        add_timed_field(builder, rdb_read_time(reader));
    }
}

/* Times count from one at `earliest`, which leaves zero for none. */
static void read_redis_timed_hash(Builder *builder, int64_t earliest) {
    RdbReader *reader = builder->reader;
    for (uint64_t count = rdb_read_count(reader); count && !reader->failed; count--) {
        uint64_t time = rdb_read_length(reader);
        gather(builder, rdb_read_element(reader));
        gather(builder, rdb_read_element(reader));
        add_timed_field(builder, time ? (int64_t)((uint64_t)earliest + time - 1) : NO_DEADLINE);
    }
}

static void read_redis_timed_listpack(Builder *builder) {
    Compact compact = compact_read(builder->reader, COMPACT_LISTPACK);
    for (CompactItem item; compact_next(&compact, &item);) {
        gather(builder, compact_text(&item));
        gather(builder, compact_expect_text(&compact, &item));
        int64_t time = compact_expect_integer(&compact);
        add_timed_field(builder, time ? clock_from_unix(time) : NO_DEADLINE);
    }
}

static void read_timed_hash(Builder *builder, RdbType type) {
    RdbReader *reader = builder->reader;
    if (reader->version == RDB_VALKEY) {
        read_valkey_timed_hash(builder);
        return;
    }
    int64_t earliest = type >= RDB_REDIS_HASH_TIMED ? rdb_read_time(reader) : clock_from_unix(1);
    if (type == RDB_REDIS_HASH_TIMED || type == RDB_REDIS_EARLY_HASH_TIMED) {
        read_redis_timed_hash(builder, earliest);
    } else {
        read_redis_timed_listpack(builder);
    }
}

/* Sorted sets. */

/* For the member that has just been gathered. */
static void add_score(Builder *builder, double score) {
    if (isnan(score)) rdb_fail(builder->reader, "a score is not a number");
    builder->scores[builder->count - 1] = score;
    hand_over_if_full(builder);
}

static double score_of_text(Slice text) {
    double score;
    return parse_double(text, &score) ? score : NAN;
}

static double read_text_score(RdbReader *reader) {
    enum { NOT_A_NUMBER = 253, ABOVE_ALL = 254, BELOW_ALL = 255 };
    unsigned length = rdb_read_byte(reader);
    if (length < NOT_A_NUMBER) return score_of_text(rdb_read_bytes(reader, length));
    return length == ABOVE_ALL ? INFINITY : length == BELOW_ALL ? -INFINITY : NAN;
}

static void read_plain_zset(Builder *builder, double (*read_score)(RdbReader *)) {
    RdbReader *reader = builder->reader;
    uint64_t count = rdb_read_count(reader);
    zset_expect(&builder->ref, room_for(builder, count));
    for (; count && !reader->failed; count--) {
        gather(builder, rdb_read_element(reader));
        add_score(builder, read_score(reader));
    }
}

static void read_compact_zset(Builder *builder, CompactFormat format) {
    Compact compact = compact_read(builder->reader, format);
    for (CompactItem item; compact_next(&compact, &item);) {
        gather(builder, compact_text(&item));
        if (!compact_next(&compact, &item)) rdb_fail(builder->reader, "a member has no score");
        add_score(builder, item.text.data ? score_of_text(item.text) : (double)item.integer);
    }
}

/* Choosing by type. */

typedef enum Shape {
    SHAPE_UNKNOWN,
    SHAPE_PLAIN,
    SHAPE_COMPACT,
    SHAPE_NODES,
    SHAPE_TIMED,
} Shape;

static const struct Encoding {
    ObjectType type;
    Shape shape;
    CompactFormat format;
} collections[] = {
    [RDB_LIST] = {TYPE_LIST, SHAPE_PLAIN},
    [RDB_LIST_ZIPLIST] = {TYPE_LIST, SHAPE_COMPACT, COMPACT_ZIPLIST},
    [RDB_LIST_ZIPLISTS] = {TYPE_LIST, SHAPE_NODES, COMPACT_ZIPLIST},
    [RDB_LIST_LISTPACKS] = {TYPE_LIST, SHAPE_NODES, COMPACT_LISTPACK},
    [RDB_SET] = {TYPE_SET, SHAPE_PLAIN},
    [RDB_SET_INTSET] = {TYPE_SET, SHAPE_COMPACT, COMPACT_INTSET},
    [RDB_SET_LISTPACK] = {TYPE_SET, SHAPE_COMPACT, COMPACT_LISTPACK},
    [RDB_ZSET] = {TYPE_ZSET, SHAPE_PLAIN},
    [RDB_ZSET_TEXT_SCORES] = {TYPE_ZSET, SHAPE_PLAIN},
    [RDB_ZSET_ZIPLIST] = {TYPE_ZSET, SHAPE_COMPACT, COMPACT_ZIPLIST},
    [RDB_ZSET_LISTPACK] = {TYPE_ZSET, SHAPE_COMPACT, COMPACT_LISTPACK},
    [RDB_HASH] = {TYPE_HASH, SHAPE_PLAIN},
    [RDB_HASH_ZIPMAP] = {TYPE_HASH, SHAPE_COMPACT, COMPACT_ZIPMAP},
    [RDB_HASH_ZIPLIST] = {TYPE_HASH, SHAPE_COMPACT, COMPACT_ZIPLIST},
    [RDB_HASH_LISTPACK] = {TYPE_HASH, SHAPE_COMPACT, COMPACT_LISTPACK},
    [RDB_VALKEY_HASH_TIMED] = {TYPE_HASH, SHAPE_TIMED},
    [RDB_REDIS_EARLY_HASH_TIMED_LISTPACK] = {TYPE_HASH, SHAPE_TIMED},
    [RDB_REDIS_HASH_TIMED] = {TYPE_HASH, SHAPE_TIMED},
    [RDB_REDIS_HASH_TIMED_LISTPACK] = {TYPE_HASH, SHAPE_TIMED},
};

static Object *new_collection(ObjectType type, Slice key, int64_t deadline) {
    if (type == TYPE_SET) return set_new(key, deadline);
    if (type == TYPE_HASH) return hash_new(key, deadline);
    ObjectRef ref = {.object = type == TYPE_LIST ? list_new(key) : zset_new(key)};
    object_set_deadline(&ref, deadline);
    return ref.object;
}

static void read_elements(Builder *builder, RdbType type) {
    const struct Encoding *encoding = &collections[type];
    if (encoding->type == TYPE_ZSET && encoding->shape == SHAPE_PLAIN) {
        read_plain_zset(builder, type == RDB_ZSET ? rdb_read_double : read_text_score);
    } else if (encoding->type == TYPE_ZSET) {
        read_compact_zset(builder, encoding->format);
    } else if (encoding->shape == SHAPE_PLAIN) {
        read_plain(builder);
    } else if (encoding->shape == SHAPE_COMPACT) {
        read_compact(builder, encoding->format);
    } else if (encoding->shape == SHAPE_NODES) {
        read_list_nodes(builder, encoding->format);
    } else {
        read_timed_hash(builder, type);
    }
}

static NOINLINE Object *read_collection(RdbReader *reader, RdbType type, Slice key,
                                        int64_t deadline) {
    Builder builder; /* its arrays are too large to zero for every key */
    builder.reader = reader;
    builder.ref = (ObjectRef){new_collection(collections[type].type, key, deadline)};
    builder.handed_over = builder.count = reader->held.length = 0;
    builder.offset = rdb_offset(reader);
    builder.complete = false;
    read_elements(&builder, type);
    builder.complete = true;
    hand_over(&builder, NO_DEADLINE);
    if (builder.handed_over && !reader->failed) return builder.ref.object;
    object_free(builder.ref.object);
    return NULL;
}

/* The identifier's top bits are nine letters of six bits each. */
void rdb_refuse_module(RdbReader *reader) {
    static const char letters[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    enum { NAME_LENGTH = 9, LETTER_BITS = 6 };
    uint64_t id = rdb_read_length(reader);
    char name[NAME_LENGTH + 1] = "";
    for (size_t i = 0; i < NAME_LENGTH; i++, id <<= LETTER_BITS) {
        name[i] = letters[id >> (64 - LETTER_BITS)];
    }
    rdb_refuse(reader, "data of the module type \"%s\"", name);
}

static unsigned last_type_of(unsigned version) {
    if (version == RDB_VALKEY) return RDB_VALKEY_HASH_TIMED;
    return version > RDB_COMMON ? RDB_REDIS_ARRAY : RDB_STREAM;
}

static bool is_stream(unsigned type) {
    return type == RDB_STREAM_FIRST || type == RDB_STREAM_COUNTED || type == RDB_STREAM ||
           type == RDB_REDIS_STREAM_PRODUCERS || type == RDB_REDIS_STREAM_NACKS;
}

Object *rdb_read_value(RdbReader *reader, unsigned type, Slice key, int64_t deadline) {
    if (type == RDB_STRING) {
        Slice value = rdb_read_string(reader);
        return reader->failed ? NULL : string_new(key, reader->census ? S("") : value, deadline);
    }
    if (type <= last_type_of(reader->version)) {
        if (type < COUNT_OF(collections) && collections[type].shape != SHAPE_UNKNOWN) {
            return read_collection(reader, type, key, deadline);
        }
        if (is_stream(type)) return rdb_read_stream(reader, type, key, deadline);
        if (type == RDB_MODULE || type == RDB_EARLY_MODULE) rdb_refuse_module(reader);
        if (type == RDB_REDIS_ARRAY) rdb_refuse(reader, "an array");
    }
    rdb_fail(reader, "RDB version %u has no type %u", reader->version, type);
    return NULL;
}

/* Passing over values. */

static void skip_strings(RdbReader *reader, unsigned strings_each, size_t bytes_each) {
    for (uint64_t count = rdb_read_count(reader); count && !reader->failed; count--) {
        for (unsigned i = 0; i < strings_each; i++) rdb_skip_string(reader);
        rdb_read_bytes(reader, bytes_each);
    }
}

static void skip_lengths(RdbReader *reader, unsigned count) {
    while (count--) rdb_read_length(reader);
}

static void skip_stream(RdbReader *reader) {
    enum { ID_BYTES = 16, TIME_BYTES = 8, STREAM_COUNTERS = 8, GROUP_COUNTERS = 3 };
    skip_strings(reader, 2, 0);
    skip_lengths(reader, STREAM_COUNTERS);
    for (uint64_t groups = rdb_read_count(reader); groups && !reader->failed; groups--) {
        rdb_skip_string(reader);
        skip_lengths(reader, GROUP_COUNTERS);
        for (uint64_t pending = rdb_read_count(reader); pending && !reader->failed; pending--) {
            rdb_read_bytes(reader, ID_BYTES + TIME_BYTES);
            rdb_read_length(reader);
        }
        for (uint64_t members = rdb_read_count(reader); members && !reader->failed; members--) {
            rdb_skip_string(reader);
            rdb_read_bytes(reader, (size_t)2 * TIME_BYTES);
            skip_strings(reader, 0, ID_BYTES);
        }
    }
}

bool rdb_skip_key(RdbReader *reader, unsigned type) {
    bool compact = type < COUNT_OF(collections) && collections[type].shape == SHAPE_COMPACT;
    if (type > last_type_of(reader->version)) return false;
    rdb_skip_string(reader);
    if (type == RDB_STRING || compact) {
        rdb_skip_string(reader);
    } else if (type == RDB_LIST || type == RDB_SET || type == RDB_LIST_ZIPLISTS) {
        skip_strings(reader, 1, 0);
    } else if (type == RDB_HASH) {
        skip_strings(reader, 2, 0);
    } else if (type == RDB_ZSET) {
        skip_strings(reader, 1, sizeof(double));
    } else if (type == RDB_VALKEY_HASH_TIMED && reader->version == RDB_VALKEY) {
        skip_strings(reader, 2, sizeof(int64_t));
    } else if (type == RDB_LIST_LISTPACKS) {
        for (uint64_t nodes = rdb_read_count(reader); nodes && !reader->failed; nodes--) {
            rdb_read_length(reader);
            rdb_skip_string(reader);
        }
    } else if (type == RDB_STREAM) {
        skip_stream(reader);
    } else {
        return false;
    }
    return !reader->failed;
}

void rdb_read_library(RdbReader *reader, SliceList *sources) {
    Slice source = rdb_read_string(reader);
    slice_list_append(sources, (Slice){mem_copy_text(source), source.length});
}

void rdb_free_libraries(SliceList *sources) {
    for (size_t i = 0; i < sources->count; i++) mem_free((char *)sources->items[i].data);
    slice_list_free(sources);
}
