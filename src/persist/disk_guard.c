#include "persist/disk_guard.h"

#include "dispatch/admission.h"

static char *errors[DISK_TROUBLES];

static const char *first_error(void) {
    for (size_t i = 0; i < DISK_TROUBLES; i++) {
        if (errors[i]) return errors[i];
    }
    return NULL;
}

static unsigned concerns(void) {
    return CMD_WRITE | CMD_CHECKS_HEALTH;
}

static bool admit(Call *call, unsigned flags) {
    return !(flags & concerns()) || call_reject(call, "%s", first_error());
}

static const Guard guard = {concerns, admit};

void disk_guard_set(DiskTrouble trouble, const char *error) {
    mem_free(errors[trouble]);
    errors[trouble] = error ? mem_copy_text(slice_of(error)) : NULL;
    admission_set_guard(GUARD_DISK, first_error() ? &guard : NULL);
}
