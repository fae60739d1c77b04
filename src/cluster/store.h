/* nodes.conf on disk. It stays locked for as long as the process lives, through every replacement,
 * so that no second server takes this node's identity. */
#pragma once

#include "cluster/machine.h"

/* Once. Locks the file, which it makes if need be, and appends its text. Returns NULL, or why not.
 */
const char *store_open(const char *path, Buffer *text);

/* One caller at a time. False with errno set. */
bool store_save(const Membership *self);
