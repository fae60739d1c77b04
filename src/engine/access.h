/* Who a client is. There is one user, "default", who has no password and may do everything. */
#pragma once

#include "engine/call.h"

/* Makes the client the default user, logged in if that takes no password. */
void access_reset(Client *client);

/* Logs the caller in, or replies with the error and returns false. */
bool access_authenticate(Call *call, Slice user, Slice password);

/* Does the default user need a password? Protected mode asks. */
bool access_has_password(void);

bool access_user_exists(Slice name);
const char *access_user_name(const Client *client);

/* May its user read every key of its database? SORT asks, before it follows patterns. */
bool access_may_read_all_keys(const Client *client);

/* Would its user be allowed this command, whose arity is right, in `db`? Nothing is logged. */
bool access_permits(const Client *client, const Command *command, const Slice *argv, size_t argc,
                    int db);
