#include "keyspace/database.h"

#include <sys/wait.h>
#include <unistd.h>

#include "keyspace/key.h"
#include "types/string.h"
#include "unit/unit.h"

static void count_key(void *object, void *count) {
    ++*(size_t *)count;
}

static bool shows(const Scope *scope, size_t keys) {
    size_t scanned = 0;
    database_scan(scope, 0, partition_count, SIZE_MAX, count_key, &scanned);
    return scanned == keys && database_size(0) == keys && database_survey(scope, 0).keys == keys &&
           (database_random(0) != NULL) == (keys != 0);
}

static bool hides_and_shows(void) {
    Scope scope = {.exclusive = true};
    Key key;
    partitions_init(PLACED_BY_SLOT, SLOT_COUNT);
    databases_init();
    key_open(&key, &scope, 0, S("key"), KEY_WRITE);
    key_store(&key, string_new(key.name, S("value"), NO_DEADLINE));
    if (!shows(&scope, 1)) return false;
    databases_hide(key_slot(S("key")), true);
    key_open(&key, &scope, 0, S("key"), KEY_QUIET);
    if (!key.object || !shows(&scope, 0)) return false;
    databases_hide(key_slot(S("key")), false);
    return shows(&scope, 1);
}

/* In a child, since a process has one keyspace. */
static void a_hidden_slot_is_reached_only_by_name(void **unused) {
    pid_t child = fork();
    if (!child) _exit(!hides_and_shows());
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

UNIT_TESTS(cmocka_unit_test(a_hidden_slot_is_reached_only_by_name));
