/* Replication: choosing a role, what replicas ask of their primary, and waiting for them. */
#include <inttypes.h>

#include "base/log.h"
#include "base/words.h"
#include "cluster/node.h"
#include "commands/common/arguments.h"
#include "persist/aof.h"
#include "repl/failover.h"
#include "repl/full_sync.h"
#include "repl/history.h"
#include "repl/role.h"
#include "repl/upstream.h"
#include "repl/waiting.h"

enum {
    LONGEST_ADDRESS = 255,
    FIRST_VERSION_WITH_FIELD_DEADLINES = 9,
    FIRST_VERSION_WITH_SETSLOT = 8
};

/* Earlier writes of the same transaction belong to the history as it was. */
static void close_records(Call *call) {
    batch_commit(&call->scope->batch, FOR_ALL);
}

static bool follows(Slice host, int64_t port) {
    return role_is_replica() && slice_is(host, replication_settings.primary_host) &&
           port == replication_settings.primary_port;
}

/* REPLICAOF <host port|NO ONE> */
static void replicaof(Call *call) {
    Slice host = call->argv[1];
    int64_t port;
    if (placement == PLACED_BY_SLOT) {
        reply_error(call->reply, "ERR REPLICAOF not allowed in cluster mode.");
    } else if (failover_state() != FAILOVER_NONE) {
        reply_error(call->reply, "ERR REPLICAOF not allowed while failing over.");
    } else if (slice_is(host, "no") && slice_is(call->argv[2], "one")) {
        close_records(call);
        role_become_primary();
        reply_ok(call->reply);
    } else if (client_is(call->client, CLIENT_REPLICA)) {
        reply_error(call->reply, "ERR Command is not valid when client is a replica.");
    } else if (!arg_between(call, call->argv[2], 0, HIGHEST_PORT, "ERR Invalid master port",
                            &port)) {
        return;
    } else if (follows(host, port) && !upstream.halted) {
        reply_status(call->reply, "OK Already connected to specified master");
    } else {
        close_records(call);
        role_become_replica(host, (int)port);
        reply_ok(call->reply);
    }
}

static const char *link_state(void) {
    static const char *const stages[] = {"connecting", "handshake", "sync"};
    if (upstream.handshake) return stages[atomic_load(&upstream.handshake->stage)];
    return upstream.client ? "connected" : "connect";
}

static void role(Call *call) {
    Reply *reply = call->reply;
    if (role_is_replica()) {
        reply_array(reply, 5);
        reply_text(reply, "slave");
        reply_text(reply, replication_settings.primary_host);
        reply_integer(reply, replication_settings.primary_port);
        reply_text(reply, link_state());
        reply_integer(reply, upstream_is_up() ? history_offset() : -1);
        return;
    }
    reply_array(reply, 3);
    reply_text(reply, "master");
    reply_integer(reply, history_offset());
    ReplyGap gap = reply_leave_gap(reply);
    size_t count = 0;
    FOR_EACH_REPLICA (replica) {
        if (!replica_is_online(replica)) continue;
        reply_array(reply, 3);
        reply_text(reply, replica->ip);
        reply_bulk_integer(reply, replica->port);
        reply_bulk_integer(reply, MAX(PEEK(replica->applied), 0));
        count++;
    }
    reply_fill_array(reply, gap, count);
}

/* SYNC and PSYNC. */

static bool may_feed(Call *call) {
    const Replica *replica = call->client->replica;
    if (replica && replica->wants != SNAPSHOT_OF_ALL && !replica->reads_marks) {
        return call_fail(call, "ERR Filtered replica requires EOF capability");
    }
    if (failover_state() != FAILOVER_NONE) {
        return call_fail(call, "NOMASTERLINK Can't SYNC while failing over");
    }
    return !role_is_replica() || upstream_is_up() ||
           call_fail(call, "NOMASTERLINK Can't SYNC while not connected with my master");
}

static void start_full_sync(Call *call, Replica *replica) {
    if (!full_sync_suits(replica)) {
        reply_error(call->reply, "ERR Hash fields have deadlines, so only Valkey 9 or Brisk can "
                                 "load this server's snapshot");
        return;
    }
    log_notice("Replica %s:%" PRId64 " needs a full sync", replica->ip, replica->port);
    counter_add(COUNT_FULL_SYNCS, 1);
    if (replica->uses_psync || !replica->snapshot_only) history_keep();
    replica_attach(replica);
    full_sync_review();
}

static void sync_in_full(Call *call) {
    if (client_is(call->client, CLIENT_REPLICA) || !may_feed(call)) return;
    Replica *replica = replica_of(call->client);
    replica->uses_psync = false;
    start_full_sync(call, replica);
}

static bool take_over(Call *call) {
    if (!role_is_replica()) return call_fail(call, "ERR PSYNC FAILOVER can't be sent to a master.");
    if (!slice_is(call->argv[1], history.id)) {
        return call_fail(call, "ERR PSYNC FAILOVER replid must match my replid.");
    }
    role_become_primary();
    return true;
}

/* PSYNC id offset [FAILOVER] */
static void psync(Call *call) {
    Slice id = call->argv[1];
    int64_t next_byte;
    if (client_is(call->client, CLIENT_REPLICA)) return;
    if (call->argc > 3 && slice_is(call->argv[3], "failover") && !take_over(call)) return;
    if (!may_feed(call) || !arg_integer(call, call->argv[2], &next_byte)) return;
    Replica *replica = replica_of(call->client);
    replica->uses_psync = true;
    if (next_byte > 0 && history_includes(id, next_byte - 1) &&
        replica_resume(replica, next_byte - 1)) {
        log_notice("Replica %s:%" PRId64 " continues from offset %" PRId64, replica->ip,
                   replica->port, next_byte - 1);
        counter_add(COUNT_PARTIAL_SYNCS, 1);
        buffer_printf(&replica->words, "+CONTINUE%s%s\r\n", replica->follows_branches ? " " : "",
                      replica->follows_branches ? history.id : "");
        return;
    }
    if (!slice_is(id, "?")) counter_add(COUNT_FAILED_PARTIAL_SYNCS, 1);
    start_full_sync(call, replica);
}

/* REPLCONF. */

/* REPLCONF ACK offset [FACK offset] */
static void hear_acknowledgement(Call *call, const Slice *words, size_t count) {
    int64_t applied, synced = -1;
    if (!client_is(call->client, CLIENT_REPLICA) || !parse_int64(words[1], &applied)) return;
    if (count > 3 && slice_is(words[2], "fack") && !parse_int64(words[3], &synced)) return;
    replica_acknowledged(call->client->replica, applied, synced);
    waiting_review();
}

static bool refuse_value(Call *call, const char *complaint, Slice value) {
    reply_errorf(call->reply, "ERR %s: %.*s", complaint, SLICE_PRINT(value));
    return false;
}

static bool note_version(Call *call, Replica *replica, Slice version) {
    const char *dot = memchr(version.data, '.', version.length);
    uint64_t major;
    if (!dot || !parse_uint64(slice_head(version, (size_t)(dot - version.data)), &major)) {
        return refuse_value(call, "Unrecognized version format", version);
    }
    replica->reads_valkey_format = major >= FIRST_VERSION_WITH_FIELD_DEADLINES;
    replica->knows_setslot = major >= FIRST_VERSION_WITH_SETSLOT;
    return true;
}

/* The replica may have met this node before this one has met it, so any id will do. */
static bool note_node_id(Call *call, Replica *replica, Slice id) {
    if (!call_is_in_cluster(call)) return false;
    NodeId parsed;
    if (!node_id_parse(id, &parsed)) {
        reply_errorf(call->reply, "ERR Unknown node %.*s", SLICE_PRINT(id));
        return false;
    }
    memcpy(replica->node_id, parsed.text, sizeof parsed.text);
    return true;
}

static bool note_address(Call *call, Replica *replica, Slice address) {
    if (address.length > LONGEST_ADDRESS) {
        reply_errorf(call->reply,
                     "ERR REPLCONF ip-address provided by replica instance is too long: %zu bytes",
                     address.length);
        return false;
    }
    if (slice_contains(address, '\n') || slice_contains(address, '\r')) {
        return refuse_value(call, "Invalid ip-address", address);
    }
    mem_free(replica->ip);
    replica->ip = mem_copy_text(address);
    return true;
}

/* The words name all that its snapshot is to hold. */
static bool note_filter(Call *call, Replica *replica, Slice filter) {
    SliceList words = {0};
    char *storage = mem_alloc(filter.length + 1);
    bool good = words_split(filter, storage, &words) ||
                call_fail(call, "ERR Missing rdb-filter-only values");
    for (size_t i = 0; good && i < words.count; i++) {
        good = slice_is(words.items[i], "functions") ||
               refuse_value(call, "Unsupported rdb-filter-only option", words.items[i]);
    }
    if (good) replica->wants = words.count ? SNAPSHOT_OF_FUNCTIONS : SNAPSHOT_OF_NOTHING;
    slice_list_free(&words);
    mem_free(storage);
    return good;
}

static bool note_option(Call *call, Replica *replica, Slice option, Slice value) {
    int64_t flag;
    if (slice_is(option, "listening-port")) return arg_integer(call, value, &replica->port);
    if (slice_is(option, "ip-address")) return note_address(call, replica, value);
    if (slice_is(option, "version")) return note_version(call, replica, value);
    if (slice_is(option, "set-cluster-node-id")) return note_node_id(call, replica, value);
    if (slice_is(option, "capa")) {
        replica->reads_marks |= slice_is(value, "eof");
        replica->follows_branches |= slice_is(value, "psync2");
        return true;
    }
    if (slice_is(option, "rdb-only")) {
        if (!arg_between(call, value, 0, 1, NULL, &flag)) return false;
        replica->snapshot_only = flag;
        return true;
    }
    if (slice_is(option, "rdb-filter-only")) return note_filter(call, replica, value);
    return refuse_value(call, "Unrecognized REPLCONF option", option);
}

/* ACK and GETACK are never answered. */
static void replconf(Call *call) {
    Client *client = call->client;
    if (call->argc % 2 == 0) {
        reply_error(call->reply, ERROR_SYNTAX);
        return;
    }
    for (size_t i = 1; i < call->argc; i += 2) {
        if (slice_is(call->argv[i], "ack")) {
            hear_acknowledgement(call, call->argv + i, call->argc - i);
            return;
        }
        if (slice_is(call->argv[i], "getack")) {
            if (client == upstream.client) upstream_owe_acknowledgement();
            return;
        }
        /* Once a replica is listed, other workers read what it has said of itself. */
        if (client_is(client, CLIENT_REPLICA)) return;
        if (!note_option(call, replica_of(client), call->argv[i], call->argv[i + 1])) return;
    }
    reply_ok(call->reply);
}

/* WAIT and WAITAOF. */

static void wait_for_replicas(Call *call) {
    Demand demand = {0};
    int64_t timeout;
    if (role_is_replica()) {
        reply_error(call->reply,
                    "ERR WAIT cannot be used with replica instances. Please also note that if a "
                    "replica is configured to be writable (which is not the default) writes to "
                    "replicas are just local and are not propagated.");
    } else if (arg_integer(call, call->argv[1], &demand.replica_copies) &&
               arg_timeout_ms(call, call->argv[2], &timeout)) {
        waiting_start(call, demand, timeout);
    }
}

static void wait_for_disks(Call *call) {
    Demand demand = {.on_disk = true};
    int64_t timeout;
    if (!arg_between(call, call->argv[1], 0, 1, NULL, &demand.local_copies) ||
        !arg_count(call, call->argv[2], &demand.replica_copies) ||
        !arg_timeout_ms(call, call->argv[3], &timeout)) {
        return;
    }
    if (role_is_replica()) {
        reply_error(call->reply,
                    "ERR WAITAOF cannot be used with replica instances. Please also note that "
                    "writes to replicas are just local and are not propagated.");
    } else if (demand.local_copies && !aof_is_on()) {
        reply_error(call->reply,
                    "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.");
    } else {
        waiting_start(call, demand, timeout);
    }
}

/* FAILOVER. */

typedef struct FailoverOptions {
    const Slice *host;
    int64_t port, timeout;
    bool forced;
} FailoverOptions;

static bool parse_failover(Call *call, FailoverOptions *options) {
    for (size_t i = 1; i < call->argc; i++) {
        Slice word = call->argv[i];
        if (slice_is(word, "timeout") && i + 1 < call->argc && !options->timeout) {
            if (!arg_integer(call, call->argv[++i], &options->timeout)) return false;
            if (options->timeout <= 0) {
                return call_fail(call, "ERR FAILOVER timeout must be greater than 0");
            }
        } else if (slice_is(word, "to") && i + 2 < call->argc && !options->host) {
            options->host = &call->argv[++i];
            if (!arg_integer(call, call->argv[++i], &options->port)) return false;
        } else if (slice_is(word, "force") && !options->forced) {
            options->forced = true;
        } else {
            return call_fail(call, ERROR_SYNTAX);
        }
    }
    return true;
}

static const Replica *find_target(const FailoverOptions *options) {
    FOR_EACH_REPLICA (replica) {
        if (slice_is(*options->host, replica->ip) && options->port == replica->port) return replica;
    }
    return NULL;
}

static const char *objection_to(const FailoverOptions *options, const Replica *target) {
    if (failover_state() != FAILOVER_NONE) return "ERR FAILOVER already in progress.";
    if (role_is_replica()) return "ERR FAILOVER is not valid when server is a replica.";
    if (!replica_count()) return "ERR FAILOVER requires connected replicas.";
    if (options->forced && (!options->timeout || !options->host)) {
        return "ERR FAILOVER with force option requires both a timeout and target HOST and IP.";
    }
    if (options->host && !target) return "ERR FAILOVER target HOST and PORT is not a replica.";
    if (target && !replica_is_online(target)) return "ERR FAILOVER target replica is not online.";
    return NULL;
}

static void abort_failover(Call *call) {
    if (failover_state() == FAILOVER_NONE) {
        reply_error(call->reply, "ERR No failover in progress.");
        return;
    }
    role_abort_failover("a client asked");
    reply_ok(call->reply);
}

static void failover(Call *call) {
    FailoverOptions options = {0};
    if (placement == PLACED_BY_SLOT) {
        reply_error(call->reply, "ERR FAILOVER not allowed in cluster mode. Use CLUSTER FAILOVER "
                                 "command instead.");
        return;
    }
    if (call->argc == 2 && slice_is(call->argv[1], "abort")) {
        abort_failover(call);
        return;
    }
    if (!parse_failover(call, &options)) return;
    const Replica *target = options.host ? find_target(&options) : NULL;
    const char *objection = objection_to(&options, target);
    if (objection) {
        reply_error(call->reply, objection);
        return;
    }
    role_start_failover(target, options.timeout, options.forced);
    reply_ok(call->reply);
}

/* clang-format off */
static Command rows[] = {
    {.name = "replicaof", .run = replicaof, .arity = 3, .since = "5.0.0",
     .syntax = "<host port|NO ONE>",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_EXCLUSIVE | CMD_STALE | CMD_NO_ASYNC_LOADING,
     .summary = "Makes this server a copy of another, or a primary again."},
    {.name = "slaveof", .run = replicaof, .arity = 3, .since = "1.0.0",
     .syntax = "<host port|NO ONE>",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_EXCLUSIVE | CMD_STALE | CMD_NO_ASYNC_LOADING,
     .deprecated = true,
     .summary = "The older name of REPLICAOF."},
    {.name = "role", .run = role, .arity = 1, .since = "2.8.12",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_FAST | CMD_EXCLUSIVE,
     .categories = ACL_ADMIN | ACL_DANGEROUS,
     .summary = "Tells whether this is a primary or a replica, and how far it has come."},
    {.name = "sync", .run = sync_in_full, .arity = 1, .since = "1.0.0",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_EXCLUSIVE | CMD_NO_ASYNC_LOADING | CMD_NO_MULTI,
     .summary = "Asks for a snapshot, and for every write after it."},
    {.name = "psync", .run = psync, .arity = -3, .since = "2.8.0",
     .syntax = "replicationid offset [FAILOVER]",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_EXCLUSIVE | CMD_NO_ASYNC_LOADING | CMD_NO_MULTI,
     .summary = "Asks for the writes from an offset on, or else for a snapshot first."},
    {.name = "replconf", .run = replconf, .arity = -1, .since = "3.0.0",
     .syntax = "[<option value> ...]",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_ANYTIME | CMD_ALLOW_BUSY,
     .summary = "Carries what a replica and its primary tell each other."},
    {.name = "failover", .run = failover, .arity = -1, .since = "6.2.0",
     .syntax = "[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_EXCLUSIVE | CMD_STALE,
     .summary = "Changes places with a replica, losing no write."},
};

static Command waiting_rows[] = {
    {.name = "wait", .run = wait_for_replicas, .arity = 3, .since = "3.0.0",
     .syntax = "numreplicas timeout",
     .flags = CMD_BLOCKING, .categories = ACL_CONNECTION,
     .summary = "Waits until so many replicas have this client's writes.",
     .tips = TIP_ROUTE("all_shards", "agg_min")},
    {.name = "waitaof", .run = wait_for_disks, .arity = 4, .since = "7.2.0",
     .syntax = "numlocal numreplicas timeout",
     .flags = CMD_BLOCKING, .categories = ACL_CONNECTION,
     .summary = "Waits until so many append-only files have this client's writes on disk.",
     .tips = TIP_ROUTE("all_shards", "agg_min")},
};
/* clang-format on */
COMMAND_FAMILY("server", rows);
COMMAND_FAMILY("generic", waiting_rows);
