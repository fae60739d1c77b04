/* The partitions that a client's command, or a streak of them, holds while it runs. */
#pragma once

#include "dispatch/window.h"

/* These are for a scope that is not exclusive, and scope_unlock_keys() undoes them. */

/* TO_READ, unless reading has effects of its own: a tracking client's keys are remembered, and the
 * event of a miss must follow that of the key's expiry. */
static inline unsigned least_access(const Client *client) {
    return client->tracker || (data_settings.events & EVENT_MISS) ? TO_WRITE : TO_READ;
}

/* For a call that needs some lock. It sets the scope's time. Returns false, holding nothing, if the
 * call must run exclusively. */
bool call_lock(const Call *call);

/* The same for a script that may write, or a transaction that has one: takes the plan, and what
 * serving any waiter there needs. One that roams gets the token too, and its time is frozen. */
bool lock_for_script(Scope *scope, LockPlan *plan, bool roams);

/* Scripts that roam make streaks too. One leaves its token and partitions to the next call of its
 * window, if that is another, since passing the token between workers costs more than a short
 * script. Anything else must let go of them first. */
extern _Thread_local bool script_streak_is_open;

static inline void script_streak_end(Scope *scope) {
    if (LIKELY(!script_streak_is_open)) return;
    script_streak_is_open = false;
    scope_unlock_keys(scope);
}

/* Locks for as many of these calls as have one key each and can be had at once, and returns where
 * they end, which may be at `first`. */
Call *streak_lock(Call *first, const Call *end);
