/* Sets. A small one lies in its object's payload, as sorted integers or as a packed array; a large
 * one is a table of members. A set only ever moves on in that order, at Valkey's thresholds. */
#pragma once

#include "base/integer.h"
#include "types/object.h"

/* An empty set, which must get a member before a client can see it. */
Object *set_new(Slice key, int64_t deadline);

/* Optional, before adding so many distinct members to an empty set: spares a large one its
 * conversions and resizes. */
void set_reserve(ObjectRef *ref, size_t count);

size_t set_size(const Object *set);
bool set_contains(const Object *set, Slice member);

/* Was it absent? The member must not lie in the set's own memory. */
bool set_add(ObjectRef *ref, Slice member);

/* The same for many, faster. Returns how many were absent. */
size_t set_add_all(ObjectRef *ref, const Slice *members, size_t count);

/* Was it present? The member may be a slice that the set gave out. */
bool set_remove(ObjectRef *ref, Slice member);

/* Walks a set that does not change meanwhile: `SetWalk walk = set_walk(set);` */
typedef struct SetWalk {
    const Object *set;
    size_t position; /* in a small set */
    TableWalk items; /* of a large one */
    char digits[INTEGER_TEXT_SIZE];
} SetWalk;

SetWalk set_walk(const Object *set);

/* False at the end. The member is valid until the next call. */
bool set_next(SetWalk *walk, Slice *member);

/* The table of a large set, or NULL, and the member that one of its items holds. */
const Table *set_table(const Object *set);
Slice set_item_member(const void *item);

/* Starts loading what a search for the member will need. */
void set_prefetch(const Object *set, Slice member);

/* A random member of a set that is not empty. It lies in the set or in `digits`. */
Slice set_random(const Object *set, char digits[INTEGER_TEXT_SIZE]);

/* The member is valid during the visit, which must not change the set. */
typedef void (*SetVisit)(Slice member, void *context);

/* Visits `count` distinct random members, at most all of them. */
void set_sample(const Object *set, size_t count, SetVisit visit, void *context);

/* Visits `count` members, each chosen afresh. */
void set_sample_repeating(const Object *set, size_t count, SetVisit visit, void *context);
