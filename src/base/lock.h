/* A small lock that spins briefly and then sleeps, and the futex calls under it. */
#pragma once

#include <stdatomic.h>

#include "base/chaos.h"

/* How often a waiter looks again before it sleeps: a few microseconds, or several commands. */
enum { SPIN_LIMIT = 200 };

/* Zeroed, it is free. A waiter sets `awaited` before its last try, and the holder reads that after
 * letting go, so one of the two sees the other. */
typedef struct Lock {
    _Atomic uint32_t held; /* zero, or its holder's mark */
    _Atomic uint32_t awaited;
} Lock;

/* Builds with assertions tell threads apart. */
#ifdef NDEBUG
static inline uint32_t lock_mark(void) {
    return 1;
}
#else
uint32_t lock_mark(void);
#endif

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
#ifdef NDEBUG
    return !atomic_exchange(&lock->held, lock_mark());
#else /* a failed try must leave the holder's mark */
    return atomic_compare_exchange_strong(&lock->held, &(uint32_t){0}, lock_mark());
#endif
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

/* Several for the price of one fence. */
void locks_release(Lock *const *locks, size_t count);

/* For assertions: does this thread hold it? */
static inline bool lock_is_mine(Lock *lock) {
    return atomic_load_explicit(&lock->held, memory_order_relaxed) == lock_mark();
}
