#include "keyspace/slot.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* Bit n is the coefficient of x^n, and a text's first byte is its highest. The checksum starts at
 * zero, so leading zeros don't change it. */
enum { POLYNOMIAL = 0x11021, DEGREE = 16 };

/* tables[n][byte] is the checksum of that byte followed by n zeros. */
static uint16_t tables[sizeof(uint64_t)][256];

Slice key_tag(Slice name) {
    const char *end = name.data + name.length;
    const char *open = name.length ? memchr(name.data, '{', name.length) : NULL;
    const char *close = open ? memchr(open, '}', (size_t)(end - open)) : NULL;
    return close && close > open + 1 ? (Slice){open + 1, (size_t)(close - open - 1)} : name;
}

static unsigned slot_by_tables(Slice text) {
    uint16_t sum = 0;
    for (; text.length >= sizeof(uint64_t); text = slice_from(text, sizeof(uint64_t))) {
        uint64_t word = load64(text.data) ^ __builtin_bswap16(sum);
        sum = 0;
#pragma GCC unroll 8
        for (unsigned i = 0; i < sizeof word; i++) sum ^= tables[7 - i][(uint8_t)(word >> 8 * i)];
    }
    for (size_t i = 0; i < text.length; i++) {
        sum = (uint16_t)(sum << 8) ^ tables[0][sum >> 8 ^ (uint8_t)text.data[i]];
    }
    return sum % SLOT_COUNT;
}

NOINLINE unsigned key_slot_by_tables(Slice name) {
    return slot_by_tables(key_tag(name));
}

/* The remainder of `value` times x^power. */
static uint16_t shifted(unsigned value, unsigned power) {
    while (power--) value = value << 1 ^ (value >> (DEGREE - 1) ? POLYNOMIAL : 0);
    return (uint16_t)value;
}

#ifdef __x86_64__
#define MULTIPLYING __attribute__((target("pclmul,sse4.1")))

enum { BLOCK = 16, SHORTEST_MULTIPLIED = 4, ZERO_BYTE = 0x80 };

/* Shuffles that make a polynomial of a text of each length: of a whole short one that was loaded as
 * two overlapping halves, and of the first bytes of a block. */
static __m128i from_halves[BLOCK + 1], from_head[BLOCK + 1];

static __m128i block_factors; /* the remainders of x^128 and x^192 */
static __m128i final_factors; /* that of x^64, and the low 64 bits of x^80 / POLYNOMIAL */

static size_t half_for(size_t length) {
    return length >= sizeof(uint64_t) ? sizeof(uint64_t) : sizeof(uint32_t);
}

static void prepare_multiplying(void) {
    for (size_t length = 1; length <= BLOCK; length++) {
        uint8_t *halves = (uint8_t *)&from_halves[length], *head = (uint8_t *)&from_head[length];
        size_t half = half_for(length);
        memset(halves, ZERO_BYTE, BLOCK);
        memset(head, ZERO_BYTE, BLOCK);
        for (size_t i = 0; i < length; i++) {
            head[length - 1 - i] = (uint8_t)i;
            halves[length - 1 - i] = (uint8_t)(i < half ? i : i + 2 * half - length);
        }
    }
    uint64_t quotient = 0;
    for (unsigned power = 0; power < 64 + DEGREE; power++) {
        quotient = quotient << 1 | shifted(1, power) >> (DEGREE - 1);
    }
    block_factors = _mm_set_epi64x(shifted(1, 192), shifted(1, 128));
    final_factors = _mm_set_epi64x((int64_t)quotient, shifted(1, 64));
}

/* Folds the high half into the low one, and then what that spills. Barrett's method then finds the
 * quotient, and the remainder is what its product with the polynomial leaves in the low bits. */
static MULTIPLYING ALWAYS_INLINE unsigned slot_of_block(__m128i block) {
    __m128i once = _mm_clmulepi64_si128(block, final_factors, 0x01);
    __m128i word = block ^ once ^ _mm_clmulepi64_si128(once, final_factors, 0x01);
    __m128i product = _mm_clmulepi64_si128(word, final_factors, 0x10);
    __m128i quotient = word ^ _mm_unpackhi_epi64(product, product);
    __m128i remainder = _mm_clmulepi64_si128(quotient, _mm_cvtsi32_si128(POLYNOMIAL), 0x00);
    return (unsigned)_mm_cvtsi128_si32(remainder) % SLOT_COUNT;
}

static ALWAYS_INLINE __m128i braces_in(__m128i block) {
    return _mm_cmpeq_epi8(block, _mm_set1_epi8('{'));
}

/* A block that has the text's remainder. It reads no byte outside the text, and marks any braces.
 */
static MULTIPLYING ALWAYS_INLINE __m128i fold(Slice text, __m128i *braces) {
    const char *end = text.data + text.length;
    if (LIKELY(text.length <= BLOCK)) {
        __m128i halves = LIKELY(half_for(text.length) == sizeof(uint64_t))
                             ? _mm_set_epi64x((int64_t)load64(end - 8), (int64_t)load64(text.data))
                             : _mm_set_epi32(0, 0, (int)load32(end - 4), (int)load32(text.data));
        *braces = braces_in(halves);
        return _mm_shuffle_epi8(halves, from_halves[text.length]);
    }
    size_t head = (text.length - 1) % BLOCK + 1;
    __m128i block = _mm_loadu_si128((const __m128i *)text.data);
    __m128i sum = _mm_shuffle_epi8(block, from_head[head]);
    *braces = braces_in(block);
    for (const char *next = text.data + head; next < end; next += BLOCK) {
        block = _mm_loadu_si128((const __m128i *)next);
        *braces |= braces_in(block);
        sum = _mm_clmulepi64_si128(sum, block_factors, 0x00) ^
              _mm_clmulepi64_si128(sum, block_factors, 0x11) ^
              _mm_shuffle_epi8(block, from_head[BLOCK]);
    }
    return sum;
}

static MULTIPLYING NOINLINE unsigned tag_slot_by_multiplying(Slice name) {
    Slice tag = key_tag(name);
    __m128i braces;
    if (tag.length < SHORTEST_MULTIPLIED) return slot_by_tables(tag);
    return slot_of_block(fold(tag, &braces));
}

/* A name of up to 16 bytes without a tag takes some 30 instructions and no loop. */
static MULTIPLYING unsigned slot_by_multiplying(Slice name) {
    if (UNLIKELY(name.length < SHORTEST_MULTIPLIED)) return key_slot_by_tables(name);
    __m128i braces, block = fold(name, &braces);
    return _mm_movemask_epi8(braces) ? tag_slot_by_multiplying(name) : slot_of_block(block);
}
#endif

static unsigned (*fastest)(Slice name) = key_slot_by_tables;

__attribute__((constructor)) static void prepare(void) {
    for (unsigned n = 0; n < COUNT_OF(tables); n++) {
        for (unsigned byte = 0; byte < 256; byte++) tables[n][byte] = shifted(byte, DEGREE + 8 * n);
    }
#ifdef __x86_64__
    prepare_multiplying();
    __builtin_cpu_init();
    if (__builtin_cpu_supports("pclmul") && __builtin_cpu_supports("sse4.1")) {
        fastest = slot_by_multiplying;
    }
#endif
}

unsigned key_slot(Slice name) {
    return fastest(name);
}

int pattern_slot(Slice pattern) {
    size_t literal = 0;
    while (literal < pattern.length && !slice_contains(S("*?[\\"), pattern.data[literal]))
        literal++;
    Slice fixed = slice_head(pattern, literal);
    bool decides = literal == pattern.length || key_tag(fixed).length < literal;
    return decides ? (int)key_slot(fixed) : NO_SLOT;
}
