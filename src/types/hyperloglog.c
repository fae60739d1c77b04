#include "types/hyperloglog.h"

#include <math.h>

#include "config/data.h"

enum {
    /* The header: "HYLL", the layout, three unused bytes, and a little-endian estimate. */
    LAYOUT_AT = 4,
    CACHE_AT = 8,
    HEADER_BYTES = 16,
    CACHE_STALE = 0x80, /* in the header's last byte */
    LAYOUT_DENSE = 0,
    LAYOUT_SPARSE = 1,

    INDEX_BITS = 14,
    RANK_BITS = 64 - INDEX_BITS,
    DENSE_BYTES = HEADER_BYTES + REGISTERS_BYTES,

    /* A sparse run is 00llllll or 01llllll llllllll for zeros, and 1vvvvvll for a value. Lengths
     * and values are stored less one. */
    RUN_OF_VALUE = 0x80,
    RUN_OF_MANY_ZEROS = 0x40,
    MOST_FEW_ZEROS = 64,
    LONGEST_VALUE_RUN = 4,
    HIGHEST_SPARSE_VALUE = 32,
    LONGEST_SPLIT = 5, /* the bytes of many zeros, a value, and many zeros */
    RUNS_TIDIED = 5,
};

_Static_assert(HEADER_BYTES >= (int)REGISTERS_MARGIN, "the header is the registers' margin");

static bool is_dense(Slice bytes) {
    return bytes.data[LAYOUT_AT] == LAYOUT_DENSE;
}

bool hll_is_plausible(Slice bytes) {
    if (bytes.length < HEADER_BYTES || !slice_has_prefix(bytes, S("HYLL"))) return false;
    return is_dense(bytes) ? bytes.length == DENSE_BYTES : bytes.data[LAYOUT_AT] == LAYOUT_SPARSE;
}

/* The bytes, made `length` long, for a change of registers. */
static uint8_t *edit(ObjectRef *ref, size_t length) {
    uint8_t *bytes = (uint8_t *)string_edit(ref, length);
    bytes[HEADER_BYTES - 1] |= CACHE_STALE;
    return bytes;
}

/* The dense layout. */

static const uint8_t *registers_of(Slice bytes) {
    return (const uint8_t *)bytes.data + HEADER_BYTES;
}

static HllOutcome dense_raise(ObjectRef *ref, size_t index, unsigned value) {
    if (value <= registers_get(registers_of(string_value(ref->object)), index))
        return HLL_UNCHANGED;
    registers_raise(edit(ref, DENSE_BYTES) + HEADER_BYTES, index, value);
    return HLL_CHANGED;
}

/* Unions. */

void hll_union_start(HllUnion *sum) {
    sum->count = 0;
    sum->any_dense = sum->has_own = false;
}

static uint8_t *own_registers(HllUnion *sum) {
    if (!sum->has_own) memset(sum->own, 0, sizeof sum->own);
    sum->has_own = true;
    return sum->own;
}

static void unite_into(uint8_t *registers, HllUnion *sum) {
    if (sum->has_own) sum->arrays[sum->count++] = sum->own;
    kernels()->unite(registers, sum->arrays, sum->count);
    sum->count = 0;
}

/* Brings the whole union into its own registers. */
static const uint8_t *settle(HllUnion *sum) {
    if (sum->count) {
        unite_into(sum->own, sum);
        sum->has_own = true;
    }
    return own_registers(sum);
}

static void add_dense(HllUnion *sum, Slice bytes) {
    if (sum->count == HLL_UNITED_AT_ONCE) settle(sum);
    sum->arrays[sum->count++] = registers_of(bytes);
    sum->any_dense = true;
}

static void store_dense(ObjectRef *ref, HllUnion *sum) {
    const uint8_t *former = registers_of(string_value(ref->object));
    uint8_t *bytes = edit(ref, DENSE_BYTES), *registers = bytes + HEADER_BYTES;
    bytes[LAYOUT_AT] = LAYOUT_DENSE;
    /* Editing copies a string that is shared, and the former may then be freed at any time. */
    for (size_t i = 0; i < sum->count; i++) {
        if (sum->arrays[i] == former) sum->arrays[i] = registers;
    }
    unite_into(registers, sum);
}

/* The sparse layout. */

typedef struct Run {
    unsigned value, length;
    unsigned size; /* in bytes */
} Run;

/* A run that is cut short has no length. */
static ALWAYS_INLINE Run read_run(const void *bytes, size_t at, size_t end) {
    const uint8_t *code = (const uint8_t *)bytes + at;
    if (*code & RUN_OF_VALUE) {
        unsigned fields = *code - RUN_OF_VALUE;
        return (Run){fields / LONGEST_VALUE_RUN + 1, fields % LONGEST_VALUE_RUN + 1, 1};
    }
    if (!(*code & RUN_OF_MANY_ZEROS)) return (Run){0, *code + 1, 1};
    return (Run){0, at + 1 < end ? ((*code - RUN_OF_MANY_ZEROS) << 8 | code[1]) + 1 : 0, 2};
}

/* Writes nothing for an empty run. Returns where the next goes. */
static uint8_t *write_run(uint8_t *code, unsigned value, size_t length) {
    if (!length--) return code;
    if (value) {
        *code++ = (uint8_t)(RUN_OF_VALUE + (value - 1) * LONGEST_VALUE_RUN + length);
        return code;
    }
    if (length >= MOST_FEW_ZEROS) *code++ = (uint8_t)(RUN_OF_MANY_ZEROS | length >> 8);
    *code++ = (uint8_t)length;
    return code;
}

Object *hll_new(Slice key) {
    ObjectRef ref = {.object = string_new(key, S("HYLL"), NO_DEADLINE)};
    uint8_t *bytes = edit(&ref, HEADER_BYTES + 2);
    bytes[LAYOUT_AT] = LAYOUT_SPARSE;
    write_run(bytes + HEADER_BYTES, 0, REGISTERS);
    return ref.object;
}

static bool add_sparse(HllUnion *sum, Slice bytes) {
    uint8_t *registers = own_registers(sum);
    size_t index = 0;
    for (size_t at = HEADER_BYTES; at < bytes.length;) {
        Run run = read_run(bytes.data, at, bytes.length);
        if (!run.length || index + run.length > REGISTERS) return false;
        for (size_t i = index; run.value && i < index + run.length; i++) {
            registers_raise(registers, i, run.value);
        }
        index += run.length;
        at += run.size;
    }
    return index == REGISTERS;
}

static NOINLINE HllOutcome raise_as_dense(ObjectRef *ref, size_t index, unsigned value) {
    HllUnion sum;
    hll_union_start(&sum);
    if (!add_sparse(&sum, string_value(ref->object))) return HLL_CORRUPT;
    registers_raise(sum.own, index, value);
    store_dense(ref, &sum);
    return HLL_CHANGED;
}

/* Joins neighbouring runs of one value, for a few steps from `at`, and returns the new length. How
 * far it looks shows in the bytes, so it must stay as it is. */
static size_t tidy_runs(uint8_t *bytes, size_t at, size_t length) {
    for (unsigned step = 0; step < RUNS_TIDIED && at + 1 < length; step++) {
        Run run = read_run(bytes, at, length), next = read_run(bytes, at + 1, length);
        if (run.value && run.value == next.value && run.length + next.length <= LONGEST_VALUE_RUN) {
            write_run(bytes + at, run.value, run.length + next.length);
            length--;
            memmove(bytes + at + 1, bytes + at + 2, length - at - 1);
        } else {
            at += run.size;
        }
    }
    return length;
}

/* A run, where it and the one before it lie, and its first register. */
typedef struct Place {
    Run run;
    size_t at, previous_at, first;
} Place;

static bool find_run(Slice bytes, size_t index, Place *found) {
    Place place = {.at = HEADER_BYTES, .previous_at = HEADER_BYTES};
    while (place.at < bytes.length) {
        place.run = read_run(bytes.data, place.at, bytes.length);
        if (index < place.first + place.run.length) {
            *found = place;
            return true;
        }
        place.previous_at = place.at;
        place.at += place.run.size;
        place.first += place.run.length;
    }
    return false;
}

/* Splits the register's run into what is before it, itself, and what is after it. */
static HllOutcome sparse_raise(ObjectRef *ref, size_t index, unsigned value) {
    if (value > HIGHEST_SPARSE_VALUE) return raise_as_dense(ref, index, value);
    Slice former = string_value(ref->object);
    Place place;
    if (!find_run(former, index, &place)) return HLL_CORRUPT;
    if (value <= place.run.value) return HLL_UNCHANGED;

    uint8_t split[LONGEST_SPLIT];
    uint8_t *end = write_run(split, place.run.value, index - place.first);
    end = write_run(end, value, 1);
    end = write_run(end, place.run.value, place.first + place.run.length - index - 1);
    size_t size = (size_t)(end - split), length = former.length - place.run.size + size;
    if (length > former.length && length > (size_t)data_settings.hll_sparse_bytes) {
        return raise_as_dense(ref, index, value);
    }

    uint8_t *bytes = edit(ref, MAX(length, former.length));
    memmove(bytes + place.at + size, bytes + place.at + place.run.size, length - place.at - size);
    memcpy(bytes + place.at, split, size);
    string_edit(ref, tidy_runs(bytes, place.previous_at, length));
    return HLL_CHANGED;
}

/* Either layout. */

static HllOutcome raise_register(ObjectRef *ref, size_t index, unsigned value) {
    return (is_dense(string_value(ref->object)) ? dense_raise : sparse_raise)(ref, index, value);
}

/* Austin Appleby's MurmurHash64A, with the seed that the format prescribes. */
static uint64_t hash_element(Slice element) {
    const uint64_t seed = 0xadc83b19, multiplier = 0xc6a4a7935bd1e995;
    const unsigned shift = 47;
    uint64_t hash = seed ^ element.length * multiplier;
    for (; element.length >= sizeof hash; element = slice_from(element, sizeof hash)) {
        uint64_t word = load64(element.data) * multiplier;
        hash = (hash ^ (word ^ word >> shift) * multiplier) * multiplier;
    }
    for (size_t i = 0; i < element.length; i++) hash ^= (uint64_t)(uint8_t)element.data[i] << 8 * i;
    if (element.length) hash *= multiplier;
    hash = (hash ^ hash >> shift) * multiplier;
    return hash ^ hash >> shift;
}

/* The hash's low bits choose a register, which keeps the highest position at which the other bits
 * of any such hash have had their first one. */
HllOutcome hll_add(ObjectRef *ref, Slice element) {
    uint64_t hash = hash_element(element);
    unsigned rank = (unsigned)__builtin_ctzll(hash >> INDEX_BITS | (uint64_t)1 << RANK_BITS) + 1;
    return raise_register(ref, hash % REGISTERS, rank);
}

bool hll_union_add(HllUnion *sum, Slice bytes) {
    if (!is_dense(bytes)) return add_sparse(sum, bytes);
    add_dense(sum, bytes);
    return true;
}

void hll_absorb(ObjectRef *ref, HllUnion *sum) {
    if (sum->any_dense) {
        store_dense(ref, sum);
        return;
    }
    edit(ref, string_value(ref->object).length);
    const uint8_t *registers = settle(sum);
    for (size_t i = 0; i < REGISTERS; i++) {
        unsigned value = registers_get(registers, i);
        if (value) raise_register(ref, i, value);
    }
}

/* The estimate, as in Otmar Ertl, "New cardinality estimation algorithms for HyperLogLog sketches"
 * (2017). Its series sigma and tau correct for the registers that are empty and full. */

static double sigma(double share) {
    if (share == 1) return INFINITY;
    double sum = share, weight = 1, former;
    do {
        former = sum;
        share *= share;
        sum += share * weight;
        weight *= 2;
    } while (sum != former);
    return sum;
}

static double tau(double share) {
    if (share == 0 || share == 1) return 0;
    double sum = 1 - share, weight = 1, former;
    do {
        former = sum;
        share = sqrt(share);
        weight /= 2;
        sum -= (1 - share) * (1 - share) * weight;
    } while (sum != former);
    return sum / 3;
}

int64_t hll_union_estimate(HllUnion *sum) {
    unsigned counts[REGISTER_VALUES];
    kernels()->tally(settle(sum), counts);
    const double registers = REGISTERS, alpha = 0.5 / M_LN2;
    double harmonic = registers * tau((registers - counts[RANK_BITS + 1]) / registers);
    for (size_t value = RANK_BITS; value > 0; value--) harmonic = (harmonic + counts[value]) / 2;
    harmonic += registers * sigma(counts[0] / registers);
    double estimate = alpha * registers * registers / harmonic;
    return estimate < (double)INT64_MAX ? llround(estimate) : INT64_MAX;
}

bool hll_estimate(Slice bytes, int64_t *estimate) {
    HllUnion sum;
    hll_union_start(&sum);
    if (!hll_union_add(&sum, bytes)) return false;
    *estimate = hll_union_estimate(&sum);
    return true;
}

bool hll_cached_estimate(Slice bytes, int64_t *estimate) {
    *estimate = (int64_t)load64(bytes.data + CACHE_AT);
    return !((uint8_t)bytes.data[HEADER_BYTES - 1] & CACHE_STALE);
}

void hll_cache_estimate(ObjectRef *ref, int64_t estimate) {
    char *bytes = string_edit(ref, string_value(ref->object).length);
    memcpy(bytes + CACHE_AT, &estimate, sizeof estimate);
}
