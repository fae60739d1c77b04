/* The kernels for AVX2. */
#include "ds/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR_KERNELS kernels_256
#define VECTOR_BYTES 32
#define VECTOR_TARGET __attribute__((target("avx2,popcnt")))
#define VECTOR_IS_USABLE (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("popcnt"))
#define HIGHER_HALVES(a, b) _mm256_max_epu16((__m256i)(a), (__m256i)(b))
#include "ds/vector_kernels.h"
#endif
