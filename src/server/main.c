/* brisk-server: reads its settings, wires the layers together, and becomes worker 0. */
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/background.h"
#include "base/hashing.h"
#include "base/log.h"
#include "base/pages.h"
#include "base/version.h"
#include "config/file.h"
#include "config/general.h"
#include "config/network.h"
#include "config/setting.h"
#include "dispatch/engine.h"
#include "executor/executor.h"
#include "io/tls.h"
#include "persist/aof_check.h"
#include "persist/snapshot.h"
#include "report/census.h"
#include "report/instance.h"
#include "server/crash.h"
#include "server/listeners.h"
#include "server/process.h"
#include "server/service.h"
#include "server/shutdown.h"
#include "server/worker.h"

enum { MOST_DEFAULT_WORKERS = 8 };

static void print_help(void) {
    puts(
        "Usage: brisk-server [file.conf] [--name value ...]\n"
        "       brisk-server --check FILE    verifies a dump, an append-only file or its manifest\n"
        "       brisk-server --check --fix FILE    also cuts a torn end, and keeps the original\n"
        "       brisk-server --help | --version\n\n"
        "Options override the file, and a file named - is standard input. For example:\n"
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

/* The cores that the process may run on, or that a container's quota amounts to. */
static int64_t usable_cores(void) {
    cpu_set_t allowed;
    int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    if (!file) return cores;
    char line[64], *rest;
    if (fgets(line, sizeof line, file)) {
        int64_t quota = strtoll(line, &rest, 10);
        int64_t period = strtoll(rest, NULL, 10);
        if (quota > 0 && period > 0) cores = MIN(cores, (quota + period - 1) / period);
    }
    fclose(file);
    return cores;
}

static int check_file(const char *path, bool fixing) {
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

static bool configure(char *const *arguments, size_t count) {
    Buffer error = {0};
    if (config_load(arguments, count, &error) && !log_set_file(general_settings.log_file)) {
        buffer_printf(&error, "can't write to %s: %s", general_settings.log_file, strerror(errno));
    }
    if (error.length) {
        fprintf(stderr, "brisk-server: %s\n", buffer_text(&error));
        buffer_free(&error);
        return false;
    }
    setting_on_change(&general_settings.log_level, apply_log_level);
    apply_log_level();
    int64_t cores = usable_cores();
    if (!network_settings.workers) network_settings.workers = MIN(cores, MOST_DEFAULT_WORKERS);
    pages_use_huge(general_settings.huge_pages);
    return true;
}

static bool start(void) {
    crash_init();
    shutdown_block_signals();
    engine_init((size_t)network_settings.workers);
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
    if (network_settings.port) {
        log_notice("Ready to accept connections on port %d", (int)network_settings.port);
    } else {
        log_notice("Ready to accept connections");
    }
    return true;
}

int main(int argc, char **argv) {
    mem_init();
    hashing_init();
    tls_init();
    settings_init();
    if (argc == 2 && is_flag(argv[1], "-h", "--help")) {
        print_help();
        return EXIT_SUCCESS;
    }
    if (argc == 2 && is_flag(argv[1], "-v", "--version")) {
        puts("Brisk server v=" BRISK_VERSION " compatible=" VALKEY_COMPATIBLE_VERSION);
        return EXIT_SUCCESS;
    }
    if (argc == 3 && strcmp(argv[1], "--check") == 0) return check_file(argv[2], false);
    if (argc == 4 && strcmp(argv[1], "--check") == 0) {
        if (strcmp(argv[2], "--fix") == 0) return check_file(argv[3], true);
        if (strcmp(argv[3], "--fix") == 0) return check_file(argv[2], true);
    }
    if (configure(argv + 1, (size_t)argc - 1) && process_detach() && start()) worker_serve();
    listeners_clean_up();
    return EXIT_FAILURE;
}
