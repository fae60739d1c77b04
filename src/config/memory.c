#include "config/memory.h"

#include <inttypes.h>

#include "base/integer.h"
#include "config/setting.h"

/* A smaller limit would shut out the operator who comes to raise it. */
enum { LEAST_FOR_CLIENTS = 128 * 1024 };

MemorySettings memory_settings;

static const char *const policy_names[] = {
    "volatile-lru", "volatile-lfu",   "volatile-random", "volatile-ttl", "allkeys-lru",
    "allkeys-lfu",  "allkeys-random", "noeviction",      NULL,
};

const char *memory_policy_name(void) {
    return policy_names[memory_settings.policy];
}

size_t memory_limit_of_clients(void) {
    size_t bytes = (size_t)memory_settings.clients.amount;
    if (memory_settings.clients.is_percentage) {
        bytes = (size_t)((__uint128_t)memory_settings.limit * bytes / 100);
    }
    return bytes ? MAX(bytes, LEAST_FOR_CLIENTS) : 0;
}

static const char *parse_clients(const char *text) {
    Slice given = slice_of(text);
    bool is_percentage = given.length && text[given.length - 1] == '%';
    int64_t amount;
    bool parsed = is_percentage ? parse_int64(slice_head(given, given.length - 1), &amount)
                                : setting_parse_bytes(given, &amount);
    if (!parsed || amount < 0) return "argument must be a memory or percent value";
    if (is_percentage && amount > 100) return "percentage argument must be less or equal to 100";
    memory_settings.clients.amount = amount;
    memory_settings.clients.is_percentage = is_percentage && amount;
    return NULL;
}

static void print_clients(Buffer *out) {
    buffer_printf(out, "%" PRId64 "%s", memory_settings.clients.amount,
                  memory_settings.clients.is_percentage ? "%" : "");
}

static const Setting rows[] = {
    {"maxmemory", "0", BYTES(memory_settings.limit, 0, INT64_MAX),
     "The memory above which keys are evicted or writes refused; 0 for no limit."},
    {"maxmemory-policy", "noeviction", SETTING_CHOICE, &memory_settings.policy,
     .choices = policy_names, .summary = "Which keys are evicted at the limit, if any."},
    {"maxmemory-samples", "5", INTEGER(memory_settings.samples, 1, 64),
     "How many keys are read for each one that is evicted."},
    {"maxmemory-eviction-tenacity", "10", INTEGER(memory_settings.tenacity, 0, UTMOST_TENACITY),
     "How long eviction may hold up a command, in steps of 50 microseconds; 100 for no bound."},
    {"maxmemory-clients", "0", CUSTOM(memory_settings.clients, parse_clients, print_clients),
     "The most that all clients' buffers may take, in bytes or as a percentage of maxmemory."},
    {"lazyfree-lazy-eviction", "yes", FLAG(memory_settings.lazy_eviction),
     "Free a large evicted value in the background."},
    {"replica-ignore-maxmemory", "yes", FLAG(memory_settings.replica_ignores_limit),
     "A replica leaves eviction to its primary.", .alias = "slave-ignore-maxmemory"},
    {"activedefrag", "no", FLAG(memory_settings.always_compact),
     "Compact half-empty pages always, and not only to keep within maxmemory."},
};
SETTING_TOPIC(rows);
