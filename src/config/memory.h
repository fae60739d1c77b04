/* Settings: the memory limits, and what is done to keep within them. */
#pragma once

#include "base/compiler.h"

typedef enum EvictionPolicy {
    POLICY_VOLATILE_LRU,
    POLICY_VOLATILE_LFU,
    POLICY_VOLATILE_RANDOM,
    POLICY_VOLATILE_TTL,
    POLICY_ALLKEYS_LRU,
    POLICY_ALLKEYS_LFU,
    POLICY_ALLKEYS_RANDOM,
    POLICY_NO_EVICTION,
} EvictionPolicy;

enum { UTMOST_TENACITY = 100 };

typedef struct MemorySettings {
    int64_t limit; /* zero for none */
    int policy;    /* an EvictionPolicy */
    int64_t samples, tenacity;
    struct {
        int64_t amount;
        bool is_percentage;
    } clients;
    bool lazy_eviction, replica_ignores_limit, always_compact;
} MemorySettings;

extern MemorySettings memory_settings;

const char *memory_policy_name(void);

/* What maxmemory-clients comes to in bytes; zero for no limit. */
size_t memory_limit_of_clients(void);

static inline bool memory_policy_is_volatile(void) {
    return memory_settings.policy <= POLICY_VOLATILE_TTL;
}

static inline bool memory_policy_is_lfu(void) {
    return memory_settings.policy == POLICY_VOLATILE_LFU ||
           memory_settings.policy == POLICY_ALLKEYS_LFU;
}
