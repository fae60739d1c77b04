#include "client/client.h"

#include "base/hashing.h"

ReplicationHooks replication_hooks;

static _Atomic uint64_t last_id;

static Slice id_bytes(const uint64_t *id) {
    return (Slice){(const char *)id, sizeof *id};
}

static Slice key_of(const void *client) {
    return id_bytes(&((const Client *)client)->address.id);
}

uint64_t client_next_id(void) {
    return ++last_id;
}

void client_register(Client *client, uint64_t id) {
    client->address = (ClientAddress){this_executor, id};
    table_insert(&this_executor->clients, hash_bytes(key_of(client)), client, key_of);
}

void client_unregister(Client *client) {
    table_remove(&this_executor->clients, hash_bytes(key_of(client)), client, key_of);
    list_remove(&client->runnable);
    list_remove(&client->touched);
    list_remove(&client->postponed);
}

void client_drop(Client *client) {
    client_set(client, CLIENT_DROPPED);
    client_touch(client);
}

static Client *find_in(const Executor *executor, uint64_t id) {
    return table_find(&executor->clients, hash_bytes(id_bytes(&id)), id_bytes(&id), key_of);
}

Client *client_of_this_worker(uint64_t id) {
    return find_in(this_executor, id);
}

static bool is_present(const Client *client) {
    return !client->doomed && !client_is(client, CLIENT_DROPPED);
}

Client *client_find(uint64_t id) {
    for (size_t i = 0; i < executor_count(); i++) {
        Client *client = find_in(executor_at(i), id);
        if (client) return is_present(client) ? client : NULL;
    }
    return NULL;
}

void clients_visit(void (*visit)(Client *client, void *context), void *context) {
    for (size_t i = 0; i < executor_count(); i++) {
        TableWalk walk = {.table = &executor_at(i)->clients};
        for (Client *client; (client = table_next(&walk));) {
            if (is_present(client)) visit(client, context);
        }
    }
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
