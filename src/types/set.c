#include "types/set.h"

#include "base/check.h"
#include "base/hashing.h"
#include "base/memory.h"
#include "base/random.h"
#include "config/data.h"
#include "ds/integers.h"
#include "ds/pack.h"
#include "ds/sample.h"

typedef enum SetLayout {
    SET_INTEGERS_16, /* the payload is a ds/integers.h array */
    SET_INTEGERS_32,
    SET_INTEGERS_64,
    SET_PACKED, /* a 16-bit count, then the members in the order of their arrival */
    SET_TABLE,  /* the body is a Table, and each item one packed element */
} SetLayout;

enum {
    PACKED_HEADER = sizeof(uint16_t),
    /* So few that they fit in a payload in either small layout, whatever the settings say. */
    MOST_SMALL_MEMBERS = UINT16_MAX,
};

static bool has_integers(const Object *set) {
    return set->layout <= SET_INTEGERS_64;
}

static Integers integers_of(const Object *set) {
    unsigned shift = set->layout + 1;
    return (Integers){object_payload(set), set->payload_length >> shift, 1U << shift};
}

static size_t most_integers(void) {
    return (size_t)MIN(data_settings.set_integer_entries, MOST_SMALL_MEMBERS);
}

static size_t most_packed(void) {
    return (size_t)MIN(data_settings.set_packed_entries, MOST_SMALL_MEMBERS);
}

static bool is_short(Slice member) {
    return member.length <= (size_t)data_settings.set_packed_bytes;
}

static size_t packed_count(const Object *set) {
    uint16_t count;
    memcpy(&count, object_payload(set), sizeof count);
    return count;
}

static void store_packed_count(Object *set, size_t count) {
    memcpy(object_payload(set), &(uint16_t){(uint16_t)count}, PACKED_HEADER);
}

/* The member's offset in the payload, or zero. */
static size_t packed_find(const Object *set, Slice member) {
    const char *payload = object_payload(set), *end = payload + set->payload_length;
    for (const char *at = payload + PACKED_HEADER; at < end;) {
        const char *start = at;
        if (slice_equal(pack_read(&at), member)) return (size_t)(start - payload);
    }
    return 0;
}

Slice set_item_member(const void *item) {
    return pack_peek(item);
}

const Table *set_table(const Object *set) {
    return set->layout == SET_TABLE ? object_body(set) : NULL;
}

static void insert_item(Table *table, uint64_t hash, Slice member) {
    char *item = mem_alloc_packed(pack_size(member.length));
    pack_write(item, member);
    table_insert(table, hash, item, set_item_member);
}

Object *set_new(Slice key, int64_t deadline) {
    return object_new(key, TYPE_SET, SET_INTEGERS_16, 0, deadline);
}

size_t set_size(const Object *set) {
    if (has_integers(set)) return integers_of(set).count;
    return set->layout == SET_PACKED ? packed_count(set) : set_table(set)->count;
}

bool set_contains(const Object *set, Slice member) {
    if (set->layout == SET_PACKED) return packed_find(set, member);
    if (set->layout == SET_TABLE) {
        return table_find(object_body(set), hash_bytes(member), member, set_item_member);
    }
    int64_t value;
    Integers array = integers_of(set);
    return parse_int64(member, &value) && integers_find(array, value) < array.count;
}

void set_prefetch(const Object *set, Slice member) {
    if (set->layout == SET_TABLE) table_prefetch_bucket(object_body(set), hash_bytes(member));
}

SetWalk set_walk(const Object *set) {
    return (SetWalk){
        .set = set,
        .position = set->layout == SET_PACKED ? PACKED_HEADER : 0,
        .items.table = set_table(set),
    };
}

bool set_next(SetWalk *walk, Slice *member) {
    const Object *set = walk->set;
    if (set->layout == SET_TABLE) {
        const void *item = table_next(&walk->items);
        if (item) *member = set_item_member(item);
        return item;
    }
    if (set->layout == SET_PACKED) {
        if (walk->position == set->payload_length) return false;
        *member = pack_peek(object_payload(set) + walk->position);
        walk->position += pack_size(member->length);
        return true;
    }
    Integers array = integers_of(set);
    if (walk->position == array.count) return false;
    *member = integer_text(walk->digits, integers_at(array, walk->position++));
    return true;
}

static Table *table_of_members(const Object *set, size_t expected) {
    Table *table = NEW(Table);
    table_reserve(table, MAX(expected, set_size(set)));
    SetWalk walk = set_walk(set);
    for (Slice member; set_next(&walk, &member);) insert_item(table, hash_bytes(member), member);
    return table;
}

static void convert_to_table(ObjectRef *ref, size_t expected) {
    object_set_body(ref, SET_TABLE, table_of_members(ref->object, expected));
}

/* From integers. */
static void convert_to_packed(ObjectRef *ref) {
    size_t count = set_size(ref->object);
    char *members = mem_alloc(count * INTEGER_TEXT_SIZE + 1), *end = members;
    SetWalk walk = set_walk(ref->object);
    for (Slice member; set_next(&walk, &member);) end = pack_write(end, member);
    size_t length = (size_t)(end - members);
    memcpy(object_resize(ref, PACKED_HEADER + length) + PACKED_HEADER, members, length);
    mem_free(members);
    ref->object->layout = SET_PACKED;
    store_packed_count(ref->object, count);
}

/* Makes a set of integers ready for a member that is none. */
static void leave_integers(ObjectRef *ref) {
    Integers array = integers_of(ref->object);
    bool all_short = !array.count || (is_short(INTEGER_TEXT(integers_at(array, 0))) &&
                                      is_short(INTEGER_TEXT(integers_at(array, array.count - 1))));
    if (all_short && array.count < most_packed()) {
        convert_to_packed(ref);
    } else {
        convert_to_table(ref, array.count + 1);
    }
}

void set_reserve(ObjectRef *ref, size_t count) {
    if (ref->object->layout != SET_TABLE && count > MAX(most_integers(), most_packed())) {
        convert_to_table(ref, count);
    }
}

/* One resize and one pass, however many the values are. Returns how many were absent. */
static size_t add_integers(ObjectRef *ref, int64_t *values, size_t count) {
    Integers array = integers_of(ref->object);
    count = integers_keep_absent(array, values, count);
    if (!count) return 0;
    unsigned needed = MAX(integers_width_for(values[0]), integers_width_for(values[count - 1]));
    unsigned width = MAX(array.width, needed);
    array.data = object_resize(ref, (array.count + count) * width);
    integers_merge(array, values, count, width);
    ref->object->layout = width == 8   ? SET_INTEGERS_64
                          : width == 4 ? SET_INTEGERS_32
                                       : SET_INTEGERS_16;
    if (array.count + count > most_integers()) convert_to_table(ref, 0);
    return count;
}

static bool add_to_table(Table *table, uint64_t hash, Slice member) {
    if (table_find(table, hash, member, set_item_member)) return false;
    insert_item(table, hash, member);
    return true;
}

/* Returns false if the set has outgrown the layout. */
static bool append_packed(ObjectRef *ref, Slice member) {
    size_t count = packed_count(ref->object), length = ref->object->payload_length;
    size_t grown = length + pack_size(member.length);
    if (count >= most_packed() || !is_short(member) || grown > OBJECT_LARGEST_PAYLOAD) return false;
    pack_write(object_resize(ref, grown) + length, member);
    store_packed_count(ref->object, count + 1);
    return true;
}

bool set_add(ObjectRef *ref, Slice member) {
    if (has_integers(ref->object)) {
        int64_t value;
        if (parse_int64(member, &value)) return add_integers(ref, &value, 1);
        leave_integers(ref);
    }
    if (ref->object->layout == SET_PACKED) {
        if (packed_find(ref->object, member)) return false;
        if (append_packed(ref, member)) return true;
        convert_to_table(ref, packed_count(ref->object) + 1);
    }
    return add_to_table(object_body(ref->object), hash_bytes(member), member);
}

/* Hashes a few members ahead of adding them, so that their cache misses overlap. */
static size_t add_all_to_table(Table *table, const Slice *members, size_t count) {
    enum { AHEAD = 16 };
    uint64_t hashes[AHEAD];
    size_t added = 0;
    for (size_t first = 0; first < count; first += AHEAD) {
        size_t batch = MIN(count - first, AHEAD);
        for (size_t i = 0; i < batch; i++) {
            hashes[i] = hash_bytes(members[first + i]);
            table_prefetch_bucket(table, hashes[i]);
        }
        for (size_t i = 0; i < batch; i++)
            added += add_to_table(table, hashes[i], members[first + i]);
    }
    return added;
}

/* As in Valkey, a batch too large for the layout converts the set, even if its members repeat. */
static void expect_batch(ObjectRef *ref, Slice first, size_t count) {
    const Object *set = ref->object;
    if (set->layout == SET_TABLE) return;
    int64_t value;
    bool integers = has_integers(set) && (set->payload_length || parse_int64(first, &value));
    if (count > (integers ? most_integers() : most_packed())) {
        if (has_integers(set) && !set->payload_length && count <= most_packed()) {
            convert_to_packed(ref);
        } else {
            convert_to_table(ref, count);
        }
    }
}

/* Parses members until one is no integer or the batch is full. */
static size_t parse_batch(const Slice *members, size_t count, int64_t values[INTEGERS_BATCH]) {
    size_t parsed = 0;
    count = MIN(count, INTEGERS_BATCH);
    while (parsed < count && parse_int64(members[parsed], &values[parsed])) parsed++;
    return parsed;
}

/* Packs members into an empty set with one resize. Returns false, having done nothing, unless they
 * belong in a pack. A filter spares nearly all of them the search for a repeat. */
static bool fill_packed(ObjectRef *ref, const Slice *members, size_t count) {
    enum { FILTER_WORDS = 32 };
    size_t length = PACKED_HEADER, kept = 0;
    int64_t value;
    if (count > most_packed() || parse_int64(members[0], &value)) return false;
    for (size_t i = 0; i < count; i++) {
        if (!is_short(members[i])) return false;
        length += pack_size(members[i].length);
    }
    if (length > OBJECT_LARGEST_PAYLOAD) return false;
    uint64_t filter[FILTER_WORDS] = {0};
    char *payload = object_resize(ref, length), *end = payload + PACKED_HEADER;
    for (size_t i = 0; i < count; i++) {
        uint64_t hash = hash_bytes(members[i]), bit = (uint64_t)1 << hash % 64;
        uint64_t *word = &filter[hash / 64 % FILTER_WORDS];
        bool repeated = false;
        for (const char *at = payload + PACKED_HEADER; (*word & bit) && at < end && !repeated;) {
            repeated = slice_equal(pack_read(&at), members[i]);
        }
        if (repeated) continue;
        *word |= bit;
        end = pack_write(end, members[i]);
        kept++;
    }
    object_resize(ref, (size_t)(end - payload));
    ref->object->layout = SET_PACKED;
    store_packed_count(ref->object, kept);
    return true;
}

size_t set_add_all(ObjectRef *ref, const Slice *members, size_t count) {
    if (count > 1 && !ref->object->payload_length && fill_packed(ref, members, count)) {
        return packed_count(ref->object);
    }
    size_t added = 0, done = 0;
    if (count) expect_batch(ref, members[0], count);
    while (done < count && ref->object->layout != SET_TABLE) {
        int64_t values[INTEGERS_BATCH];
        size_t parsed =
            has_integers(ref->object) ? parse_batch(members + done, count - done, values) : 0;
        added += parsed ? add_integers(ref, values, parsed) : set_add(ref, members[done]);
        done += MAX(parsed, 1);
    }
    if (done == count) return added;
    return added + add_all_to_table(object_body(ref->object), members + done, count - done);
}

static bool remove_from_table(Table *table, Slice member) {
    uint64_t hash = hash_bytes(member);
    void *item = table_find(table, hash, member, set_item_member);
    if (!item) return false;
    table_remove(table, hash, item, set_item_member);
    mem_free(item);
    return true;
}

bool set_remove(ObjectRef *ref, Slice member) {
    const Object *set = ref->object;
    if (set->layout == SET_TABLE) return remove_from_table(object_body(set), member);
    if (set->layout == SET_PACKED) {
        size_t offset = packed_find(set, member);
        if (!offset) return false;
        object_splice(ref, offset, pack_size(member.length), 0);
        store_packed_count(ref->object, packed_count(ref->object) - 1);
        return true;
    }
    int64_t value;
    Integers array = integers_of(set);
    size_t index = parse_int64(member, &value) ? integers_find(array, value) : array.count;
    if (index == array.count) return false;
    object_splice(ref, index * array.width, array.width, 0);
    return true;
}

/* Moves a walk of a small set on by so many members, and returns the one after them. */
static Slice member_after(SetWalk *walk, size_t skipped) {
    Slice member = {0};
    if (has_integers(walk->set)) {
        walk->position += skipped;
        skipped = 0;
    }
    for (size_t i = 0; i <= skipped; i++) set_next(walk, &member);
    return member;
}

Slice set_random(const Object *set, char digits[INTEGER_TEXT_SIZE]) {
    if (set->layout == SET_TABLE) return set_item_member(table_random(object_body(set)));
    size_t rank = random_below(set_size(set));
    if (has_integers(set)) return integer_text(digits, integers_at(integers_of(set), rank));
    const char *at = object_payload(set) + PACKED_HEADER;
    while (rank--) pack_read(&at);
    return pack_peek(at);
}

typedef struct Visitor {
    SetVisit visit;
    void *context;
} Visitor;

static void visit_item(void *item, void *context) {
    const Visitor *visitor = context;
    visitor->visit(set_item_member(item), visitor->context);
}

void set_sample(const Object *set, size_t count, SetVisit visit, void *context) {
    if (set->layout == SET_TABLE) {
        sample_table(object_body(set), count, visit_item, &(Visitor){visit, context});
        return;
    }
    size_t *ranks = sample_ranks(set_size(set), count);
    SetWalk walk = set_walk(set);
    for (size_t i = 0, passed = 0; i < count; passed = ranks[i++] + 1) {
        visit(member_after(&walk, ranks[i] - passed), context);
    }
    mem_free(ranks);
}

void set_sample_repeating(const Object *set, size_t count, SetVisit visit, void *context) {
    if (set->layout != SET_PACKED) {
        char digits[INTEGER_TEXT_SIZE];
        while (count--) visit(set_random(set, digits), context);
        return;
    }
    size_t size = packed_count(set);
    Slice *members = mem_alloc(size * sizeof *members);
    const char *at = object_payload(set) + PACKED_HEADER;
    for (size_t i = 0; i < size; i++) members[i] = pack_read(&at);
    while (count--) visit(members[random_below(size)], context);
    mem_free(members);
}

static const char *encoding(const Object *set) {
    return has_integers(set) ? "intset" : set->layout == SET_PACKED ? "listpack" : "hashtable";
}

static void free_body(Object *set) {
    table_free(object_body(set), mem_free);
    mem_free(object_body(set));
}

static void *copy_body(const Object *set) {
    return table_of_members(set, 0);
}

static size_t body_bytes(const Object *set, size_t samples) {
    const Table *table = object_body(set);
    TableWalk walk = {.table = table};
    size_t measured = samples ? MIN(samples, table->count) : table->count, bytes = 0;
    for (size_t i = 0; i < measured; i++) bytes += mem_size(table_next(&walk));
    if (measured < table->count) bytes = bytes / measured * table->count;
    return mem_size(table) + table_bytes(table) + bytes;
}

static size_t body_blocks(const Object *set) {
    return set_size(set);
}

const TypeMethods set_methods = {
    .layouts_with_body = 1 << SET_TABLE,
    .encoding = encoding,
    .free_body = free_body,
    .copy_body = copy_body,
    .body_bytes = body_bytes,
    .body_blocks = body_blocks,
};
