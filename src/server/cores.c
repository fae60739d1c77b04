#include "server/cores.h"

#include <sched.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/glob.h"
#include "config/textfile.h"

/* The number at this place among a file's words, or zero. */
static int64_t read_number(const char *group, const char *name, int place) {
    Buffer path = {0}, text = {0};
    buffer_printf(&path, "%s/%s", group, name);
    textfile_read(path.data, &text);
    const char *word = buffer_text(&text);
    while (place--) word = strchrnul(word + (*word != '\0'), ' ');
    int64_t number = strtoll(word, NULL, 10);
    buffer_free(&path);
    buffer_free(&text);
    return number;
}

static int64_t cores_of_group(const char *group, bool unified) {
    int64_t quota = read_number(group, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    int64_t period =
        unified ? read_number(group, "cpu.max", 1) : read_number(group, "cpu.cfs_period_us", 0);
    return quota > 0 && period > 0 ? (quota - 1) / period + 1 : INT64_MAX;
}

/* A group is bound by its parents' quotas too. A container may be told its path on the host, and
 * have its own group mounted as the root, where this walk ends. */
static int64_t cores_of_lineage(Slice path, bool unified) {
    int64_t cores = INT64_MAX;
    Buffer group = {0};
    for (size_t length = 0; length <= path.length; length++) {
        if (length < path.length && path.data[length] != '/') continue;
        buffer_reset(&group);
        buffer_printf(&group, "/sys/fs/cgroup%s%.*s", unified ? "" : "/cpu", (int)length,
                      path.data);
        int64_t allowed = cores_of_group(group.data, unified);
        cores = MIN(cores, allowed);
    }
    buffer_free(&group);
    return cores;
}

/* A line is "0::/path" for version 2, and such as "4:cpu,cpuacct:/path" for version 1. */
static int64_t cores_of_hierarchy(Slice line) {
    const char *slash = memchr(line.data, '/', line.length);
    if (!slash) return INT64_MAX;
    Slice head = slice_head(line, (size_t)(slash - line.data));
    bool unified = slice_is(head, "0::");
    if (!unified && !glob_match(S("*[:,]cpu[:,]*"), head)) return INT64_MAX;
    return cores_of_lineage(slice_from(line, head.length), unified);
}

int64_t usable_cores(void) {
    cpu_set_t allowed;
    int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    Buffer groups = {0};
    textfile_read("/proc/self/cgroup", &groups);
    for (Slice rest = buffer_slice(&groups), line; textfile_next_line(&rest, &line);) {
        int64_t quota = cores_of_hierarchy(line);
        cores = MIN(cores, quota);
    }
    buffer_free(&groups);
    return cores;
}
