/* Estimates how many keys, and how many bytes, each prefix of names has.
 *
 * The biggest keys are known and count as they are. Of the others it reads every n-th bucket, from
 * a random start, so each has the same chance whatever its database, partition or age. */
#pragma once

#include "ds/map.h"
#include "keyspace/scope.h"

enum { LONGEST_PREFIX = 128 };

typedef struct PrefixQuery {
    Slice delimiter;
    size_t depth;   /* a prefix ends with this many delimiters, or with as many as the name has */
    size_t samples; /* about how many keys to read */
} PrefixQuery;

typedef struct Estimate {
    double value, variance;
    double in_bucket; /* what the bucket at hand has added */
} Estimate;

/* The truth is within this of the value at least 19 times in 20, if the sample has a few dozen of
 * the prefix's keys. It is zero if every key was read. */
double estimate_error(const Estimate *estimate);

typedef struct Prefix {
    MapEntry entry; /* the database's number, and then the text */
    int db;
    Slice text;
    Estimate keys, bytes;
    size_t last_bucket;
} Prefix;

/* Inside the gate, holding no partition. Fills an empty map with Prefix records. */
void prefixes_estimate(const Scope *scope, const PrefixQuery *query, Map *prefixes);
