/* The partitions that a client's command, or a streak of them, holds while it runs. */
#pragma once

#include "dispatch/window.h"

/* These are for a scope that is not exclusive, and scope_unlock_keys() undoes them. */

/* For a call that needs some lock. Returns false, holding nothing, if the call must run exclusively. */
bool call_lock(const Call *call);

/* Locks for as many of these calls as have one key each and can be had at once, and returns where
 * they end, which may be at `first`. */
Call *streak_lock(Call *first, const Call *end);
