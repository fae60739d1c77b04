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
        if (!lock_is_held(lock) && lock_try(lock)) return;
        spin_pause();
    }
    while (atomic_exchange_explicit(&lock->state, LOCK_CONTENDED, memory_order_acquire)) {
        futex_wait(&lock->state, LOCK_CONTENDED);
    }
}
