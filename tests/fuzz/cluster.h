/* The fuzz targets of cluster mode. */
#pragma once

#include "base/slice.h"

/* The input is a series of messages for a live member, each after a byte that chooses its link and
 * the time that passes. What the member sends must read again, and what it saves must load. */
void fuzz_bus(Slice input);

/* What parses must print as a text that parses, and prints as the same. */
void fuzz_nodes_file(Slice input);
