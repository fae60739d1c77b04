/* Settings of Valkey and Redis that Brisk has no use for, so that their files and tools work. */
#include "config/setting.h"

#define YES_NO FLAG((bool){0})
#define NUMBER INTEGER((int64_t){0}, INT64_MIN, INT64_MAX)
#define SIZE BYTES((int64_t){0}, 0, INT64_MAX)
#define ANY_TEXT TEXT((char *){0})

/* It tunes something that Brisk lacks or does its own way, so any value will do. */
#define IGNORED "Has no effect in Brisk.", SETTING_NO_EFFECT
#define IGNORED_WORDS "Has no effect in Brisk.", SETTING_NO_EFFECT | SETTING_WORDS

/* Any value but the default makes a promise that Brisk wouldn't keep, and is refused. */
#define FIXED(reason) "Only the default is accepted.", SETTING_NO_EFFECT, .fixed_because = (reason)

/* clang-format off */
static const Setting rows[] = {
    {"rdma-port", "0", NUMBER, FIXED("Brisk can't serve over RDMA")},

    {"active-defrag-cycle-max", "25", NUMBER, IGNORED},
    {"active-defrag-cycle-min", "1", NUMBER, IGNORED},
    {"active-defrag-cycle-us", "500", NUMBER, IGNORED},
    {"active-defrag-ignore-bytes", "100mb", SIZE, IGNORED},
    {"active-defrag-max-scan-fields", "1000", NUMBER, IGNORED},
    {"active-defrag-threshold-lower", "10", NUMBER, IGNORED},
    {"active-defrag-threshold-upper", "100", NUMBER, IGNORED},
    {"activerehashing", "yes", YES_NO, IGNORED},
    {"disable-thp", "yes", YES_NO, IGNORED},
    {"jemalloc-bg-thread", "yes", YES_NO, IGNORED},
    {"key-memory-histograms", "no", YES_NO, IGNORED},
    {"lazyexpire-nested-arbitrary-keys", "yes", YES_NO, IGNORED},
    {"oom-score-adj", "no", ANY_TEXT, IGNORED},
    {"oom-score-adj-values", "0 200 800", ANY_TEXT, IGNORED_WORDS},

    {"array-slice-size", "4096", NUMBER, IGNORED},
    {"array-sparse-kmax", "10", NUMBER, IGNORED},
    {"array-sparse-kmin", "5", NUMBER, IGNORED},
    {"list-compress-depth", "0", NUMBER, IGNORED},
    {"list-max-ziplist-entries", "512", NUMBER, IGNORED},
    {"list-max-ziplist-value", "64", SIZE, IGNORED},
    {"stream-idmp-duration", "100", NUMBER, IGNORED},
    {"stream-idmp-maxsize", "100", NUMBER, IGNORED},
    {"vset-force-single-threaded-execution", "no", YES_NO, IGNORED},

    {"aof-rewrite-cpulist", "", ANY_TEXT, IGNORED, "aof_rewrite_cpulist"},
    {"bgsave-cpulist", "", ANY_TEXT, IGNORED, "bgsave_cpulist"},
    {"bio-cpulist", "", ANY_TEXT, IGNORED, "bio_cpulist"},
    {"server-cpulist", "", ANY_TEXT, IGNORED, "server_cpulist"},
    {"dynamic-hz", "yes", YES_NO, IGNORED},
    {"events-per-io-thread", "2", NUMBER, IGNORED},
    {"io-threads-do-reads", "yes", YES_NO, IGNORED},
    {"io-threads-always-active", "no", YES_NO, IGNORED},
    {"loading-process-events-interval-bytes", "2mb", SIZE, IGNORED},
    {"min-io-threads-avoid-copy-reply", "7", NUMBER, IGNORED},
    {"min-string-size-avoid-copy-reply", "16384", SIZE, IGNORED},
    {"min-string-size-avoid-copy-reply-threaded", "65536", SIZE, IGNORED},
    {"lookahead", "16", NUMBER, IGNORED},
    {"max-new-connections-per-cycle", "10", NUMBER, IGNORED},
    {"max-new-tls-connections-per-cycle", "1", NUMBER, IGNORED},
    {"mptcp", "no", YES_NO, IGNORED},
    {"prefetch-batch-max-size", "16", NUMBER, IGNORED},
    {"rdma-bind", "", ANY_TEXT, IGNORED_WORDS},
    {"rdma-completion-vector", "-1", NUMBER, IGNORED},
    {"rdma-rx-size", "1mb", SIZE, IGNORED},

    {"always-show-logo", "no", YES_NO, IGNORED},
    {"crash-log-enabled", "yes", YES_NO, IGNORED},
    {"crash-memcheck-enabled", "yes", YES_NO, IGNORED},
    {"debug-context", "", ANY_TEXT, IGNORED},
    {"enable-debug-assert", "no", YES_NO, IGNORED},
    {"enable-module-command", "no", ANY_TEXT, IGNORED},
    {"hide-user-data-from-log", "yes", YES_NO, IGNORED},
    {"ignore-warnings", "", ANY_TEXT, IGNORED_WORDS},
    {"lua-replicate-commands", "yes", YES_NO, IGNORED},
    {"slowlog-entry-max-argc", "32", NUMBER, IGNORED},
    {"slowlog-entry-max-string-len", "128", SIZE, IGNORED},
    {"use-exit-on-panic", "no", YES_NO, IGNORED},
    {"watchdog-period", "0", NUMBER, IGNORED},

    {"aof-disable-auto-gc", "no", YES_NO, IGNORED},
    {"aof-load-corrupt-tail-max-size", "0", SIZE, IGNORED},
    {"key-load-delay", "0", NUMBER, IGNORED},
    {"rdb-key-save-delay", "0", NUMBER, IGNORED},

    {"dual-channel-replication-enabled", "no", YES_NO, IGNORED},
    {"repl-disable-tcp-nodelay", "no", YES_NO, IGNORED},
    {"repl-mptcp", "no", YES_NO, IGNORED},
    {"repl-rdb-channel", "yes", YES_NO, IGNORED},
    {"replica-full-sync-buffer-limit", "0", SIZE, IGNORED},
    {"replica-ignore-disk-write-errors", "no", YES_NO, IGNORED},
    {"replica-lazy-flush", "yes", YES_NO, IGNORED, "slave-lazy-flush"},

    {"cluster-compatibility-sample-ratio", "0", NUMBER, IGNORED},
    {"cluster-slot-migration-handoff-max-lag-bytes", "1mb", SIZE, IGNORED},
    {"cluster-slot-migration-max-archived-tasks", "32", NUMBER, IGNORED},
    {"cluster-slot-migration-sync-buffer-drain-timeout", "60000", NUMBER, IGNORED},
    {"cluster-slot-migration-write-pause-timeout", "10000", NUMBER, IGNORED},
};
/* clang-format on */
SETTING_TOPIC(rows);
