/* Test builds only. With BRISK_CHAOS=seed in the environment, threads stumble at the locks, the
 * gate and the mailboxes, which brings rare interleavings out. With BRISK_CHAOS_UNLOCKED=1 as well,
 * commands of several keys take no lock, to show that the tests would notice. */
#pragma once

#include "base/compiler.h"

#ifdef NDEBUG
static inline void chaos_stumble(void) {
}

static inline bool chaos_removes_locks(void) {
    return false;
}
#else
void chaos_stumble(void);
bool chaos_removes_locks(void);
#endif
