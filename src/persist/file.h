/* Files that survive a crash whole or not at all. Whatever returns false has set errno. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* Writes everything, through short writes and interruptions. */
bool file_write_all(int fd, Slice bytes);

/* Makes the creation, renaming or removal of `path` durable. */
bool file_sync_directory_of(const char *path);

/* A file that is written as temp-<pid>.<tag>, beside `path`, and takes that name once complete. */
typedef struct NewFile {
    int fd;
    char *path, *temporary_path;
    uint64_t written, sent_to_disk;
} NewFile;

/* The tag sets apart files that one process writes at the same time. */
bool new_file_open(NewFile *file, const char *path, const char *tag);

/* The disk is kept busy as the file grows, so that the final sync has little left to do. */
bool new_file_write(NewFile *file, Slice bytes);

/* Syncs it, renames it and syncs the directory. Either of these two ends the NewFile. */
bool new_file_commit(NewFile *file);
void new_file_abandon(NewFile *file); /* keeps errno */

/* Ends it too, but leaves both names as they are. */
void new_file_release(NewFile *file);

/* Removes what a process that died had written of a NewFile. */
void new_file_remove_leftover(const char *path, const char *tag, pid_t writer);

/* All of the above, for content that is at hand. */
bool file_replace(const char *path, Slice content);
