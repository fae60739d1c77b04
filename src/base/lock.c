#include "base/lock.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void futex_wait(_Atomic uint32_t *word, uint32_t expected) {
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, NULL, NULL, 0);
}

void futex_wake(_Atomic uint32_t *word, int sleepers) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, sleepers, NULL, NULL, 0);
}

void lock_acquire_contended(Lock *lock) {
    for (int spin = 0; spin < SPIN_LIMIT; spin++) {
        if (!atomic_load_explicit(&lock->held, memory_order_relaxed) && lock_try(lock)) return;
        spin_pause();
    }
    /* One that was woken sets the flag too, for the sake of those that still sleep. */
    for (lock->awaited = true; !lock_try(lock); lock->awaited = true) {
        futex_wait(&lock->awaited, true);
    }
}

void lock_wake(Lock *lock) {
    if (atomic_exchange(&lock->awaited, false)) futex_wake(&lock->awaited, 1);
}
