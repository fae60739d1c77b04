/* Settings: databases, the layouts of small collections, expiry and keyspace events. */
#pragma once

#include "base/compiler.h"

/* The letters of notify-keyspace-events. */
typedef enum EventClass {
    EVENT_GENERIC = 1 << 0,
    EVENT_STRING = 1 << 1,
    EVENT_LIST = 1 << 2,
    EVENT_SET = 1 << 3,
    EVENT_HASH = 1 << 4,
    EVENT_ZSET = 1 << 5,
    EVENT_EXPIRED = 1 << 6,
    EVENT_EVICTED = 1 << 7,
    EVENT_STREAM = 1 << 8,
    EVENT_MODULE = 1 << 9,
    EVENT_NEW = 1 << 10,
    EVENT_BY_KEY = 1 << 11,
    EVENT_BY_NAME = 1 << 12,
    EVENT_MISS = 1 << 13,
} EventClass;

typedef struct DataSettings {
    int64_t databases;
    unsigned events; /* EventClass bits */
    int64_t expire_effort;
    bool lazy_expire, lazy_server_delete, lazy_user_delete, lazy_user_flush;
    bool import_mode;
    int64_t lfu_log_factor, lfu_decay_minutes;
    int64_t hash_packed_entries, hash_packed_bytes;
    int64_t list_block_size;
    int64_t set_integer_entries, set_packed_entries, set_packed_bytes;
    int64_t zset_packed_entries, zset_packed_bytes;
    int64_t stream_block_entries, stream_block_bytes;
    int64_t hll_sparse_bytes;
} DataSettings;

extern DataSettings data_settings;
