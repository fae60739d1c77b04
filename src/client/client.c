#include "client/client.h"

#include "base/hashing.h"

ReplicationHooks replication_hooks;

static struct {
    _Atomic uint64_t last_id;
    Lock lock;    /* for changing any table of clients, and for reading another's inside the gate */
    Table moving; /* those between two workers */
} CACHE_ALIGNED roster;

static Slice id_bytes(const uint64_t *id) {
    return (Slice){(const char *)id, sizeof *id};
}

static Slice key_of(const void *client) {
    return id_bytes(&((const Client *)client)->address.id);
}

uint64_t client_next_id(void) {
    return ++roster.last_id;
}

static Client *find_in(const Table *table, uint64_t id) {
    return table_find(table, hash_bytes(id_bytes(&id)), id_bytes(&id), key_of);
}

/* Either table may be NULL. */
static void refile(Client *client, Table *from, Table *to) {
    uint64_t hash = hash_bytes(key_of(client));
    lock_acquire(&roster.lock);
    if (from) table_remove(from, hash, client, key_of);
    if (to) table_insert(to, hash, client, key_of);
    lock_release(&roster.lock);
}

void client_register(Client *client, uint64_t id) {
    client->address = (ClientAddress){this_executor, id};
    refile(client, NULL, &this_executor->clients);
}

static void leave_worker(Client *client, Table *to) {
    list_remove(&client->runnable);
    list_remove(&client->touched);
    list_remove(&client->postponed);
    refile(client, &this_executor->clients, to);
}

void client_unregister(Client *client) {
    leave_worker(client, NULL);
}

void client_leave_for(Client *client, Executor *destination) {
    client->address.executor = destination;
    leave_worker(client, &roster.moving);
}

Client *client_arrive(uint64_t id) {
    lock_acquire(&roster.lock);
    Client *client = find_in(&roster.moving, id);
    lock_release(&roster.lock);
    refile(client, &roster.moving, &this_executor->clients);
    return client;
}

void client_drop(Client *client) {
    client_set(client, CLIENT_DROPPED);
    client_touch(client);
}

Client *client_of_this_worker(uint64_t id) {
    return find_in(&this_executor->clients, id);
}

static bool is_present(const Client *client) {
    return !client->doomed && !client_is(client, CLIENT_DROPPED);
}

/* Each worker's table, and then one more. */
static const Table *table_at(size_t index) {
    return index < executor_count() ? &executor_at(index)->clients : &roster.moving;
}

Client *client_find(uint64_t id) {
    for (size_t i = 0; i <= executor_count(); i++) {
        Client *client = find_in(table_at(i), id);
        if (client) return is_present(client) ? client : NULL;
    }
    return NULL;
}

static void walk_clients(bool even_closing, ClientVisit visit, void *context) {
    for (size_t i = 0; i <= executor_count(); i++) {
        TableWalk walk = {.table = table_at(i)};
        for (Client *client; (client = table_next(&walk));) {
            if (even_closing || is_present(client)) visit(client, context);
        }
    }
}

void clients_visit(ClientVisit visit, void *context) {
    walk_clients(false, visit, context);
}

void clients_visit_even_closing(ClientVisit visit, void *context) {
    walk_clients(true, visit, context);
}

void clients_inspect(ClientVisit visit, void *context) {
    lock_acquire(&roster.lock);
    clients_visit(visit, context);
    lock_release(&roster.lock);
}

static void read_kill(uint64_t id, Slice content) {
    Client *client = client_of_this_worker(id);
    if (client) client_drop(client);
}

/* The owner reads its letters after entering the gate, so before the victim's next command. */
void client_kill(Client *client) {
    if (this_executor->call && this_executor->call->client == client) {
        client_set(client, CLIENT_LEAVING);
    } else if (client->address.executor == this_executor) {
        client_drop(client);
    } else {
        client->doomed = true;
        executor_post_letter(client->address.executor, read_kill, client->address.id, S(""));
    }
}

void client_set_label(char **label, Slice text) {
    if (*label && slice_equal(slice_of(*label), text)) return;
    mem_free(*label);
    *label = text.length ? mem_copy_text(text) : NULL;
}
