/* What the commands on bitmaps share. */
#pragma once

#include "commands/string/strings.h"
#include "config/network.h"
#include "ds/bits.h"

#define ERROR_BIT_OFFSET "ERR bit offset is not an integer or out of range"

/* The string of an open key, which is empty if the key is missing. */
static inline Slice bitmap_of(const Key *key) {
    return key->object ? string_value(key->object) : S("");
}

/* A position, given in units of so many bits, that lies within the longest string allowed. */
static inline bool arg_bit_position(Call *call, Slice text, unsigned unit, uint64_t *position) {
    int64_t bit;
    if (!parse_int64(text, &bit) || bit < 0 || __builtin_mul_overflow(bit, unit, &bit)) {
        return call_fail(call, ERROR_BIT_OFFSET);
    }
    *position = (uint64_t)bit;
    return bit / 8 < network_settings.max_bulk_length || (call->scope->traits & SCOPE_REPLAY) ||
           call_fail(call, ERROR_BIT_OFFSET);
}
