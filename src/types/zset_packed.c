#include "types/zset_packed.h"

#include "base/memory.h"

static unsigned size_of_score(double score) {
    if (score < INT32_MIN || score > INT32_MAX || score != (int32_t)score) return sizeof(double);
    return score < INT16_MIN || score > INT16_MAX ? sizeof(int32_t) : sizeof(int16_t);
}

static void write_record(PackedZset *pack, size_t rank, size_t offset, double score) {
    ZsetRecord *record = zpack_record(pack, rank);
    record->offset = (uint16_t)offset;
    switch (pack->score_size) {
    case sizeof(int16_t): record->small = (int16_t)score; break;
    case sizeof(int32_t): record->medium = (int32_t)score; break;
    default: record->real = score == 0 ? 0 : score;
    }
}

static size_t offset_in(const PackedZset *pack, const void *place) {
    return (size_t)((const char *)place - (const char *)pack);
}

static size_t member_bytes(const Object *object) {
    const PackedZset *pack = zpack_of(object);
    return object->payload_length - offset_in(pack, zpack_members(pack));
}

/* Writes the payload anew, with scores of this size and without `dropped` ranks from `first` on. */
static NOINLINE void repack(ObjectRef *ref, unsigned score_size, size_t first, size_t dropped) {
    const PackedZset *former = zpack_of(ref->object);
    PackedZset *pack = mem_alloc(ref->object->payload_length + former->count * score_size);
    *pack = (PackedZset){(uint16_t)(former->count - dropped), (uint8_t)score_size};
    char *members = zpack_members(pack), *end = members;
    for (size_t rank = 0; rank < pack->count; rank++) {
        size_t source = rank < first ? rank : rank + dropped;
        write_record(pack, rank, (size_t)(end - members), zpack_score(former, source));
        end = pack_write(end, zpack_member(former, source));
    }
    size_t length = offset_in(pack, end);
    memcpy(object_resize(ref, length), pack, length);
    mem_free(pack);
}

static ALWAYS_INLINE PackedZset *widen_for(ObjectRef *ref, double score) {
    PackedZset *pack = zpack_of(ref->object);
    if (pack->score_size == sizeof(double) || size_of_score(score) <= pack->score_size) return pack;
    repack(ref, size_of_score(score), 0, 0);
    return zpack_of(ref->object);
}

/* Two bytes rule out most members: the first of the length, and the last of a short name. */
size_t zpack_find(const PackedZset *pack, Slice member) {
    char length[sizeof(uint64_t)];
    pack_write_length(length, member.length);
    size_t last_at = member.length < PACK_TWO_BYTES ? member.length : 0;
    char first = length[0], last = last_at ? member.data[last_at - 1] : first;
    const char *members = zpack_members(pack), *record = pack->records;
    size_t record_size = zpack_record_size(pack), rank = 0;
    for (; record < members; record += record_size, rank++) {
        const char *other = members + ((const ZsetRecord *)record)->offset;
        if (other[0] != first || other[last_at] != last) continue;
        if (slice_equal(pack_peek(other), member)) break;
    }
    return rank;
}

static ALWAYS_INLINE size_t count_before(const PackedZset *pack, const Cut *cut) {
    const char *members = zpack_members(pack);
    size_t low = 0, high = pack->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const char *member = members + zpack_record(pack, middle)->offset;
        if (cut_follows(cut, zpack_score(pack, middle), member)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

size_t zpack_count_before(const PackedZset *pack, const Cut *cut) {
    return count_before(pack, cut);
}

bool zpack_has_room(const Object *object, Slice member) {
    return member_bytes(object) + pack_size(member.length) <= UINT16_MAX;
}

bool zpack_fill(ObjectRef *ref, const ZsetEntry *entries, size_t count) {
    size_t bytes = 0, score_size = sizeof(int16_t);
    for (size_t i = 0; i < count; i++) {
        if (i && zset_compare_entries(&entries[i - 1], &entries[i]) > 0) return false;
        bytes += pack_size(entries[i].member.length);
        score_size = MAX(score_size, size_of_score(entries[i].score));
    }
    if (bytes > UINT16_MAX) return false;
    PackedZset header = {(uint16_t)count, (uint8_t)score_size};
    size_t length = sizeof header + count * zpack_record_size(&header) + bytes;
    PackedZset *pack = (PackedZset *)object_resize(ref, length);
    *pack = header;
    char *members = zpack_members(pack), *end = members;
    for (size_t rank = 0; rank < count; rank++) {
        write_record(pack, rank, (size_t)(end - members), entries[rank].score);
        end = pack_write(end, entries[rank].member);
    }
    return true;
}

void zpack_insert(ObjectRef *ref, Slice member, double score) {
    PackedZset *pack = widen_for(ref, score);
    size_t rank = count_before(pack, &(Cut){CUT_BY_BOTH, false, score, member});
    size_t offset = member_bytes(ref->object), length = ref->object->payload_length;
    size_t record_size = zpack_record_size(pack);
    pack = (PackedZset *)object_resize(ref, length + record_size + pack_size(member.length));
    char *record = (char *)zpack_record(pack, rank);
    memmove(record + record_size, record, length - offset_in(pack, record));
    pack->count++;
    write_record(pack, rank, offset, score);
    pack_write(zpack_members(pack) + offset, member);
}

void zpack_rescore(ObjectRef *ref, size_t rank, double score) {
    PackedZset *pack = widen_for(ref, score);
    size_t offset = zpack_record(pack, rank)->offset, record_size = zpack_record_size(pack);
    size_t target = count_before(pack, &(Cut){CUT_BY_BOTH, false, score, zpack_member(pack, rank)});
    if (target > rank) target--;
    if (target > rank) {
        memmove(zpack_record(pack, rank), zpack_record(pack, rank + 1),
                (target - rank) * record_size);
    } else if (target < rank) {
        memmove(zpack_record(pack, target + 1), zpack_record(pack, target),
                (rank - target) * record_size);
    }
    write_record(pack, target, offset, score);
}

static void remove_one(ObjectRef *ref, size_t rank) {
    PackedZset *pack = zpack_of(ref->object);
    size_t offset = zpack_record(pack, rank)->offset, record_size = zpack_record_size(pack);
    size_t member_size = pack_size(zpack_member(pack, rank).length);
    char *record = (char *)zpack_record(pack, rank), *member = zpack_members(pack) + offset;
    memmove(record, record + record_size, (size_t)(member - record) - record_size);
    pack->count--;
    for (size_t i = 0; i < pack->count; i++) {
        ZsetRecord *other = zpack_record(pack, i);
        other->offset -= other->offset > offset ? member_size : 0;
    }
    object_splice(ref, offset_in(pack, member) - record_size, record_size + member_size, 0);
}

void zpack_remove(ObjectRef *ref, size_t first, size_t count) {
    if (count == 1) {
        remove_one(ref, first);
    } else {
        repack(ref, zpack_of(ref->object)->score_size, first, count);
    }
}
