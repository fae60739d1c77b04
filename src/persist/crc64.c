#include "persist/crc64.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* Polynomials are reflected: the top bit is x^0. */
static const uint64_t polynomial = 0x95ac9329ac4bc9b5;

/* tables[n][byte] is the checksum of that byte followed by n zeros. */
static uint64_t tables[sizeof(uint64_t)][256];

static uint64_t shifted(uint64_t value, unsigned bits) {
    while (bits--) value = value >> 1 ^ (value & 1 ? polynomial : 0);
    return value;
}

static uint64_t by_tables(uint64_t crc, Slice bytes) {
    for (; bytes.length >= sizeof crc; bytes = slice_from(bytes, sizeof crc)) {
        uint64_t word = crc ^ load64(bytes.data);
        crc = 0;
#pragma GCC unroll 8
        for (unsigned i = 0; i < sizeof word; i++) crc ^= tables[7 - i][(uint8_t)(word >> 8 * i)];
    }
    for (size_t i = 0; i < bytes.length; i++) {
        crc = tables[0][(uint8_t)(crc ^ (uint8_t)bytes.data[i])] ^ crc >> 8;
    }
    return crc;
}

#ifdef __x86_64__
enum { LANE = 16, LANES = 4, STRIDE = LANE * LANES };

static __m128i stride_factors;

/* A carry-less multiplication moves 16 bytes forward by a stride without changing the remainder.
 * So the input folds into its last stride, some ten times faster than tables read it. */
__attribute__((target("pclmul"))) static uint64_t by_folding(uint64_t crc, Slice bytes) {
    __m128i lanes[LANES];
    memcpy(lanes, bytes.data, STRIDE);
    lanes[0] ^= _mm_cvtsi64_si128((int64_t)crc);
    for (bytes = slice_from(bytes, STRIDE); bytes.length >= STRIDE;
         bytes = slice_from(bytes, STRIDE)) {
#pragma GCC unroll 4
        for (unsigned i = 0; i < LANES; i++) {
            lanes[i] = _mm_clmulepi64_si128(lanes[i], stride_factors, 0x00) ^
                       _mm_clmulepi64_si128(lanes[i], stride_factors, 0x11) ^
                       _mm_loadu_si128((const __m128i *)bytes.data + i);
        }
    }
    return by_tables(by_tables(0, (Slice){(const char *)lanes, STRIDE}), bytes);
}
#endif

__attribute__((constructor)) static void prepare(void) {
    for (unsigned byte = 0; byte < 256; byte++) {
        uint64_t crc = byte;
        for (size_t n = 0; n < COUNT_OF(tables); n++) tables[n][byte] = crc = shifted(crc, 8);
    }
#ifdef __x86_64__
    /* One power less than the distance: the product of reflected factors gains one. */
    const uint64_t one = (uint64_t)1 << 63;
    stride_factors = _mm_set_epi64x((int64_t)shifted(one, 8 * STRIDE - 1),
                                    (int64_t)shifted(one, 8 * STRIDE + 63));
#endif
}

uint64_t crc64(uint64_t crc, Slice bytes) {
#ifdef __x86_64__
    if (bytes.length >= 2 * STRIDE && __builtin_cpu_supports("pclmul")) {
        return by_folding(crc, bytes);
    }
#endif
    return by_tables(crc, bytes);
}
