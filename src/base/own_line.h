/* For a global that workers keep writing. Aligning it is not enough: the linker would put the next
 * one, which every command may read, in the rest of its cache line. Here the next is aligned too.
 */
#pragma once

#include "base/compiler.h"

#define OWN_LINE __attribute__((aligned(CACHE_LINE), section("brisk_own_lines")))
