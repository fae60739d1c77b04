#include "base/hashing.h"
#include "base/memory.h"
#include "config/setting.h"
#include "resp/header.h"
#include "unit/unit.h"

extern const UnitGroup *const first_group[] __asm__("__start_brisk_tests");
extern const UnitGroup *const groups_end[] __asm__("__stop_brisk_tests");

/* An argument is a pattern of the tests to run. */
int main(int argc, char **argv) {
    mem_init();
    hashing_init();
    headers_init();
    settings_init();
    struct CMUnitTest *tests = NULL;
    size_t count = 0;
    for (const UnitGroup *const *group = first_group; group < groups_end; group++) {
        tests = mem_resize(tests, (count + (*group)->count) * sizeof *tests);
        memcpy(tests + count, (*group)->tests, (*group)->count * sizeof *tests);
        count += (*group)->count;
    }
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    int failures = _cmocka_run_group_tests("unit", tests, count, NULL, NULL);
    mem_free(tests);
    return failures != 0;
}
