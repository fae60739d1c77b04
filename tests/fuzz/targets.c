/* libFuzzer targets for Brisk's parsers; BRISK_FUZZ_TARGET chooses one. They run the real engine in
 * this process, with no network, in a scratch folder that tests/fuzz/run.py makes. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "acl/file.h"
#include "base/log.h"
#include "cluster.h"
#include "config/access.h"
#include "config/file.h"
#include "config/renames.h"
#include "config/setting.h"
#include "conversation.h"
#include "dispatch/dispatch.h"
#include "dispatch/engine.h"
#include "keyspace/replace.h"
#include "persist/aof_check.h"
#include "persist/crc64.h"
#include "persist/rdb.h"
#include "persist/snapshot_read.h"
#include "repl/handshake.h"
#include "server/http.h"
#include "server/service.h"
#include "session/session.h"

extern const Service access_service, scripting_service;

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { LONGEST_ARGUMENT = 1024 * 1024, MOST_ARGUMENTS = 256 };

static Scope scope;
static Client client;
static void (*target)(Slice input);

/* As if inside a transaction, where nothing blocks. */
static void run(const Slice *argv, size_t argc) {
    const Command *command = command_resolve(argv, argc);
    if (!command || !command->run || !command_accepts(command, argc)) return;
    Call call = {argv, argc, &client.reply, &scope, &client, command, .flags = CALL_IN_TRANSACTION};
    scope_set_time(&scope, clock_advance());
    dispatch_nested(&call);
    dispatch_finish(&scope);
    reply_clear(&client.reply);
}

#define RUN(...) run((const Slice[]){__VA_ARGS__}, COUNT_OF(((const Slice[]){__VA_ARGS__})))

static const char *write_file(const char *name, Slice content) {
    FILE *file = fopen(name, "wb");
    CHECK(file && fwrite(content.data, 1, content.length, file) == content.length && !fclose(file));
    return name;
}

/* The quick parser, the careful one, and the careful one fed in pieces must all agree. */
static void fuzz_request(Slice input) {
    RequestLimits limits = {LONGEST_ARGUMENT};
    Request whole = {0}, pieces = {0};
    RequestProgress progress = {0};
    ParseStatus status = request_parse(&whole, input, limits, &(RequestProgress){0});
    ParseStatus piecewise = PARSE_INCOMPLETE;
    for (size_t length = 1; piecewise == PARSE_INCOMPLETE && length <= input.length; length++) {
        piecewise = request_parse(&pieces, slice_head(input, length), limits, &progress);
    }
    CHECK(status == piecewise && (status != PARSE_DONE || whole.size == pieces.size));
    Slice argv[MOST_ARGUMENTS];
    size_t argc;
    const char *end =
        request_parse_quick(input.data, input.data + input.length, argv, MOST_ARGUMENTS, &argc);
    CHECK(!end || (status == PARSE_DONE && end == input.data + whole.size &&
                   argc == whole.arguments.count));
    for (size_t i = 0; end && i < argc; i++) CHECK(slice_equal(argv[i], whole.arguments.items[i]));
    request_free(&whole);
    request_free(&pieces);
}

/* The input is the value alone; the checksum is added, or nothing would get past it. */
static void fuzz_restore(Slice input) {
    Buffer payload = {0};
    buffer_append(&payload, input);
    uint64_t checksum = crc64(0, input);
    buffer_append(&payload, (Slice){(const char *)&checksum, sizeof checksum});
    RUN(S("RESTORE"), S("key"), S("0"), buffer_slice(&payload));
    RUN(S("COPY"), S("key"), S("copy"));
    RUN(S("DUMP"), S("copy"));
    RUN(S("XINFO"), S("STREAM"), S("key"), S("FULL"));
    RUN(S("XAUTOCLAIM"), S("key"), S("g0"), S("c"), S("0"), S("0"));
    RUN(S("ZPOPMIN"), S("key"), S("3"));
    RUN(S("SPOP"), S("key"), S("3"));
    RUN(S("RPOP"), S("key"), S("3"));
    RUN(S("HRANDFIELD"), S("key"), S("3"));
    if (input.length && (uint8_t)input.data[0] == RDB_LIBRARY) {
        RUN(S("FUNCTION"), S("RESTORE"), buffer_slice(&payload), S("FLUSH"));
    }
    buffer_free(&payload);
}

static void check_file(bool (*check)(const char *, Buffer *), const char *name, Slice input) {
    Buffer report = {0};
    check(write_file(name, input), &report);
    CHECK(report.length);
    buffer_free(&report);
}

typedef struct Tape {
    Slice bytes;
    size_t at;
} Tape;

static ssize_t read_tape(void *context, char *into, size_t most) {
    Tape *tape = context;
    Slice piece = slice_head(slice_from(tape->bytes, tape->at), most);
    slice_copy(into, piece);
    tape->at += piece.length;
    return (ssize_t)piece.length;
}

static void rewind_tape(void *tape) {
    ((Tape *)tape)->at = 0;
}

/* How many keys there are, or -1 if it is refused. */
static int64_t count_keys(Slice input, size_t threads, bool only_verifies) {
    Source source = {read_tape, &(Tape){input}, input.length};
    SnapshotLoad load = {"input", .keep_expired = true};
    Buffer error = {0};
    StagedSnapshot *staged = only_verifies
                                 ? snapshot_verify(source, rewind_tape, threads, &load, &error)
                                 : snapshot_stage(source, threads, &load, &error);
    CHECK(!staged == (error.length > 0));
    buffer_free(&error);
    if (!staged) return -1;
    snapshot_discard(staged);
    return (int64_t)load.keys_loaded;
}

/* Loading alone, loading with help, and verifying must all agree. */
static void fuzz_dump(Slice input) {
    check_file(snapshot_check, "dump.rdb", input);
    int64_t keys = count_keys(input, 1, false);
    CHECK(count_keys(input, 2, false) == keys && count_keys(input, 1, true) == keys);
}

static void fuzz_aof(Slice input) {
    check_file(aof_check, "single.aof", input);
}

static void fuzz_manifest(Slice input) {
    check_file(aof_check, "appendonly.aof.manifest", input);
}

/* The input is all that a primary says. Each request of the replica's is left out. */
static void fuzz_handshake(Slice input) {
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    CHECK(write(ends[1], input.data, input.length) == (ssize_t)input.length);
    shutdown(ends[1], SHUT_WR);
    Handshake *handshake = NEW(Handshake);
    handshake->stream = (Stream){.timeout_ms = MS_PER_SECOND, .open = true, .fd = ends[0]};
    buffer_append(&handshake->login, S("AUTH"));
    handshake->introduction_count = 1;
    handshake->dump_name = mem_copy_text(S("dump.rdb"));
    sem_init(&handshake->may_proceed, 0, 0);
    if (input.length % 2) memset(handshake->point.id, '0', REPLICATION_ID_LENGTH);
    bool succeeded = handshake_talk(handshake);
    CHECK(succeeded == !handshake->error.length && !handshake->stream.timed_out);
    CHECK(!succeeded || !handshake->has_snapshot ||
          lseek(handshake->file.fd, 0, SEEK_END) == handshake->received_bytes);
    handshake_free(handshake);
    close(ends[1]);
}

static bool mentions(Slice input, const char *word) {
    for (size_t i = 0; i < input.length; i++) {
        if (slice_is(slice_head(slice_from(input, i), strlen(word)), word)) return true;
    }
    return false;
}

/* It stays in its scratch folder: no `dir`, no `include`, and no quoting that could spell them. */
static void fuzz_config(Slice input) {
    if (mentions(input, "dir") || mentions(input, "include") || slice_contains(input, '/') ||
        mentions(input, "\\x") || mentions(input, "..")) {
        return;
    }
    Buffer error = {0};
    bool loaded = config_load((char *[]){(char *)write_file("brisk.conf", input)}, 1, &error);
    CHECK(loaded == !error.length);
    user_lines_free();
    renames_free();
    buffer_free(&error);
}

/* What is read must be written in a form that reads again. */
static void fuzz_acl(Slice input) {
    Map users = {0}, again = {0};
    Buffer error = {0}, lines = {0};
    if (acl_read_file(write_file("users.acl", input), &users, &error)) {
        acl_write_lines(&users, S(""), &lines);
        CHECK(acl_read_file(write_file("users.acl", buffer_slice(&lines)), &again, &error));
    }
    users_free(&users);
    users_free(&again);
    buffer_free(&error);
    buffer_free(&lines);
}

static void fuzz_hyperloglog(Slice input) {
    RUN(S("SET"), S("key"), input);
    RUN(S("PFCOUNT"), S("key"), S("none"));
    RUN(S("PFMERGE"), S("merged"), S("key"));
    RUN(S("PFADD"), S("key"), S("a"), S("b"), slice_head(input, 24));
    RUN(S("PFCOUNT"), S("key"));
}

static void fuzz_codecs(Slice input) {
    Slice script = S("local text = ARGV[1] "
                     "pcall(function() cjson.encode(cjson.decode(text)) end) "
                     "pcall(function() cmsgpack.pack(cmsgpack.unpack(text)) end) "
                     "local format = text:match('^[^|]*') "
                     "pcall(function() struct.pack(format, struct.unpack(format, text)) end)");
    RUN(S("EVAL"), script, S("0"), input);
}

static void fuzz_metrics(Slice input) {
    HttpRequest request = http_parse(input);
    if (request.kind != HTTP_GET) return;
    CHECK(slice_has_prefix(input, S("GET ")));
    CHECK(slice_has_prefix(slice_from(input, S("GET ").length), request.path));
}

static const struct {
    const char *name;
    void (*run)(Slice input);
} targets[] = {
    {"request", fuzz_request},
    {"commands", conversation_play},
    {"restore", fuzz_restore},
    {"dump", fuzz_dump},
    {"aof", fuzz_aof},
    {"manifest", fuzz_manifest},
    {"config", fuzz_config},
    {"acl", fuzz_acl},
    {"hyperloglog", fuzz_hyperloglog},
    {"codecs", fuzz_codecs},
    {"metrics", fuzz_metrics},
    {"handshake", fuzz_handshake},
    {"bus", fuzz_bus},
    {"nodes", fuzz_nodes_file},
};

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    const char *name = getenv("BRISK_FUZZ_TARGET");
    for (size_t i = 0; name && i < COUNT_OF(targets); i++) {
        if (strcmp(name, targets[i].name) == 0) target = targets[i].run;
    }
    if (!target) panic("BRISK_FUZZ_TARGET names no target");
    mem_init();
    hashing_init();
    settings_init();
    engine_init(1);
    executor_start(executor_at(0), NULL, &scope);
    CHECK(access_service.start() && scripting_service.start());
    network_settings.max_bulk_length = LONGEST_ARGUMENT;
    session_open(&client, INT32_MAX); /* an id that no conversation uses */
    client.reply.limit = LONGEST_ARGUMENT;
    if (target == conversation_play) conversation_init();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    target((Slice){(const char *)data, size});
    for (int db = 0; db < database_count(); db++) {
        if (databases[db]->used) database_flush(&scope, db, false);
    }
    return 0;
}
