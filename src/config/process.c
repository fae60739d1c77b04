#include "config/process.h"

#include "base/collation.h"
#include "base/memory.h"
#include "config/setting.h"

ProcessSettings process_settings;

/* By bit. */
static const char *const signal_words[] = {"save", "nosave", "now", "force", "safe", "failover"};

static const char *parse_signal(const char *text, unsigned *value) {
    const char *const unknown = "argument(s) must be one of the following: default, save, nosave, "
                                "now, force, safe, failover";
    unsigned options = 0;
    size_t words = 0;
    for (Slice word; setting_next_word(&text, &word); words++) {
        if (slice_is(word, "default")) continue;
        size_t bit = 0;
        while (bit < COUNT_OF(signal_words) && !slice_is(word, signal_words[bit])) bit++;
        if (bit == COUNT_OF(signal_words)) return unknown;
        options |= 1U << bit;
    }
    if (!words) return unknown;
    if ((options & SIGNAL_SAVE) && (options & SIGNAL_NOSAVE)) {
        return "shutdown options SAVE and NOSAVE can't be used simultaneously";
    }
    *value = options;
    return NULL;
}

static void print_signal(Buffer *out, unsigned options) {
    if (!options) buffer_append(out, S("default"));
    for (size_t bit = 0; options >> bit; bit++) {
        if (!(options >> bit & 1)) continue;
        buffer_printf(out, "%s%s", signal_words[bit], options >> (bit + 1) ? " " : "");
    }
}

static const char *parse_interrupt(const char *text) {
    return parse_signal(text, &process_settings.on_interrupt);
}

static void print_interrupt(Buffer *out) {
    print_signal(out, process_settings.on_interrupt);
}

static const char *parse_terminate(const char *text) {
    return parse_signal(text, &process_settings.on_terminate);
}

static void print_terminate(Buffer *out) {
    print_signal(out, process_settings.on_terminate);
}

static const char *parse_locale(const char *text) {
    if (!collation_choose(text)) return "Invalid locale name";
    mem_free(process_settings.locale);
    process_settings.locale = mem_copy_text(slice_of(text));
    return NULL;
}

static void print_locale(Buffer *out) {
    buffer_append(out, slice_of(process_settings.locale));
}

static const Setting rows[] = {
    {"daemonize", "no", FLAG(process_settings.daemonize),
     "Leave the terminal and run in the background, unless systemd supervises.", SETTING_IMMUTABLE},
    {"pidfile", "", TEXT(process_settings.pid_file),
     "A file that holds the process's id while it runs.", SETTING_IMMUTABLE},
    {"supervised", "no", CHOICE(process_settings.supervisor, "upstart", "systemd", "auto", "no"),
     "With systemd or auto, tell systemd when the server is ready and when it stops.",
     SETTING_IMMUTABLE},
    {"shutdown-on-sigint", "default",
     CUSTOM(process_settings.on_interrupt, parse_interrupt, print_interrupt),
     "The options of SHUTDOWN that SIGINT stands for: save, nosave, now and force.", SETTING_WORDS},
    {"shutdown-on-sigterm", "default",
     CUSTOM(process_settings.on_terminate, parse_terminate, print_terminate),
     "The same for SIGTERM.", SETTING_WORDS},
    {"extended-redis-compatibility", "no", FLAG(process_settings.poses_as_redis),
     "Answer as Redis in HELLO, INFO, LOLWUT and the errors that name the server."},
    {"hash-seed", "", TEXT(process_settings.hash_seed),
     "Servers with one seed hash keys alike, so SCAN visits them in one order. Keep it secret; "
     "empty for a random one.",
     SETTING_IMMUTABLE | SETTING_SECRET},
    {"locale-collate", "", CUSTOM(process_settings.locale, parse_locale, print_locale),
     "The locale by which SORT ALPHA orders a reply; empty for byte by byte."},
};
SETTING_TOPIC(rows);
