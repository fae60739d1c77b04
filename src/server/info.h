/* INFO: Valkey's sections and fields, in its order. A figure for something that Brisk does not
 * have, such as cluster links, is zero because there is none of it. */
#pragma once

#include "base/buffer.h"

/* Gives the engine its hook. */
void info_init(void);

/* One line of a section. A line break in a text becomes a space. */
void info_number(Buffer *out, const char *name, int64_t value);
void info_text(Buffer *out, const char *name, const char *text);

/* Sections that have files of their own. */
void info_write_memory(Buffer *out);
void info_write_persistence(Buffer *out);
void info_write_replication(Buffer *out);
void info_write_stats(Buffer *out);
void info_write_commandstats(Buffer *out);
void info_write_errorstats(Buffer *out);
void info_write_latencystats(Buffer *out);
