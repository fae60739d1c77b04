#include "config/data.h"

#include "config/setting.h"

DataSettings data_settings;

static const char event_letters[] = "g$lshzxetdnKEm"; /* in the order of EventClass's bits */
enum { EVERY_KIND = EVENT_NEW - 1 };                  /* what 'A' stands for */

static const char *parse_events(const char *text) {
    unsigned events = 0;
    for (; *text; text++) {
        const char *letter = strchr(event_letters, *text);
        if (!letter && *text != 'A') return "Invalid event class character. Use 'Ag$lshzxeKEtmdn'.";
        events |= letter ? 1U << (letter - event_letters) : EVERY_KIND;
    }
    data_settings.events = events;
    return NULL;
}

static void print_events(Buffer *out) {
    unsigned events = data_settings.events;
    if ((events & EVERY_KIND) == EVERY_KIND) {
        buffer_append_byte(out, 'A');
        events &= ~(unsigned)EVERY_KIND;
    }
    for (size_t bit = 0; event_letters[bit]; bit++) {
        if (events >> bit & 1) buffer_append_byte(out, event_letters[bit]);
    }
}

#define COUNT(field) INTEGER(data_settings.field, 0, INT64_MAX)
#define SIZE(field) BYTES(data_settings.field, 0, INT64_MAX)

static const Setting rows[] = {
    {"databases", "16", INTEGER(data_settings.databases, 1, 65536), "The number of databases.",
     SETTING_IMMUTABLE},
    {"notify-keyspace-events", "", CUSTOM(data_settings.events, parse_events, print_events),
     "The classes of keyspace event to publish."},
    {"active-expire-effort", "1", INTEGER(data_settings.expire_effort, 1, 10),
     "How much time goes into finding expired keys that nobody asks for."},
    {"lazyfree-lazy-expire", "yes", FLAG(data_settings.lazy_expire),
     "Free a large expired value in the background."},
    {"lazyfree-lazy-server-del", "yes", FLAG(data_settings.lazy_server_delete),
     "Free a large overwritten value in the background."},
    {"lazyfree-lazy-user-del", "yes", FLAG(data_settings.lazy_user_delete),
     "Make DEL work as UNLINK does."},
    {"lazyfree-lazy-user-flush", "yes", FLAG(data_settings.lazy_user_flush),
     "Make FLUSHALL and FLUSHDB default to ASYNC."},
    {"import-mode", "no", FLAG(data_settings.import_mode),
     "Keep expired keys, hidden, while a tool copies data in."},
    {"lfu-log-factor", "10", INTEGER(data_settings.lfu_log_factor, 0, INT32_MAX),
     "How slowly a key's frequency counter grows."},
    {"lfu-decay-time", "1", INTEGER(data_settings.lfu_decay_minutes, 0, INT32_MAX),
     "Idle minutes that take one off that counter; 0 for never."},
    {"hash-max-listpack-entries", "512", COUNT(hash_packed_entries),
     "The most fields of a packed hash.", .alias = "hash-max-ziplist-entries"},
    {"hash-max-listpack-value", "64", SIZE(hash_packed_bytes),
     "The longest field or value of a packed hash.", .alias = "hash-max-ziplist-value"},
    {"list-max-listpack-size", "-2", INTEGER(data_settings.list_block_size, INT32_MIN, INT32_MAX),
     "A list block's most elements, or -1 to -5 for 4 to 64 KiB.",
     .alias = "list-max-ziplist-size"},
    {"set-max-intset-entries", "512", COUNT(set_integer_entries),
     "The most members of a set that is kept as sorted integers."},
    {"set-max-listpack-entries", "128", COUNT(set_packed_entries),
     "The most members of a packed set."},
    {"set-max-listpack-value", "64", COUNT(set_packed_bytes),
     "The longest member of a packed set."},
    {"zset-max-listpack-entries", "128", COUNT(zset_packed_entries),
     "The most members of a packed sorted set.", .alias = "zset-max-ziplist-entries"},
    {"zset-max-listpack-value", "64", SIZE(zset_packed_bytes),
     "The longest member of a packed sorted set.", .alias = "zset-max-ziplist-value"},
    {"stream-node-max-entries", "100", COUNT(stream_block_entries),
     "The most entries in a stream block; 0 for no limit."},
    {"stream-node-max-bytes", "4096", SIZE(stream_block_bytes),
     "The size at which a stream block is full; 0 for no limit."},
    {"hll-sparse-max-bytes", "3000", SIZE(hll_sparse_bytes),
     "The size at which a HyperLogLog turns dense."},
};
SETTING_TOPIC(rows);
