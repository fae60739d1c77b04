/* Feeds the engine without sockets, to show how workers scale on a machine that has no cores to
 * spare for a load generator. All from the parser to the reply writer is the server's own.
 *
 *     brisk-engine WORKERS MODE SECONDS COMMANDS FILL_SCRIPT KEYS SCRIPT [--name value ...]
 *
 * It runs KEYS commands of the fill, and each worker makes a tape of COMMANDS requests. With zero
 * SECONDS they play it once. Otherwise, for each line on standard input, they play it again and
 * again for that long, and the commands a second are printed.
 *
 * MODE is plain; journal, with a backlog; replica, which reads as a replica's client does; or
 * stream, which writes as its primary does. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/pages.h"
#include "config/cluster.h"
#include "config/file.h"
#include "config/general.h"
#include "config/replication.h"
#include "config/setting.h"
#include "dispatch/engine.h"
#include "dispatch/routes.h"
#include "repl/role.h"
#include "script.h"
#include "server/feeder.h"
#include "server/service.h"
#include "session/session.h"
#include "stats/commands.h"

extern const Service access_service, scripting_service, memory_service;

enum { BACKLOG_BYTES = 10 * 1024 * 1024 };

typedef struct Player {
    pthread_t thread;
    Executor *executor;
    Scope scope;
    Client client;
    Feeder feeder;
    Buffer tape;
    size_t batches;
} Player;

static Script script;
static double seconds;
static size_t tape_commands;
static pthread_barrier_t together;
static bool has_turn;

static void feed(Player *player, char *requests, size_t length) {
    Client *client = &player->client;
    input_add(&client->input, requests, length, 0);
    client_schedule(client);
    while (!list_is_empty(&this_executor->runnable)) feeder_run(&player->feeder);
    if (input_pending(&client->input).length) fail("a command was left unanswered");
    if (thread_counters[COUNT_ERROR_REPLIES]) {
        fail("an error among: %.*s", SLICE_PRINT(reply_flatten(&client->reply, &(Buffer){0})));
    }
    reply_advance(&client->reply, reply_unsent(&client->reply));
}

static void fill(Player *player, Script commands, size_t keys) {
    uint64_t sequence = 0;
    for (size_t sent = 0, number = 0; sent < keys; number++) {
        const Batch *batch = &commands.batches[number % commands.count];
        batch_patch(batch, &sequence);
        feed(player, batch->request, batch->request_length);
        sent += batch->commands;
    }
}

static void record(Player *player) {
    uint64_t sequence = 0;
    for (size_t commands = 0; commands < tape_commands; player->batches++) {
        const Batch *batch = &script.batches[player->batches % script.count];
        batch_patch(batch, &sequence);
        buffer_append(&player->tape, (Slice){batch->request, batch->request_length});
        commands += batch->commands;
    }
}

static bool play(Player *player) {
    pthread_barrier_wait(&together);
    if (!has_turn) return false;
    int64_t deadline = clock_monotonic_ns() + (int64_t)(seconds * 1e9);
    do {
        char *at = player->tape.data;
        for (size_t i = 0; i < player->batches; i++) {
            size_t length = script.batches[i % script.count].request_length;
            feed(player, at, length);
            at += length;
            if (seconds && clock_monotonic_ns() >= deadline) break;
        }
    } while (clock_monotonic_ns() < deadline);
    pthread_barrier_wait(&together);
    return true;
}

static void take_turns(Player *first) {
    for (bool once = true;; once = false) {
        has_turn = seconds ? getchar() != EOF : once;
        uint64_t before = stats_commands_processed();
        int64_t started = clock_monotonic_ns();
        if (!play(first)) return;
        double elapsed = (double)(clock_monotonic_ns() - started) / 1e9;
        printf("%.0f\n", (double)(stats_commands_processed() - before) / elapsed);
        fflush(stdout);
    }
}

static void *play_beside(void *context) {
    Player *player = context;
    executor_start(player->executor, NULL, &player->scope);
    session_open(&player->client, client_next_id());
    while (play(player)) continue;
    counters_leave();
    return NULL;
}

static void relay(Client *primary, Slice requests) {
    journal_relay(requests);
}

/* No link is made: only the guards and the states are a replica's. */
static void assume_role(const char *mode, Client *client) {
    if (strcmp(mode, "replica") == 0) {
        replication_settings_name_primary(S("primary"), 1);
        role_review_guard();
    } else if (strcmp(mode, "stream") == 0) {
        client_set(client, CLIENT_PRIMARY);
        journal_set_relaying(true);
        replication_hooks.consumed = relay;
    }
}

static void serve_every_slot(void) {
    Routes *routes = routes_new(1);
    routes->myself = 0;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) routes->owner[slot] = routes->myself;
    routes_install(routes);
}

int main(int argc, char **argv) {
    if (argc < 8) fail("usage: see bench/engine.c");
    size_t workers = strtoul(argv[1], NULL, 10);
    seconds = strtod(argv[3], NULL);
    tape_commands = strtoul(argv[4], NULL, 10);
    mem_init();
    hashing_init();
    settings_init();
    Buffer error = {0};
    if (!config_load(argv + 8, (size_t)argc - 8, &error)) fail("%s", buffer_text(&error));
    pages_use_huge(general_settings.huge_pages);
    engine_init(workers);
    script = script_read(argv[7]);

    Player *players = mem_alloc_zeroed(workers * sizeof *players);
    executor_start(executor_at(0), NULL, &players->scope);
    if (!access_service.start() || !scripting_service.start() || !memory_service.start())
        fail("the engine did not start");
    if (cluster_settings.enabled) serve_every_slot();
    session_open(&players->client, client_next_id());
    if (strcmp(argv[2], "plain") != 0) journal_keep_backlog(BACKLOG_BYTES);
    fill(players, script_read(argv[5]), strtoul(argv[6], NULL, 10));
    assume_role(argv[2], &players->client);
    for (size_t i = 0; i < workers; i++) record(&players[i]);

    pthread_barrier_init(&together, NULL, (unsigned)workers);
    for (size_t i = 1; i < workers; i++) {
        players[i].executor = executor_at(i);
        if (pthread_create(&players[i].thread, NULL, play_beside, &players[i])) fail("no thread");
    }
    take_turns(players);
    for (size_t i = 1; i < workers; i++) pthread_join(players[i].thread, NULL);
    return EXIT_SUCCESS;
}
