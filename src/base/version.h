/* Brisk's version, and the ones it answers with where clients gate features on a number. */
#pragma once

#define BRISK_VERSION "0.1.0"
#define REDIS_COMPATIBLE_VERSION "7.2.4"
#define VALKEY_COMPATIBLE_VERSION "9.1.0"

/* From tools/revision.cmake. The commit is eight digits, all zeros outside a repository. */
extern const char build_commit[], build_flavour[];
extern const int build_is_dirty;
