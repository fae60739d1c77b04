#include "persist/libraries.h"

LibraryHooks library_hooks;

void libraries_list(SliceList *sources) {
    if (library_hooks.list) library_hooks.list(sources);
}

bool libraries_install(const Slice *sources, size_t count, LibraryPolicy policy, Buffer *error) {
    if (library_hooks.install) return library_hooks.install(sources, count, policy, error);
    if (count) buffer_append(error, S("ERR Scripting has not started"));
    return count == 0;
}

void libraries_clear(void) {
    /* Installing no sources can't fail. */
    libraries_install(NULL, 0, LIBRARIES_FLUSH, &(Buffer){0});
}
