/* The kernels for AVX-512. They need VBMI's shuffle of bytes, which also leaves out the first
 * generations, whose clock drops for all code once these instructions run. */
#include "ds/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR_KERNELS kernels_512
#define VECTOR_BYTES 64
#define VECTOR_TARGET __attribute__((target("avx512bw,avx512vbmi,popcnt")))
#define VECTOR_IS_USABLE                                                                           \
    (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi") &&                 \
     __builtin_cpu_supports("popcnt"))
#define HIGHER_HALVES(a, b) _mm512_max_epu16((__m512i)(a), (__m512i)(b))
#include "ds/vector_kernels.h"
#endif
