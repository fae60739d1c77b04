/* What the subcommands of CLUSTER that deal with nodes share. */
#pragma once

#include "cluster/effects.h"
#include "commands/common/arguments.h"

typedef void (*NodeHandler)(Call *call, Membership *self);

/* These refuse outside cluster mode, and otherwise run the handler under the bus's lock. The second
 * is for a row with CHANGES_CLUSTER, and puts the changes into effect. It returns whether it ran.
 */
void call_with_membership(Call *call, NodeHandler handler);
bool call_changing_membership(Call *call, NodeHandler handler);

/* Each defines NAME_command, which a row can run. */
#define READING_COMMAND(name)                                                                      \
    static void name##_command(Call *call) {                                                       \
        call_with_membership(call, name);                                                          \
    }
#define CHANGING_COMMAND(name)                                                                     \
    static void name##_command(Call *call) {                                                       \
        call_changing_membership(call, name);                                                      \
    }

#define CHANGES_CLUSTER (CMD_ADMIN | CMD_STALE | CMD_NO_ASYNC_LOADING | CMD_EXCLUSIVE)

/* NULL after replying. */
Node *arg_node(Call *call, const Membership *self, Slice id);
