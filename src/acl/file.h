/* Users as lines of text: in the ACL file, and as `user` lines among the settings. */
#pragma once

#include "acl/user.h"

/* These fill an empty map, which the caller frees. On failure `error` says where and why, and
 * quotes nothing that could be a password. */
bool acl_read_file(const char *path, Map *users, Buffer *error);
bool acl_read_settings(Map *users, Buffer *error);

/* Appends a line for each user but the one named `except`. Words stand unquoted, as an ACL file has
 * them. */
void acl_write_lines(const Map *users, Slice except, Buffer *out);
