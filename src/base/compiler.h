/* Compiler hints and the few macros that every layer uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

enum { CACHE_LINE = 64 };
#define CACHE_ALIGNED __attribute__((aligned(CACHE_LINE)))

/* GCC takes a function that only prefetches for one without effect, and drops the calls to it. The
 * empty asm is an effect. */
#define PREFETCH(address) PREFETCH_FOR(address, 0)
#define PREFETCH_TO_WRITE(address) PREFETCH_FOR(address, 1)
#define PREFETCH_FOR(address, writing)                                                             \
    do {                                                                                           \
        __builtin_prefetch(address, writing);                                                      \
        __asm__ volatile("");                                                                      \
    } while (0)

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, Type, member) ((Type *)((char *)(pointer)-offsetof(Type, member)))

/* These evaluate an argument twice. */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* For a plain field that one thread writes while others read it as a hint or a gauge. */
#define PEEK(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define POKE(field, value) __atomic_store_n(&(field), (value), __ATOMIC_RELAXED)

/* Adds to a counter that only this thread writes: no locked instruction, yet others may PEEK. GCC
 * makes three instructions of that, where one does. */
#if defined(NDEBUG) && defined(__x86_64__) && !defined(__clang__)
#define BUMP(field, amount)                                                                        \
    __asm__("add%z0 %1, %0" : "+m"(field) : "er"((__typeof__(field))(amount)))
#else
#define BUMP(field, amount) POKE(field, (field) + (amount))
#endif

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == 8,
               "Brisk needs a 64-bit little-endian machine");
