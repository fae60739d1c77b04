#include "acl/access.h"

#include "acl/check.h"
#include "base/check.h"
#include "config/access.h"
#include "notify/pubsub.h"

#define DEFAULT_NAME S("default")

static Map users;
static User *default_user;

/* Whom the clients of a deleted user are, until they close. */
static User nobody = {.entry.name = {"(deleted)", sizeof "(deleted)" - 1}, .label = "(deleted)"};

const Map *access_users(void) {
    return &users;
}

bool access_has_password(void) {
    return !default_user->profile.needs_no_password;
}

bool access_user_exists(Slice name) {
    return map_find(&users, name);
}

const char *access_user_name(const Client *client) {
    return client->user ? client->user->label : "(superuser)";
}

/* Logging in. */

/* For the owner: brings the client's states in line with its user. */
static void refresh(Client *client) {
    const User *user = client->user;
    if (user == default_user && user->profile.enabled && user->profile.needs_no_password) {
        client_clear(client, CLIENT_UNAUTHENTICATED);
    }
    (user && !user->profile.unrestricted ? client_set : client_clear)(client, CLIENT_RESTRICTED);
}

static void log_in(Client *client, User *user) {
    client->user = user;
    client_clear(client, CLIENT_UNAUTHENTICATED);
    refresh(client);
}

void access_reset(Client *client) {
    client->user = default_user;
    client_set(client, CLIENT_UNAUTHENTICATED);
    refresh(client);
}

void access_trust(Client *client) {
    log_in(client, NULL);
}

bool access_log_in(Client *client, Slice user, Slice password) {
    /* An unknown name costs a hash too, so that timing doesn't tell which names exist. */
    User *found = map_find(&users, user);
    bool admitted = profile_admits(found ? &found->profile : &nobody.profile, password);
    if (admitted) log_in(client, found);
    return admitted;
}

bool access_vouch(Client *client, Slice user) {
    User *found = map_find(&users, user);
    bool admitted = found && found->profile.enabled;
    if (admitted) log_in(client, found);
    return admitted;
}

/* Checking. */

static bool is_unchecked(const Client *client) {
    return !client->user || client->user->profile.unrestricted || client_is_obeyed(client);
}

bool access_permits(const Client *client, const Command *command, const Slice *argv, size_t argc,
                    int db) {
    return is_unchecked(client) ||
           acl_permits(&client->user->profile, &(Attempt){command, argv, argc, db}, &(Refusal){0});
}

bool access_may_read_all_keys(const Client *client) {
    if (is_unchecked(client)) return true;
    const Call *call = this_executor->call;
    Attempt attempt = {call->command, call->argv, call->argc, call->scope->db, true};
    return acl_permits(&client->user->profile, &attempt, &(Refusal){0});
}

/* Changing users. */

static bool may_keep_listening(const Client *client) {
    for (TopicKind kind = 0; client->subscriptions && kind < TOPIC_KINDS; kind++) {
        TableWalk walk = map_walk(pubsub_subscriptions(client, kind));
        for (const MapEntry *topic; (topic = table_next(&walk));) {
            if (!acl_permits_topic(&client->user->profile, topic->name, kind == TOPIC_PATTERN)) {
                return false;
            }
        }
    }
    return true;
}

static void read_refresh(uint64_t id, Slice content) {
    Client *client = client_of_this_worker(id);
    if (client) refresh(client);
}

/* Only its owner may write a client's states, and it reads its letters before the next command. */
static void reconsider(Client *client) {
    if (client->address.executor == this_executor) {
        refresh(client);
    } else {
        executor_post_letter(client->address.executor, read_refresh, client->address.id, S(""));
    }
    if (client->user == &nobody || !may_keep_listening(client)) client_kill(client);
}

static void settle_client(Client *client, void *unused) {
    if (!client->user || !client->user->changed) return;
    if (!client->user->profile.selector_count) client->user = &nobody;
    reconsider(client);
}

/* Follows up on the users that are marked as changed, in one pass over the clients. Those that are
 * closing point to their users too. */
static void settle_clients(void) {
    clients_visit_even_closing(settle_client, NULL);
}

/* A profile without selectors marks the user for deletion. */
static void change(User *user, Profile profile) {
    profile_free(&user->profile);
    user->profile = profile;
    user->changed = true;
}

static void conclude(User *user) {
    user->changed = false;
    if (user->profile.selector_count) return;
    mem_free((char *)user->label);
    map_delete(&users, user);
}

static User *obtain_user(Slice name) {
    User *user = map_obtain(&users, name, sizeof *user);
    if (!user->label) user->label = mem_copy_text(name);
    return user;
}

static void change_alone(User *user, Profile profile) {
    change(user, profile);
    settle_clients();
    conclude(user);
}

void access_put_user(Slice name, Profile profile) {
    change_alone(obtain_user(name), profile);
}

bool access_delete_user(Slice name) {
    User *user = map_find(&users, name);
    CHECK(user != default_user);
    if (user) change_alone(user, (Profile){0});
    return user;
}

void access_set_password(Slice password) {
    Profile profile = profile_copy(&default_user->profile);
    profile_set_password(&profile, password);
    change_alone(default_user, profile);
}

static Profile default_profile(void) {
    const Slice rules[] = {S("on"), S("~*"), S("&*"), S("+@all")};
    Profile profile = profile_new();
    CHECK(profile_apply(&profile, rules, COUNT_OF(rules), &(RuleError){0}));
    profile_set_password(&profile, slice_of(access_settings.password));
    return profile;
}

bool access_default_is_implied(void) {
    User implied = {default_user->entry, default_profile()};
    Buffer expected = {0}, actual = {0};
    user_describe(&implied, &expected);
    user_describe(default_user, &actual);
    bool same = slice_equal(buffer_slice(&expected), buffer_slice(&actual));
    buffer_free(&expected);
    buffer_free(&actual);
    profile_free(&implied.profile);
    return same;
}

void access_replace_users(Map *replacements) {
    TableWalk walk = map_walk(&users);
    for (User *user; (user = table_next(&walk));) change(user, (Profile){0});
    default_user = obtain_user(DEFAULT_NAME);
    change(default_user, default_profile());
    walk = map_walk(replacements);
    for (User *new; (new = table_next(&walk));) {
        change(obtain_user(new->entry.name), new->profile);
        new->profile = (Profile){0};
    }
    settle_clients();
    const User **all = users_sorted(&users);
    for (size_t i = 0; all[i]; i++) conclude((User *)all[i]);
    mem_free(all);
}
