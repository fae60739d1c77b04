/* The manifest, which lists the parts of the append-only file, one a line:
 *
 *     file appendonly.aof.2.base.rdb seq 2 type b
 *     file appendonly.aof.5.incr.aof seq 5 type i
 *
 * A file that it does not list counts for nothing, so replacing it is the one atomic step of any
 * change of parts. */
#pragma once

#include <dirent.h>

#include "base/buffer.h"

typedef enum PartKind {
    PART_BASE = 'b',
    PART_INCREMENT = 'i',
    PART_HISTORY = 'h', /* replaced, but not yet removed */
} PartKind;

typedef struct Part {
    char *path;
    int64_t sequence;
    PartKind kind;
} Part;

/* The parts are in the order in which they load. */
typedef struct Manifest {
    char *path;
    Part *parts;
    size_t count;
} Manifest;

/* An empty one. A null path stands for where the settings and the working directory put it now. */
Manifest manifest_new(const char *path);
void manifest_free(Manifest *manifest);

/* True also if there is no telling, so that reading it reports why. */
bool manifest_exists(const Manifest *manifest);

/* Is there a base in its folder? */
bool manifest_folder_has_base(const Manifest *manifest);

/* Fills an empty one from its file, or appends to `error` where and why it can't. */
bool manifest_read(Manifest *manifest, Buffer *error);

/* These two return false with errno set. A save that failed may still have replaced the file. */
bool manifest_make_directory(const Manifest *manifest);
bool manifest_save(const Manifest *manifest);

/* Might its file, as it is on disk, list this part? */
bool manifest_file_lists(const Manifest *manifest, const Part *part);

/* Names a part after those that it lists. The caller frees the path. */
Part manifest_next_part(const Manifest *manifest, PartKind kind);

/* The path of a file beside it, which the caller frees. */
char *manifest_path_of(const Manifest *manifest, Slice name);

/* As opendir(). */
DIR *manifest_open_folder(const Manifest *manifest);

/* Adds a copy. */
void manifest_add(Manifest *manifest, const Part *part);

/* The part that loads last, or NULL. */
const Part *manifest_last(const Manifest *manifest);

/* The bytes in the parts that load. */
uint64_t manifest_size(const Manifest *manifest);
