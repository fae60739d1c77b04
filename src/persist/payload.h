/* The payloads of DUMP and RESTORE: a value in its RDB encoding, the version and a checksum. */
#pragma once

#include "persist/libraries.h"
#include "types/object.h"

/* The caller frees it. */
Buffer payload_of(const Object *object);

/* Makes an object of it, or returns NULL and appends the text of an error reply. Fields that have
 * expired are kept, so that a replica makes the same of it as its primary. A `trusted` payload may
 * have zero for a checksum, as those of Redis's slot migrations do. */
Object *payload_restore(Slice payload, bool trusted, Slice key, int64_t deadline, Buffer *error);

/* The same for all function libraries, behind the exclusive gate. */
Buffer payload_of_libraries(void);
bool payload_restore_libraries(Slice payload, LibraryPolicy policy, Buffer *error);
