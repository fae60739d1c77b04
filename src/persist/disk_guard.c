#include "persist/disk_guard.h"

#include "engine/admission.h"

static char *errors[DISK_TROUBLES];

static const char *first_error(void) {
    for (size_t i = 0; i < DISK_TROUBLES; i++) {
        if (errors[i]) return errors[i];
    }
    return NULL;
}

static bool refuse_writes(Call *call, unsigned flags) {
    bool refused = (flags & CMD_WRITE) || strcmp(call->command->name, "ping") == 0;
    return !refused || call_reject(call, "%s", first_error());
}

void disk_guard_set(DiskTrouble trouble, const char *error) {
    mem_free(errors[trouble]);
    errors[trouble] = error ? mem_copy_text(slice_of(error)) : NULL;
    admission_set_guard(GUARD_DISK, first_error() ? refuse_writes : NULL);
}
