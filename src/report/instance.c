#include "report/instance.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/version.h"

Instance instance;

/* Builds of one commit in one flavour by one compiler share it. */
static uint64_t build_id(void) {
    char recipe[256];
    int length = snprintf(recipe, sizeof recipe, "%s %s %d %s %s", BRISK_VERSION, build_commit,
                          build_is_dirty, build_flavour, __VERSION__);
    return XXH3_64bits(recipe, MIN((size_t)length, sizeof recipe - 1));
}

void instance_init(void) {
    struct utsname system;
    uname(&system);
    snprintf(instance.system, sizeof instance.system, "%s %s %s", system.sysname, system.release,
             system.machine);
    snprintf(instance.build_id, sizeof instance.build_id, "%016" PRIx64, build_id());
    instance.started_at = clock_monotonic_ms();
    instance.pid = getpid();
    instance.system_memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    random_secure_hex(instance.run_id, RUN_ID_DIGITS);
    if (readlink("/proc/self/exe", instance.executable, sizeof instance.executable - 1) < 0) {
        instance.executable[0] = '\0';
    }
}
