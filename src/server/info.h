/* INFO: Valkey's sections and fields, in its order. */
#pragma once

/* Notes the time and memory of the start, and gives the engine its hook. */
void info_init(void);
