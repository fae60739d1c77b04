/* The kernels for NEON, and for x86-64 processors before AVX2. */
#include "ds/kernels.h"

#define VECTOR_KERNELS kernels_128
#define VECTOR_BYTES 16

#if defined(__x86_64__)
#include <smmintrin.h>

#define VECTOR_TARGET __attribute__((target("sse4.1,popcnt")))
#define VECTOR_IS_USABLE (__builtin_cpu_supports("sse4.1") && __builtin_cpu_supports("popcnt"))
#define HIGHER_HALVES(a, b) _mm_max_epu16((__m128i)(a), (__m128i)(b))
#include "ds/vector_kernels.h"
#elif defined(__aarch64__)
#include <arm_neon.h>

#define VECTOR_TARGET
#define VECTOR_IS_USABLE true
#define HIGHER_HALVES(a, b) vmaxq_u16((uint16x8_t)(a), (uint16x8_t)(b))
#include "ds/vector_kernels.h"
#endif
