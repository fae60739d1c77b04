/* A small lock that spins briefly and then sleeps, and the futex calls under it. */
#pragma once

#include <stdatomic.h>

#include "base/chaos.h"

/* How often a waiter looks again before it sleeps: a few microseconds, or several commands. */
enum { SPIN_LIMIT = 200 };

/* Zeroed, it is free. A waiter sets `awaited` before its last try, and the holder reads that after
 * letting go, so one of the two sees the other. */
typedef struct Lock {
    _Atomic uint32_t held;
    _Atomic uint32_t awaited;
} Lock;

/* Sleeps unless `*word` has left `expected`. May return early. */
void futex_wait(_Atomic uint32_t *word, uint32_t expected);
void futex_wake(_Atomic uint32_t *word, int sleepers);

void lock_acquire_contended(Lock *lock);
void lock_wake(Lock *lock);

static inline void spin_pause(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static inline bool lock_try(Lock *lock) {
    return !atomic_exchange(&lock->held, true);
}

static inline void lock_acquire(Lock *lock) {
    chaos_stumble();
    if (UNLIKELY(!lock_try(lock))) lock_acquire_contended(lock);
}

static inline void lock_release(Lock *lock) {
    chaos_stumble();
    lock->held = false;
    if (UNLIKELY(lock->awaited)) lock_wake(lock);
}
