/* Function libraries as the layers below scripting see them: source texts to save and to load.
 * Everything here runs behind the exclusive gate. Nothing here
 * replicates or counts as a change. */
#pragma once

#include "base/buffer.h"

typedef enum LibraryPolicy {
    LIBRARIES_APPEND,  /* a name that is taken is an error */
    LIBRARIES_REPLACE, /* a library gives way to a new one of the same name */
    LIBRARIES_FLUSH,   /* the new ones are all that remain */
    LIBRARIES_TRY,     /* fails as LIBRARIES_FLUSH would, but never changes anything */
} LibraryPolicy;

/* Appends each library's source to the list. The texts are valid until the libraries change. */
void libraries_list(SliceList *sources);

/* Compiles and installs all of the sources, or else changes nothing, appends an error reply's text
 * to `error` and returns false. The sources are copied. */
bool libraries_install(const Slice *sources, size_t count, LibraryPolicy policy, Buffer *error);

void libraries_clear(void);

/* Scripting fills these in when it starts. Until then there are no libraries, and none installs. */
typedef struct LibraryHooks {
    void (*list)(SliceList *sources);
    bool (*install)(const Slice *sources, size_t count, LibraryPolicy policy, Buffer *error);
} LibraryHooks;

extern LibraryHooks library_hooks;
