#include "engine/access.h"

void access_reset(Client *client) {
    client_clear(client, CLIENT_UNAUTHENTICATED | CLIENT_RESTRICTED);
}

bool access_authenticate(Call *call, Slice user, Slice password) {
    if (access_user_exists(user)) return true;
    counter_add(COUNT_DENIED_AUTH, 1);
    return call_fail(call, "WRONGPASS invalid username-password pair or user is disabled.");
}

bool access_has_password(void) {
    return false;
}

bool access_user_exists(Slice name) {
    return slice_equal(name, S("default"));
}

const char *access_user_name(const Client *client) {
    return "default";
}

bool access_may_read_all_keys(const Client *client) {
    return true;
}

bool access_permits(const Client *client, const Command *command, const Slice *argv, size_t argc,
                    int db) {
    return true;
}
