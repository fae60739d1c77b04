/* Puts what the Membership has decided into effect on the workers: their routes, this server's
 * role, the pause of a manual failover, and the keys of lost slots. */
#pragma once

#include "cluster/bus.h"

/* Behind the exclusive gate, without the bus's lock. A command that has changed the Membership
 * calls it before it ends. */
void effects_apply(void);

/* Inside the gate: the state that the workers go by. */
bool effects_cluster_is_up(void);

/* The rest need the lock. */

/* Has worker 0 do that soon, if there is anything to apply. */
void effects_schedule(Membership *self);

/* Before the data is loaded: names the primary, if there is one. */
void effects_prepare_role(const Membership *self);

/* On worker 0, inside the gate, on every tick. */
void effects_watch_upstream(void);

/* The offset, and the age of the data. */
void effects_describe_data(Membership *self);
