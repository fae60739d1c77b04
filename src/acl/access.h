/* The users in force, and which of them each client is.
 *
 * Users change only behind the exclusive gate, so checking takes no lock. A client whose user may
 * do everything has neither CLIENT_UNAUTHENTICATED nor CLIENT_RESTRICTED, and is never checked. */
#pragma once

#include "acl/user.h"
#include "client/client.h"

/* Makes the client the default user, logged in if that takes no password. */
void access_reset(Client *client);

/* For a client that the server itself opened, such as the link to a primary: it has no user, and
 * may do everything. */
void access_trust(Client *client);

/* Changes nothing if it returns false. */
bool access_log_in(Client *client, Slice user, Slice password);

/* The same without a password, for a client that has proved its name another way. */
bool access_vouch(Client *client, Slice user);

/* Does the default user need a password? Protected mode asks. */
bool access_has_password(void);

bool access_user_exists(Slice name);
const char *access_user_name(const Client *client);

/* May the running command read every key of its database? SORT asks, before it follows patterns. */
bool access_may_read_all_keys(const Client *client);

/* Would its user be allowed this command, whose arity is right, in `db`? Nothing is logged. */
bool access_permits(const Client *client, const Command *command, const Slice *argv, size_t argc,
                    int db);

/* The User records. */
const Map *access_users(void);

/* Is the default user just as requirepass alone would make it? */
bool access_default_is_implied(void);

/* The rest need the exclusive gate. A change holds from each client's next command on, and closes
 * those whose user has gone or who listen on a channel that is now forbidden. */

/* Adds or replaces a user, and takes the profile over. */
void access_put_user(Slice name, Profile profile);

/* Any but the default user. Returns false if there was none. */
bool access_delete_user(Slice name);

/* Makes these the only users, and takes their profiles over. If the default user is not among
 * them, it may do everything, with the password of requirepass. This precedes the first client. */
void access_replace_users(Map *replacements);

/* Makes this the default user's only password; an empty one makes it need none. */
void access_set_password(Slice password);
