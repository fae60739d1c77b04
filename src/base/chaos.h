/* Test builds only. With BRISK_CHAOS=seed in the environment, threads stumble at the locks, the
 * gate and the mailboxes, which brings rare interleavings out. BRISK_CHAOS_WITHOUT then names a
 * safeguard to leave out, to show that the tests would notice; base/chaos.c has the names. */
#pragma once

#include "base/compiler.h"

typedef enum Safeguard {
    CHAOS_PLAN_LOCKS,     /* of a command with several keys, or a transaction */
    CHAOS_STREAK_LOCKS,   /* of a streak */
    CHAOS_KEY_LOCK,       /* of a one-key command that runs by itself */
    CHAOS_READERS,        /* a writer waits for those who are reading */
    CHAOS_WAITER_LOCKS,   /* a writer first locks the other keys of those whom it may wake */
    CHAOS_SCRIPT_LOCKS,   /* of a writing script's undeclared keys */
    CHAOS_SCRIPT_RESTART, /* a reading script locks such keys, or starts again */
    CHAOS_SCRIPT_TIME,    /* nothing expires beside a script that has not at its time */
    CHAOS_STRETCH_LOCKS,  /* of the writes that a replica applies in lanes */
    CHAOS_GATE,           /* closing the exclusive gate waits for those inside */
    CHAOS_OLD_VALUE,      /* a snapshot gets a value before it changes */
    CHAOS_SAFEGUARDS,
} Safeguard;

#ifdef NDEBUG
static inline void chaos_stumble(void) {
}

static inline bool chaos_removes(Safeguard safeguard) {
    return false;
}

static inline bool chaos_removes_any(void) {
    return false;
}
#else
void chaos_stumble(void);
bool chaos_removes(Safeguard safeguard);
bool chaos_removes_any(void);
#endif
