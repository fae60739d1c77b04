#include "persist/outlet.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "persist/file.h"

typedef struct FileOutlet {
    Outlet outlet;
    NewFile file;
    int error; /* of opening it */

    /* A later save may use both names, so the temporary one is given up exactly once. */
    pthread_mutex_t naming;
    bool has_temporary_name;
} FileOutlet;

static bool write_file(Outlet *outlet, Slice bytes) {
    FileOutlet *self = (FileOutlet *)outlet;
    errno = self->error;
    return !self->error && new_file_write(&self->file, bytes);
}

static bool finish_file(Outlet *outlet) {
    FileOutlet *self = (FileOutlet *)outlet;
    NewFile *file = &self->file;
    if (fsync(file->fd) != 0) return false;
    pthread_mutex_lock(&self->naming);
    errno = ECANCELED;
    bool renamed = self->has_temporary_name && rename(file->temporary_path, file->path) == 0;
    if (renamed) self->has_temporary_name = false;
    pthread_mutex_unlock(&self->naming);
    return renamed && file_sync_directory_of(file->path);
}

/* The file is still open, so this does not wait for its blocks to be freed. */
static void cancel_file(Outlet *outlet) {
    FileOutlet *self = (FileOutlet *)outlet;
    pthread_mutex_lock(&self->naming);
    if (self->has_temporary_name) unlink(self->file.temporary_path);
    self->has_temporary_name = false;
    pthread_mutex_unlock(&self->naming);
}

static void free_file(Outlet *outlet) {
    FileOutlet *self = (FileOutlet *)outlet;
    new_file_release(&self->file);
    pthread_mutex_destroy(&self->naming);
    mem_free(self);
}

Outlet *outlet_to_file(const char *path, const char *tag) {
    FileOutlet *self = NEW(FileOutlet);
    self->outlet = (Outlet){write_file, NULL, finish_file, cancel_file, free_file};
    self->file.fd = -1;
    pthread_mutex_init(&self->naming, NULL);
    /* CONFIG SET may change the working directory before the file is complete. */
    char *directory = *path == '/' ? strdup("") : getcwd(NULL, 0);
    Buffer whole = {0};
    if (directory) buffer_printf(&whole, "%s/%s", directory, path);
    self->has_temporary_name = directory && new_file_open(&self->file, buffer_text(&whole), tag);
    if (!self->has_temporary_name) self->error = errno;
    buffer_free(&whole);
    free(directory);
    return &self->outlet;
}
