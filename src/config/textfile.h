/* Small files that people edit: the config file and the ACL file. */
#pragma once

#include "base/buffer.h"

/* Appends the file's text, less a byte order mark; "-" is standard input. Returns NULL, or why
 * not. */
const char *textfile_read(const char *path, Buffer *text);

/* Takes the next line off `*rest`, without its LF, CRLF or CR. False when none is left. */
bool textfile_next_line(Slice *rest, Slice *line);

/* Is the line blank, or a comment? */
bool textfile_is_remark(Slice line);

/* Adds to a complaint about the line if it has a character that an editor doesn't show. */
void textfile_explain(Slice line, Buffer *complaint);

/* Gives the file this text in one step that a crash can't split, keeping its owner and mode. A new
 * file is private. Returns NULL, or why not. */
const char *textfile_replace(const char *path, Slice text);
