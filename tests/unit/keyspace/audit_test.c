#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "keyspace/key.h"
#include "types/set.h"
#include "types/stream.h"
#include "types/string.h"
#include "unit/unit.h"

#ifndef NDEBUG

typedef void (*Handler)(Key *key);

static Object *a_string(void) {
    return string_new(S("key"), S("before"), NO_DEADLINE);
}

static Object *a_set(void) {
    ObjectRef set = {set_new(S("key"), NO_DEADLINE)};
    set_add(&set, S("member"));
    return set.object;
}

static Object *a_stream(void) {
    ObjectRef stream = {stream_new(S("key"), NO_DEADLINE)};
    group_add_consumer(stream_add_group(stream_edit(&stream), S("group"), STREAM_ID_ZERO, 0),
                       S("consumer"), 1);
    return stream.object;
}

static _Noreturn void run_command(Object *value, Handler handler) {
    Scope scope = {.exclusive = true};
    Key key;
    databases_init();
    key_open(&key, &scope, 0, S("key"), KEY_WRITE);
    key_store(&key, value);
    audit_begin(&scope);
    key_open(&key, &scope, 0, S("key"), KEY_WRITE);
    handler(&key);
    audit_end(&scope);
    _exit(0);
}

/* Runs the handler in a child, which must die with this complaint, or live if that is NULL. */
static void check(Object *(*make)(void), Handler handler, const char *complaint) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    fflush(NULL);
    pid_t child = fork();
    if (!child) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        run_command(make(), handler);
    }
    close(ends[1]);
    FILE *output = fdopen(ends[0], "r");
    char said[4096] = "";
    size_t length = fread(said, 1, sizeof said - 1, output);
    fclose(output);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status != 0, complaint != NULL);
    assert_true(complaint ? strstr(said, complaint) != NULL : length == 0);
}

static void report(Key *key) {
    key_changed(key, EVENT_GENERIC, NULL);
}

static void write_unreported(Key *key) {
    string_assign(key_edit(key), S("after!"));
}

static void write_properly(Key *key) {
    write_unreported(key);
    report(key);
}

static void add_present_member(Key *key) {
    set_add(key_edit(key), S("member"));
}

static void convert_properly(Key *key) {
    string_edit(key_edit(key), string_value(key->object).length);
}

static void audit_passes_what_keeps_to_the_gate(void **state) {
    check(a_string, write_properly, NULL);
    check(a_set, add_present_member, NULL);
    check(a_string, convert_properly, NULL);
}

static void write_unannounced(Key *key) {
    string_assign(&key->writable, S("after!"));
}

static void announce_too_late(Key *key) {
    write_unannounced(key);
    key_edit(key);
    report(key);
}

static void convert_unannounced(Key *key) {
    string_edit(&key->writable, string_value(key->object).length);
}

static void audit_catches_a_change_that_was_not_announced(void **state) {
    check(a_string, write_unannounced, "changed without key_edit()");
    check(a_string, announce_too_late, "changed without key_edit()");
    check(a_string, convert_unannounced, "changed without key_edit()");
    check(a_string, report, "reported as changed without key_edit()");
}

static void write_after_the_report(Key *key) {
    write_properly(key);
    string_assign(key_edit(key), S("later!"));
}

static void set_deadline(Key *key) {
    key_set_deadline(key, INT64_MAX);
}

static void see_consumer(Key *key) {
    Stream *stream = stream_edit(key_edit(key));
    StreamGroup *group = stream_edit_group(stream, stream_find_group(stream, S("group")));
    group_edit_consumer(group, S("consumer"))->seen_at++;
}

static void audit_catches_a_change_that_was_not_reported(void **state) {
    check(a_string, write_unreported, "never reported");
    check(a_string, write_after_the_report, "never reported");
    check(a_set, key_delete, "never reported");
    check(a_set, set_deadline, "never reported");
    check(a_stream, see_consumer, "never reported");
}

UNIT_TESTS(cmocka_unit_test(audit_passes_what_keeps_to_the_gate),
           cmocka_unit_test(audit_catches_a_change_that_was_not_announced),
           cmocka_unit_test(audit_catches_a_change_that_was_not_reported));

#endif
