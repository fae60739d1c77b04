/* The latest refusals, for ACL LOG. One that repeats within a minute is counted, not listed again.
 */
#pragma once

#include "acl/check.h"
#include "client/client.h"

/* Inside the gate, on any worker. It also counts the refusal for INFO. `client` is its
 * line in CLIENT LIST. `call` is NULL outside a command. */
COLD void acl_log_add(const Call *call, Denial denial, Slice object, Slice user, Slice client);

/* These need the exclusive gate. */
void acl_log_reply(Reply *reply, size_t most);
void acl_log_trim(size_t length);
