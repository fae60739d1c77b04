/* Every set of kernels that this processor can run must agree with the scalar one. So must the
 * source of the widest, built here without its instructions, so that any machine runs its logic. */
#include "ds/kernels.h"

#include <sys/mman.h>
#include <unistd.h>

#include "unit/unit.h"

typedef uint16_t UnsignedHalves __attribute__((vector_size(64)));

#define VECTOR_KERNELS emulated_kernels
#define VECTOR_BYTES 64
#define VECTOR_TARGET
#define VECTOR_IS_USABLE true
#define HIGHER_HALVES(a, b)                                                                        \
    ((UnsignedHalves)(a) ^ (((UnsignedHalves)(a) ^ (UnsignedHalves)(b)) &                          \
                            (UnsignedHalves)((UnsignedHalves)(b) > (UnsignedHalves)(a))))
#include "ds/vector_kernels.h"

enum { ROOM = 16 * 1024, ROOMS = 6, ROUNDS = 300, LONGEST = 5000 };

/* Each ends at a page that may not be touched. */
static char *room_end(size_t index) {
    static char *ends[ROOMS];
    if (!ends[index]) {
        size_t page = (size_t)sysconf(_SC_PAGESIZE), size = MAX(page, ROOM);
        char *start = mmap(NULL, size + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_int_equal(mprotect(start, size, PROT_READ | PROT_WRITE), 0);
        ends[index] = start + size;
    }
    return ends[index];
}

/* Half of them end where their room does, and the others anywhere in a cache line. */
static char *random_bytes(uint64_t *seed, size_t room, size_t length) {
    char *bytes = room_end(room) - length - unit_random(seed, 2) * unit_random(seed, CACHE_LINE);
    for (size_t i = 0; i < length; i++) bytes[i] = (char)unit_random(seed, 256);
    return bytes;
}

static size_t random_length(uint64_t *seed) {
    return unit_random(seed, unit_random(seed, 2) ? LONGEST : 200);
}

static void for_each_set(void (*check)(const Kernels *set, uint64_t *seed), size_t rounds) {
    uint64_t seed = 1;
    for (const Kernels *const *set = all_kernels; *set; set++) {
        const Kernels *tested = *set == &scalar_kernels ? &emulated_kernels : *set;
        for (size_t round = 0; round < rounds && tested->is_usable(); round++) check(tested, &seed);
    }
}

static void check_counting(const Kernels *set, uint64_t *seed) {
    size_t length = random_length(seed);
    char *bytes = random_bytes(seed, 0, length);
    Slice slice = {bytes, length};
    assert_int_equal(set->count_ones(slice), scalar_kernels.count_ones(slice));
    memset(bytes, 0xff, length);
    assert_int_equal(set->count_ones(slice), 8 * length);
}

static void check_spans(const Kernels *set, uint64_t *seed) {
    size_t length = random_length(seed), run = unit_random(seed, length + 1);
    char byte = (char)(unit_random(seed, 2) ? 0xff : 0);
    char *bytes = memset(random_bytes(seed, 0, length), byte, length);
    assert_int_equal(set->span((Slice){bytes, length}, byte), length);
    if (run < length) bytes[run] = (char)(byte ^ 1 << unit_random(seed, 8));
    assert_int_equal(set->span((Slice){bytes, length}, byte), run);
    assert_int_equal(scalar_kernels.span((Slice){bytes, length}, byte), run);
}

static void check_combining(const Kernels *set, uint64_t *seed) {
    size_t length = random_length(seed);
    char *arrays[3], expected[LONGEST];
    for (size_t i = 0; i < COUNT_OF(arrays); i++) arrays[i] = random_bytes(seed, i, length);
    Logic logic = unit_random(seed, LOGIC_NOT + 1);
    char *result = arrays[unit_random(seed, COUNT_OF(arrays))];
    scalar_kernels.combine(logic, expected, arrays[0], arrays[1], length);
    set->combine(logic, result, arrays[0], arrays[1], length);
    assert_slice_equal((Slice){result, length}, (Slice){expected, length});
}

static void check_uniting(const Kernels *set, uint64_t *seed) {
    uint8_t *arrays[ROOMS], expected[REGISTERS_BYTES];
    for (size_t i = 0; i < ROOMS; i++)
        arrays[i] = (uint8_t *)random_bytes(seed, i, REGISTERS_BYTES);
    size_t count = 1 + unit_random(seed, ROOMS);
    uint8_t *result = arrays[unit_random(seed, ROOMS)], before = result[-1];
    scalar_kernels.unite(expected, (const uint8_t *const *)arrays, count);
    set->unite(result, (const uint8_t *const *)arrays, count);
    assert_memory_equal(result, expected, REGISTERS_BYTES);
    assert_int_equal(result[-1], before);
}

static void check_tallying(const Kernels *set, uint64_t *seed) {
    uint8_t *registers = (uint8_t *)random_bytes(seed, 0, REGISTERS_BYTES);
    /* A long run of one value is what could overflow a sum. */
    size_t run = unit_random(seed, 2) ? REGISTERS_BYTES : unit_random(seed, REGISTERS_BYTES);
    memset(registers, unit_random(seed, 2) ? 0xff : 0, run);
    unsigned counts[REGISTER_VALUES], expected[REGISTER_VALUES];
    scalar_kernels.tally(registers, expected);
    set->tally(registers, counts);
    assert_memory_equal(counts, expected, sizeof counts);
}

static void kernels_count_as_the_scalar_one(void **unused) {
    for_each_set(check_counting, ROUNDS);
}

static void kernels_find_the_end_of_a_run(void **unused) {
    for_each_set(check_spans, ROUNDS);
}

static void kernels_combine_as_the_scalar_one(void **unused) {
    for_each_set(check_combining, ROUNDS);
}

static void kernels_unite_as_the_scalar_one(void **unused) {
    for_each_set(check_uniting, ROUNDS / 10);
}

static void kernels_tally_as_the_scalar_one(void **unused) {
    for_each_set(check_tallying, ROUNDS / 10);
}

UNIT_TESTS(cmocka_unit_test(kernels_count_as_the_scalar_one),
           cmocka_unit_test(kernels_find_the_end_of_a_run),
           cmocka_unit_test(kernels_combine_as_the_scalar_one),
           cmocka_unit_test(kernels_unite_as_the_scalar_one),
           cmocka_unit_test(kernels_tally_as_the_scalar_one));
