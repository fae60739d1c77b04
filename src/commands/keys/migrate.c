/* MIGRATE: moving keys to another server. A key leaves only once the target has said it has it.
 *
 * The keys are packed behind the exclusive gate, and are deleted behind it. In between a thread
 * talks to the target, and only the client and writes to those keys wait. Inside a transaction or
 * a script, the worker does the talking. */

#include "base/thread.h"
#include "client/parking.h"
#include "client/pause.h"
#include "commands/common/arguments.h"
#include "config/tls.h"
#include "dispatch/dispatch.h"
#include "dispatch/flights.h"
#include "io/stream.h"
#include "persist/migration.h"
#include "persist/payload.h"
#include "repl/role.h"
#include "resp/request.h"
#include "stats/commands.h"

enum { KEY_ARGUMENT = 3, FIRST_OPTION = 6, DEFAULT_TIMEOUT_MS = 1000, PAUSE_REVIEW_MS = 5 };

typedef struct Options {
    int64_t db, timeout_ms;
    bool copy, replace;
    const Slice *credentials; /* a password, perhaps after a user's name */
    size_t credential_count;
    size_t first_key, end_key; /* among the arguments */
} Options;

typedef struct Migration {
    Shipment shipment;
    int db; /* on this server */
    bool copy, began_on_replica;
    Slice *keys; /* those that exist, in the order of the requests */
    size_t key_count;

    /* While a thread has it: */
    ClientAddress client;
    Timer timer;
} Migration;

/* How many arguments after this option are its own. */
static size_t credentials_after(Slice option) {
    return slice_is(option, "auth") ? 1 : slice_is(option, "auth2") ? 2 : 0;
}

static bool parse_options(Call *call, Options *options) {
    for (size_t i = FIRST_OPTION; i < call->argc; i++) {
        Slice word = call->argv[i];
        size_t credentials = credentials_after(word);
        if (slice_is(word, "copy")) {
            options->copy = true;
        } else if (slice_is(word, "replace")) {
            options->replace = true;
        } else if (credentials && i + credentials < call->argc) {
            options->credentials = &call->argv[i + 1];
            options->credential_count = credentials;
            while (credentials--) call_hide(call, ++i);
        } else if (!slice_is(word, "keys")) {
            return call_fail(call, ERROR_SYNTAX);
        } else {
            options->first_key = i + 1;
            options->end_key = call->argc;
            return !call->argv[KEY_ARGUMENT].length ||
                   call_fail(call, "ERR When using MIGRATE KEYS option, the key argument must be "
                                   "set to the empty string");
        }
    }
    return true;
}

static bool find_keys(const Slice *argv, size_t argc, KeyVisit visit, void *context) {
    const unsigned use = USE_RW | USE_ACCESS | USE_DELETE;
    for (size_t i = FIRST_OPTION; i < argc; i += 1 + credentials_after(argv[i])) {
        if (!slice_is(argv[i], "keys")) continue;
        if (argv[KEY_ARGUMENT].length) return false;
        while (++i < argc) visit(argv[i], use, context);
        return true;
    }
    visit(argv[KEY_ARGUMENT], use, context);
    return true;
}

/* Packing. */

static void pack_key(Shipment *shipment, const Key *key, bool replace) {
    int64_t left = object_deadline(key->object) - key->scope->now;
    Buffer payload = payload_of(key->object);
    Slice request[] = {placement == PLACED_BY_SLOT ? S("RESTORE-ASKING") : S("RESTORE"), key->name,
                       INTEGER_TEXT(key->object->has_deadline ? MAX(left, 1) : 0),
                       buffer_slice(&payload), S("REPLACE")};
    request_write(&shipment->requests, request, COUNT_OF(request) - !replace);
    shipment->request_count++;
    buffer_free(&payload);
}

static void address(Shipment *shipment, const Call *call, const Options *options) {
    shipment->host = mem_copy_text(call->argv[1]);
    if (!parse_int64(call->argv[2], &shipment->port)) shipment->port = 0;
    shipment->timeout_ms =
        options->timeout_ms > 0 ? MIN(options->timeout_ms, INT32_MAX) : DEFAULT_TIMEOUT_MS;
    shipment->use_tls = tls_settings.cluster;
    size_t count = options->credential_count;
    Slice auth[3] = {S("AUTH")};
    for (size_t i = 0; i < count; i++) auth[1 + i] = options->credentials[i];
    if (count) request_write(&shipment->opening, auth, 1 + count);
    WRITE_REQUEST(&shipment->opening, S("SELECT"), INTEGER_TEXT(options->db));
    shipment->opening_count = count ? 2 : 1;
}

/* NULL if none of the keys exists. */
static Migration *pack(Call *call, const Options *options) {
    Shipment shipment = {0};
    SliceList keys = {0};
    for (size_t i = options->first_key; i < options->end_key; i++) {
        Key key;
        call_open_any(call, &key, call->argv[i], KEY_READ);
        if (!key.object) continue;
        pack_key(&shipment, &key, options->replace);
        slice_list_append(&keys, key.name);
    }
    if (!keys.count) return NULL;
    address(&shipment, call, options);
    Migration *migration = NEW(Migration);
    *migration = (Migration){shipment,
                             call->scope->db,
                             options->copy,
                             role_is_replica(),
                             mem_copy_slices(keys.items, keys.count),
                             keys.count};
    slice_list_free(&keys);
    return migration;
}

/* Ending. */

static void remove_accepted(const Migration *migration, Scope *scope) {
    SliceList deletion = {0};
    slice_list_append(&deletion, S("DEL"));
    for (size_t i = 0; !migration->copy && i < migration->key_count; i++) {
        if (!migration->shipment.accepted[i]) continue;
        Key key;
        key_open(&key, scope, migration->db, migration->keys[i], KEY_WRITABLE);
        if (!key.object) continue; /* it was named twice, or has been flushed */
        key_delete(&key);
        key_changed(&key, EVENT_GENERIC, "del");
        slice_list_append(&deletion, key.name);
    }
    if (deletion.count > 1 && call_replicates()) {
        if (this_executor->call) {
            call_replicate_as(this_executor->call, deletion.items, deletion.count);
        } else {
            scope_record(scope, migration->db, deletion.items, deletion.count);
        }
    }
    slice_list_free(&deletion);
}

/* Returns whether it has succeeded. */
static bool reply_outcome(Reply *reply, const Shipment *shipment) {
    if (shipment->refusal.length) {
        reply_error_slice(reply, buffer_slice(&shipment->refusal));
    } else if (shipment->failure) {
        reply_errorf(reply, "IOERR error or timeout %s to target instance", shipment->failure);
    } else {
        reply_ok(reply);
        return true;
    }
    return false;
}

static void free_migration(Migration *migration) {
    shipment_free(&migration->shipment);
    mem_free(migration->keys);
    mem_free(migration);
}

/* Landing, after the thread. */

/* A key in flight can still expire, or be reached by a script that does not name it. Then the
 * target's copy is put right, while everything waits. If that fails, the key stays. */
static void correct_target(Migration *migration, Scope *scope, size_t index) {
    Shipment *shipment = &migration->shipment;
    Shipment correction = *shipment;
    correction.accepted = NULL;
    correction.refusal = (Buffer){0};
    Key key;
    key_open(&key, scope, migration->db, migration->keys[index], KEY_QUIET);
    if (key.object) {
        pack_key(&correction, &key, true);
    } else {
        if (placement == PLACED_BY_SLOT) WRITE_REQUEST(&correction.requests, S("ASKING"));
        WRITE_REQUEST(&correction.requests, S("DEL"), key.name);
        correction.request_count = placement == PLACED_BY_SLOT ? 2 : 1;
    }
    shipment_send(&correction);
    shipment->accepted[index] = !correction.failure && !correction.refusal.length;
    if (!shipment->failure) shipment->failure = correction.failure;
    if (!shipment->refusal.length)
        buffer_append(&shipment->refusal, buffer_slice(&correction.refusal));
    buffer_free(&correction.refusal);
    mem_free(correction.accepted);
}

static void end_flights(Migration *migration, Scope *scope, bool corrects) {
    for (size_t i = 0; i < migration->key_count; i++) {
        Flight *flight = flight_find(migration->db, migration->keys[i]);
        if (!flight) continue; /* it was named twice */
        if (corrects && flight->has_changed && migration->shipment.accepted[i])
            correct_target(migration, scope, i);
        flight_end(flight);
    }
    pause_retry_postponed();
}

static void answer(const Migration *migration) {
    Client *client = client_of_this_worker(migration->client.id);
    if (!client) return;
    client->wrote_to_stream = journal_offset(FOR_REPLICAS);
    client->wrote_to_file = journal_offset(FOR_FILE);
    Reply reply = {.protocol = client->reply.protocol};
    Buffer spill = {0};
    if (!reply_outcome(&reply, &migration->shipment)) stats_of(client->parking->command)->failed++;
    parking_answer(client->parking, reply_flatten(&reply, &spill));
    reply_clear(&reply);
    buffer_free(&spill);
}

static void land(Timer *timer) {
    Migration *migration = CONTAINER_OF(timer, Migration, timer);
    executor_enter_exclusive();
    if (pause_concerns()) {
        timer_start(timer, PAUSE_REVIEW_MS, land);
        return;
    }
    Scope *scope = this_executor->scope;
    scope_set_time(scope, clock_now());
    bool is_demoted = role_is_replica() && !migration->began_on_replica;
    end_flights(migration, scope, !is_demoted);
    if (is_demoted) {
        migration->shipment.refusal.length = 0;
        buffer_append(&migration->shipment.refusal,
                      S("READONLY You can't write against a read only replica."));
    } else {
        remove_accepted(migration, scope);
    }
    dispatch_finish(scope);
    answer(migration);
    free_migration(migration);
}

static void come_back(uint64_t unused, Slice content) {
    Migration *migration;
    memcpy(&migration, content.data, sizeof(Migration *));
    executor_enter();
    land(&migration->timer);
    executor_leave();
}

/* Taking off. */

static void *carry(void *argument) {
    Migration *migration = argument;
    pthread_setname_np(pthread_self(), "brisk-migrate");
    counters_join();
    shipment_send(&migration->shipment);
    executor_post_chore(migration->client.executor, come_back, 0,
                        (Slice){(const char *)&migration, sizeof(Migration *)});
    stream_end_thread();
    return NULL;
}

/* The keys land whatever becomes of the client. */
static bool never_withdraw(Parking *parking) {
    return false;
}

static void free_parking(Parking *parking) {
    mem_free(parking);
}

static bool take_off(Call *call, Migration *migration) {
    static const ParkingKind kind = {.withdraw = never_withdraw, .free = free_parking};
    migration->client = call->client->address;
    if (!call_may_block(call) || thread_try(carry, migration) != 0) return false;
    for (size_t i = 0; i < migration->key_count; i++) {
        if (!flight_find(migration->db, migration->keys[i]))
            flight_start(migration->db, migration->keys[i]);
    }
    Parking *parking = NEW(Parking);
    parking_start(call, parking, &kind, 0);
    for (size_t i = 0; i < call->argc; i++) {
        if (call_shown(call, i).data != call->argv[i].data) parking->argv[i] = call_shown(call, i);
    }
    return true;
}

static void migrate(Call *call) {
    Options options = {.first_key = KEY_ARGUMENT, .end_key = KEY_ARGUMENT + 1};
    if (!parse_options(call, &options) || !arg_integer(call, call->argv[5], &options.timeout_ms) ||
        !arg_integer(call, call->argv[4], &options.db)) {
        return;
    }
    Migration *migration = pack(call, &options);
    if (!migration) {
        reply_status(call->reply, "NOKEY");
    } else if (!take_off(call, migration)) {
        shipment_send(&migration->shipment);
        remove_accepted(migration, call->scope);
        reply_outcome(call->reply, &migration->shipment);
        free_migration(migration);
    }
}

/* clang-format off */
static Command rows[] = {
    {.name = "migrate", .run = migrate, .arity = -6, .since = "2.6.0",
     .syntax = "host port key destination-db timeout [COPY] [REPLACE] [AUTH password|AUTH2 "
               "username password] " "[KEYS key ...]",
     .flags = CMD_WRITE | CMD_EXCLUSIVE, .categories = ACL_KEYSPACE | ACL_DANGEROUS,
     .keys = {KEY_AT(KEY_ARGUMENT, IS_TAKEN_FROM), KEYS_AFTER("KEYS", -2, -1, 0, IS_TAKEN_FROM |
             USE_INCOMPLETE)},
     .find_keys = find_keys,
     .summary = "Moves keys to another server.", .tips = TIP_VARIES},
};
/* clang-format on */
COMMAND_FAMILY("generic", rows);
