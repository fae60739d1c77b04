/* A set of slots, laid out as the bus carries it. */
#pragma once

#include "keyspace/slot.h"

enum { SLOT_WORDS = SLOT_COUNT / 64 };

typedef struct SlotSet {
    uint64_t words[SLOT_WORDS];
} SlotSet;

static inline bool slot_set_has(const SlotSet *set, unsigned slot) {
    return set->words[slot / 64] >> (slot % 64) & 1;
}

static inline void slot_set_add(SlotSet *set, unsigned slot) {
    set->words[slot / 64] |= (uint64_t)1 << (slot % 64);
}

static inline void slot_set_remove(SlotSet *set, unsigned slot) {
    set->words[slot / 64] &= ~((uint64_t)1 << (slot % 64));
}

/* The first from `slot` on, or SLOT_COUNT. */
static inline unsigned slot_set_next(const SlotSet *set, unsigned slot) {
    uint64_t wanted = UINT64_MAX << (slot % 64);
    for (unsigned word = slot / 64; word < SLOT_WORDS; word++, wanted = UINT64_MAX) {
        uint64_t found = set->words[word] & wanted;
        if (found) return word * 64 + (unsigned)__builtin_ctzll(found);
    }
    return SLOT_COUNT;
}

#define FOR_EACH_SLOT(slot, set)                                                                   \
    for (unsigned(slot) = slot_set_next(set, 0); (slot) < SLOT_COUNT;                              \
         (slot) = slot_set_next(set, (slot) + 1))
