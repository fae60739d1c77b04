/* Holding a call to its user's rights: each refusal is worded, counted and logged here. */
#pragma once

#include "acl/access.h"

/* Logs the caller in, or replies with the error and returns false. */
bool rights_authenticate(Call *call, Slice user, Slice password);

/* For a restricted client outside a transaction. It neither replies nor logs. */
static ALWAYS_INLINE bool rights_suffice(const Call *call) {
    const Client *client = call->client;
    return LIKELY(shortcut_permits(&client->user->profile.shortcut, call->command, call->argv)) ||
           access_permits(client, call->command, call->argv, call->argc, client->db);
}

bool rights_check_in_full(Call *call);

/* Returns true, or the result of call_reject(). A retry is always checked: it may run before the
 * client's own worker has heard that its user lost some rights. */
static inline bool rights_check(Call *call) {
    return LIKELY(!client_is(call->client, CLIENT_UNAUTHENTICATED | CLIENT_RESTRICTED) &&
                  !(call->flags & CALL_RETRY)) ||
           rights_check_in_full(call);
}
