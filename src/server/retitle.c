#include "server/retitle.h"

#include <unistd.h>

#include "base/memory.h"
#include "config/setting.h"
#include "config/title.h"

/* The kernel shows the memory where it put the arguments. If their last byte is no longer a NUL, it
 * reads on into the environment, which follows them; so that moves out of the way. */
static struct {
    char *start;
    size_t size, used;
} area;

static char *program;

void retitle(void) {
    if (!title_settings.enabled) return;
    Buffer title = {0};
    title_render(program, &title);
    Slice shown = slice_head(buffer_slice(&title), area.size - 1);
    area.used = MAX(area.used, shown.length + 1);
    memset(area.start, 0, area.used);
    slice_copy(area.start, shown);
    buffer_free(&title);
}

static const char *apply_template(void) {
    retitle();
    return NULL;
}

void retitle_init(int argc, char **argv) {
    if (!title_settings.enabled) return;
    program = mem_copy_text(slice_of(argv[0]));
    char *end = strchr(argv[argc - 1], '\0') + 1;
    area.start = argv[0];
    argv[0] = program; /* by which a stack trace names the program */
    area.used = (size_t)(end - area.start);
    for (char **variable = environ, *copy; *variable == end && (copy = strdup(end)); variable++) {
        end += strlen(end) + 1;
        *variable = copy;
    }
    area.size = (size_t)(end - area.start);
    setting_on_change(&title_settings.template, apply_template);
    retitle();
}
