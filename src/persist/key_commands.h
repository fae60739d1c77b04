/* Keys as the commands that make them, which is how a slot migration carries them. A collection
 * goes in parts, so that neither side needs it twice in memory; only a stream goes whole. */
#pragma once

#include "persist/writer.h"
#include "types/object.h"

void key_commands_select(RdbWriter *writer, int db);

/* The key must be absent where they run. */
void key_commands_write(RdbWriter *writer, const Object *object);
