/* The numbers of the RDB format, as Redis and Valkey have assigned them. */
#pragma once

#include "base/compiler.h"

/* The two went separate ways after version 11. */
enum {
    RDB_FIRST_WITH_CHECKSUM = 5,
    RDB_COMMON = 11,
    RDB_LATEST_REDIS = 14,
    RDB_VALKEY = 80,
};

static inline bool rdb_is_readable(unsigned version) {
    return (version >= 1 && version <= RDB_LATEST_REDIS) || version == RDB_VALKEY;
}

typedef enum RdbType {
    RDB_STRING = 0,
    RDB_LIST = 1,
    RDB_SET = 2,
    RDB_ZSET_TEXT_SCORES = 3,
    RDB_HASH = 4,
    RDB_ZSET = 5,
    RDB_EARLY_MODULE = 6,
    RDB_MODULE = 7,
    RDB_HASH_ZIPMAP = 9,
    RDB_LIST_ZIPLIST = 10,
    RDB_SET_INTSET = 11,
    RDB_ZSET_ZIPLIST = 12,
    RDB_HASH_ZIPLIST = 13,
    RDB_LIST_ZIPLISTS = 14,
    RDB_STREAM_FIRST = 15,
    RDB_HASH_LISTPACK = 16,
    RDB_ZSET_LISTPACK = 17,
    RDB_LIST_LISTPACKS = 18,
    RDB_STREAM_COUNTED = 19, /* adds the counts of entries added and read */
    RDB_SET_LISTPACK = 20,
    RDB_STREAM = 21, /* adds when each consumer was active */

    /* Valkey's alone: */
    RDB_VALKEY_HASH_TIMED = 22,

    /* Redis's alone: */
    RDB_REDIS_EARLY_HASH_TIMED = 22,
    RDB_REDIS_EARLY_HASH_TIMED_LISTPACK = 23,
    RDB_REDIS_HASH_TIMED = 24,
    RDB_REDIS_HASH_TIMED_LISTPACK = 25,
    RDB_REDIS_STREAM_PRODUCERS = 26,
    RDB_REDIS_STREAM_NACKS = 27,
    RDB_REDIS_ARRAY = 28,
} RdbType;

/* These stand where a type would. */
typedef enum RdbOpcode {
    RDB_VALKEY_SLOT_IMPORT = 243,
    RDB_REDIS_KEY_METADATA = 243,
    RDB_SLOT_INFO = 244,
    RDB_LIBRARY = 245,
    RDB_EARLY_FUNCTION = 246,
    RDB_MODULE_AUX = 247,
    RDB_IDLE = 248,
    RDB_FREQUENCY = 249,
    RDB_AUX = 250,
    RDB_DATABASE_SIZE = 251,
    RDB_DEADLINE_MS = 252,
    RDB_DEADLINE_SECONDS = 253,
    RDB_SELECT = 254,
    RDB_END = 255,
} RdbOpcode;

/* The first byte of a length, or of a string that has a special form instead of one. */
enum {
    RDB_LENGTH_14_BITS = 0x40, /* below this, the byte is the length */
    RDB_LENGTH_32_BITS = 0x80,
    RDB_LENGTH_64_BITS = 0x81,
    RDB_INT8 = 0xc0,
    RDB_INT16 = 0xc1,
    RDB_INT32 = 0xc2,
    RDB_COMPRESSED = 0xc3,
};
