/* brisk-server: reads its settings, wires the layers together, and becomes worker 0. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/background.h"
#include "base/hashing.h"
#include "base/log.h"
#include "base/pages.h"
#include "base/stack.h"
#include "base/version.h"
#include "call/command.h"
#include "config/file.h"
#include "config/general.h"
#include "config/logging.h"
#include "config/network.h"
#include "config/process.h"
#include "config/renames.h"
#include "config/setting.h"
#include "dispatch/engine.h"
#include "executor/executor.h"
#include "io/tls.h"
#include "persist/aof_check.h"
#include "persist/snapshot.h"
#include "report/census.h"
#include "report/instance.h"
#include "server/cores.h"
#include "server/crash.h"
#include "server/listeners.h"
#include "server/preflight.h"
#include "server/process.h"
#include "server/retitle.h"
#include "server/service.h"
#include "server/shutdown.h"
#include "server/worker.h"

extern const Service scripting_service;

enum { MOST_DEFAULT_WORKERS = 8 };

static void print_help(void) {
    puts(
        "Usage: brisk-server [file.conf] [--name value ...] [-]\n"
        "       brisk-server --check FILE    verifies a dump, an append-only file or its manifest\n"
        "       brisk-server --check --fix FILE    also cuts a torn end, and keeps the original\n"
        "       brisk-server --preflight HOST PORT    lists what Brisk won't take of that server\n"
        "       brisk-server --help | --version\n\n"
        "A - reads settings from standard input. Options override all else. For example:\n"
        "       brisk-server --port 6380 --io-threads 4\n\n"
        "Settings, with their defaults:");
    for (size_t i = 0; i < setting_count(); i++) {
        const Setting *setting = setting_at(i);
        if (setting->traits & SETTING_NO_EFFECT) continue;
        printf("  --%s %s\n        %s\n", setting->name,
               *setting->initial ? setting->initial : "\"\"", setting->summary);
    }
}

static bool is_flag(const char *argument, const char *short_form, const char *long_form) {
    return strcmp(argument, short_form) == 0 || strcmp(argument, long_form) == 0;
}

/* Scripts that start it under a peer's name parse that peer's form. */
static void print_version(const char *program) {
    const char *name = basename(program);
    const char *peer =
        strcmp(name, "redis-server") == 0    ? "Redis server v=" REDIS_COMPATIBLE_VERSION
        : strcmp(name, "valkey-server") == 0 ? "Valkey server v=" VALKEY_COMPATIBLE_VERSION
                                             : NULL;
    if (peer) {
        printf("%s sha=00000000:0 malloc=%s bits=64 build=0\n", peer, mem_allocator_name());
    } else {
        puts("Brisk server v=" BRISK_VERSION " compatible=" VALKEY_COMPATIBLE_VERSION);
    }
}

static int check_file(const char *path, bool fixing) {
    if (!scripting_service.start()) return EXIT_FAILURE; /* to compile the file's functions */
    char start[8];
    FILE *file = fopen(path, "rbe");
    size_t length = file ? fread(start, 1, sizeof start, file) : 0;
    if (file) fclose(file);
    /* A snapshot may also be just the beginning of an append-only file. */
    bool is_dump =
        snapshot_has_signature((Slice){start, length}) && !strstr(basename(path), ".aof");
    Buffer report = {0};
    bool good = is_dump || !file ? snapshot_check(path, &report)
                                 : (fixing ? aof_fix : aof_check)(path, &report);
    fputs(buffer_text(&report), good ? stdout : stderr);
    buffer_free(&report);
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const char *apply_log_level(void) {
    log_set_level((LogLevel)general_settings.log_level);
    return NULL;
}

static const char *apply_log_format(void) {
    log_set_format((LogFormat)logging_settings.format, (LogTime)logging_settings.time_format);
    return NULL;
}

static void configure_log(void) {
    setting_on_change(&general_settings.log_level, apply_log_level);
    setting_on_change(&logging_settings.format, apply_log_format);
    setting_on_change(&logging_settings.time_format, apply_log_format);
    apply_log_level();
    apply_log_format();
    if (logging_settings.syslog) log_use_syslog(logging_settings.syslog_name, syslog_facility());
}

/* A container image changes this one default, in a way that any file or option overrides. */
static bool read_environment(Buffer *error) {
    const char *mode = getenv("BRISK_PROTECTED_MODE");
    const char *reason =
        mode && *mode ? setting_parse(setting_find(S("protected-mode")), slice_of(mode)) : NULL;
    if (reason) buffer_printf(error, "BRISK_PROTECTED_MODE: %s", reason);
    return !reason;
}

static bool configure(int argc, char **argv) {
    Buffer error = {0};
    if (read_environment(&error) && config_load(argv + 1, (size_t)argc - 1, &error) &&
        !log_set_file(general_settings.log_file)) {
        buffer_printf(&error, "can't write to %s: %s", general_settings.log_file, strerror(errno));
    }
    if (error.length) {
        fprintf(stderr, "brisk-server: %s\n", buffer_text(&error));
        buffer_free(&error);
        return false;
    }
    configure_log();
    retitle_init(argc, argv);
    if (*process_settings.hash_seed) hashing_seed(slice_of(process_settings.hash_seed));
    int64_t cores = usable_cores();
    if (!network_settings.workers) network_settings.workers = MIN(cores, MOST_DEFAULT_WORKERS);
    pages_use_huge(general_settings.huge_pages);
    return true;
}

static bool rename_commands(void) {
    const char *reason = NULL;
    for (const Rename *each = renames; each && !reason; each = each->next) {
        reason = command_rename(slice_of(each->from), each->to);
        if (reason) log_warning("%s%s", each->place, reason);
    }
    renames_free();
    return !reason;
}

static bool start(void) {
    crash_init();
    shutdown_block_signals();
    engine_init((size_t)network_settings.workers);
    if (!rename_commands()) return false;
    instance_init();
    pages_start_warming();
    background_start();
    if (!workers_start()) return false;
    log_notice("Brisk %s, pid %d, %zu worker%s on %s", BRISK_VERSION, getpid(), executor_count(),
               executor_count() == 1 ? "" : "s", loop_backend_name(this_executor->loop));
    shutdown_init();
    memory_note_start();
    if (!listeners_open() || !services_start()) return false;
    executor_leave();
    listeners_announce();
    return true;
}

static int run(int argc, char **argv) {
    mem_init();
    hashing_init();
    tls_init();
    settings_init();
    if (argc == 2 && is_flag(argv[1], "-h", "--help")) {
        print_help();
        return EXIT_SUCCESS;
    }
    if (argc == 2 && is_flag(argv[1], "-v", "--version")) {
        print_version(argv[0]);
        return EXIT_SUCCESS;
    }
    if (argc > 1 && strcmp(argv[1], "--preflight") == 0)
        return (int)preflight_run(argv + 2, argc - 2);
    if (argc == 3 && strcmp(argv[1], "--check") == 0) return check_file(argv[2], false);
    if (argc == 4 && strcmp(argv[1], "--check") == 0) {
        if (strcmp(argv[2], "--fix") == 0) return check_file(argv[3], true);
        if (strcmp(argv[3], "--fix") == 0) return check_file(argv[2], true);
    }
    if (configure(argc, argv) && process_detach() && start()) worker_serve();
    listeners_clean_up();
    return EXIT_FAILURE;
}

int main(int argc, char **argv) {
    return stack_run_program(run, argc, argv);
}
