/* The layout of a small sorted set, wholly inside its object's payload:
 *
 *     count | score size | a record for each member, by rank | the members, in any order
 *
 * A record is a member's offset and its score. Records have one size, so they are searched by
 * halves, and a new score moves no member. Scores take two or four bytes for as long as all are
 * integers that fit. Only zset.c uses this. */
#pragma once

#include "ds/ranking.h"
#include "types/object.h"
#include "types/zset_entry.h"

typedef struct __attribute__((packed, may_alias)) PackedZset {
    uint16_t count;
    uint8_t score_size;
    char records[];
} PackedZset;

typedef struct __attribute__((packed, may_alias)) ZsetRecord {
    uint16_t offset; /* from the first member */
    union __attribute__((packed)) {
        int16_t small;
        int32_t medium;
        double real;
    };
} ZsetRecord;

static inline PackedZset *zpack_of(const Object *object) {
    return (PackedZset *)object_payload(object);
}

static inline size_t zpack_record_size(const PackedZset *pack) {
    return sizeof(uint16_t) + pack->score_size;
}

static inline ZsetRecord *zpack_record(const PackedZset *pack, size_t rank) {
    return (ZsetRecord *)(pack->records + rank * zpack_record_size(pack));
}

static inline char *zpack_members(const PackedZset *pack) {
    return (char *)zpack_record(pack, pack->count);
}

static inline Slice zpack_member(const PackedZset *pack, size_t rank) {
    return pack_peek(zpack_members(pack) + zpack_record(pack, rank)->offset);
}

static inline double zpack_score(const PackedZset *pack, size_t rank) {
    const ZsetRecord *record = zpack_record(pack, rank);
    if (pack->score_size == sizeof(double)) return record->real;
    return pack->score_size == sizeof(int32_t) ? record->medium : record->small;
}

/* The member's rank, or the count if it is absent. */
size_t zpack_find(const PackedZset *pack, Slice member);

size_t zpack_count_before(const PackedZset *pack, const Cut *cut);

/* Would the offsets still fit with this member added? */
bool zpack_has_room(const Object *object, Slice member);

/* Gives an empty set these entries with one resize. Returns false, having done nothing, unless they
 * are in order and there is room. */
bool zpack_fill(ObjectRef *ref, const ZsetEntry *entries, size_t count);

/* The member must be absent, and there must be room. Here -0 is stored as 0. */
void zpack_insert(ObjectRef *ref, Slice member, double score);
void zpack_rescore(ObjectRef *ref, size_t rank, double score);
void zpack_remove(ObjectRef *ref, size_t first, size_t count);
