/* A four-byte lock that spins briefly and then sleeps, and the futex calls under it. */
#pragma once

#include <stdatomic.h>

#include "base/chaos.h"

enum { LOCK_FREE, LOCK_HELD, LOCK_CONTENDED };

/* How often a waiter looks again before it sleeps: a few microseconds, or several commands. */
enum { SPIN_LIMIT = 200 };

typedef struct Lock {
    _Atomic uint32_t state;
} Lock;

/* Sleeps unless `*word` has left `expected`. May return early. */
void futex_wait(_Atomic uint32_t *word, uint32_t expected);
void futex_wake(_Atomic uint32_t *word, int sleepers);

void lock_acquire_contended(Lock *lock);

static inline void spin_pause(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static inline bool lock_try(Lock *lock) {
    uint32_t expected = LOCK_FREE;
    return atomic_compare_exchange_strong_explicit(&lock->state, &expected, LOCK_HELD,
                                                   memory_order_acquire, memory_order_relaxed);
}

static inline void lock_acquire(Lock *lock) {
    chaos_stumble();
    if (UNLIKELY(!lock_try(lock))) lock_acquire_contended(lock);
}

static inline void lock_release(Lock *lock) {
    chaos_stumble();
    uint32_t was = atomic_exchange_explicit(&lock->state, LOCK_FREE, memory_order_release);
    if (UNLIKELY(was == LOCK_CONTENDED)) futex_wake(&lock->state, 1);
}

/* For assertions: does some thread hold it? */
static inline bool lock_is_held(Lock *lock) {
    return atomic_load_explicit(&lock->state, memory_order_relaxed) != LOCK_FREE;
}
