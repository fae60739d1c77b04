#include "persist/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"

enum { WRITEBACK_BYTES = 4 * MIB };

bool file_write_all(int fd, Slice bytes) {
    while (bytes.length) {
        ssize_t written = write(fd, bytes.data, bytes.length);
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) bytes = slice_from(bytes, (size_t)written);
    }
    return true;
}

/* The path of `name` in the directory that holds `path`. The caller frees it. */
static PRINTF_LIKE(2) char *path_beside(const char *path, const char *name, ...) {
    const char *slash = strrchr(path, '/');
    Buffer result = {0};
    if (slash) buffer_append(&result, (Slice){path, (size_t)(slash + 1 - path)});
    va_list arguments;
    va_start(arguments, name);
    buffer_vprintf(&result, name, arguments);
    va_end(arguments);
    return (char *)buffer_text(&result);
}

static char *temporary_path_of(const char *path, const char *tag, pid_t writer) {
    return path_beside(path, "temp-%d.%s", writer, tag);
}

bool file_sync_directory_of(const char *path) {
    char *directory = path_beside(path, ".");
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* EINVAL is from a file system that has no such thing as syncing a directory. */
    bool synced = fd >= 0 && (fsync(fd) == 0 || errno == EINVAL);
    int error = errno;
    if (fd >= 0) close(fd);
    mem_free(directory);
    errno = error;
    return synced;
}

void new_file_release(NewFile *file) {
    int error = errno;
    if (file->fd >= 0) close(file->fd);
    mem_free(file->path);
    mem_free(file->temporary_path);
    *file = (NewFile){.fd = -1};
    errno = error;
}

bool new_file_open(NewFile *file, const char *path, const char *tag) {
    *file = (NewFile){.path = mem_copy_text(slice_of(path)),
                      .temporary_path = temporary_path_of(path, tag, getpid())};
    file->fd = open(file->temporary_path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (file->fd < 0) new_file_release(file);
    return file->fd >= 0;
}

bool new_file_write(NewFile *file, Slice bytes) {
    if (!file_write_all(file->fd, bytes)) return false;
    file->written += bytes.length;
    uint64_t waiting = file->written - file->sent_to_disk;
    if (waiting >= WRITEBACK_BYTES) {
        /* Only a hint. It does not wait, so any error is still there for fsync to report. */
        sync_file_range(file->fd, (off_t)file->sent_to_disk, (off_t)waiting, SYNC_FILE_RANGE_WRITE);
        file->sent_to_disk = file->written;
    }
    return true;
}

bool new_file_commit(NewFile *file) {
    if (fsync(file->fd) != 0 || rename(file->temporary_path, file->path) != 0) {
        new_file_abandon(file);
        return false;
    }
    bool synced = file_sync_directory_of(file->path);
    new_file_release(file);
    return synced;
}

void new_file_abandon(NewFile *file) {
    int error = errno;
    unlink(file->temporary_path);
    errno = error;
    new_file_release(file);
}

void new_file_remove_leftover(const char *path, const char *tag, pid_t writer) {
    char *leftover = temporary_path_of(path, tag, writer);
    unlink(leftover);
    mem_free(leftover);
}

bool file_replace(const char *path, Slice content) {
    NewFile file;
    if (!new_file_open(&file, path, "new")) return false;
    if (new_file_write(&file, content)) return new_file_commit(&file);
    new_file_abandon(&file);
    return false;
}
