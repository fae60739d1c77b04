#include "persist/aof_check.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "persist/aof_manifest.h"
#include "persist/aof_reader.h"
#include "persist/file.h"
#include "persist/snapshot.h"

/* Fills in the template's X's. False with errno set. */
static bool keep_copy(const AofReader *reader, char *template) {
    int fd = mkostemp(template, O_CLOEXEC);
    if (fd < 0) return false;
    ssize_t sent;
    for (off_t offset = 0; (sent = sendfile(fd, reader->fd, &offset, GIB)) > 0;) continue;
    bool kept = sent == 0 && fsync(fd) == 0 && file_sync_directory_of(template);
    int error = errno;
    close(fd);
    if (!kept) unlink(template);
    errno = error;
    return kept;
}

static bool mend(const AofReader *reader, Buffer *report) {
    Buffer copy = {0};
    buffer_printf(&copy, "%s.torn-XXXXXX", reader->path);
    bool mended = keep_copy(reader, copy.data) && aof_reader_cut(reader);
    if (mended) {
        buffer_printf(report, "they are cut, and the original is kept as %s\n", copy.data);
    } else {
        buffer_printf(report, "can't keep a copy and cut them: %s\n", strerror(errno));
    }
    buffer_free(&copy);
    return mended;
}

static bool check_commands(AofReader *reader, bool is_last, bool fixing, Buffer *report) {
    for (Slice run; aof_reader_next(reader, &run, report);) continue;
    if (!aof_reader_judge(reader, is_last, report)) {
        buffer_append_byte(report, '\n');
        return false;
    }
    if (reader->commands || !reader->has_snapshot) {
        buffer_printf(report, "%s: %" PRIu64 " commands, %" PRIu64 " transactions\n", reader->path,
                      reader->commands, reader->transactions);
    }
    if (!reader->torn) return true;
    uint64_t offset = aof_reader_offset(reader);
    buffer_printf(report, "%s, at offset %" PRIu64 ": the last record or transaction is torn; ",
                  reader->path, offset);
    if (fixing) {
        buffer_printf(report, "it has %" PRIu64 " bytes; ", reader->size - offset);
        return mend(reader, report);
    }
    buffer_printf(report,
                  "--fix, or a start with aof-load-truncated, cuts these %" PRIu64 " bytes\n",
                  reader->size - offset);
    return false;
}

static bool check_part(const char *path, bool is_last, bool fixing, Buffer *report) {
    AofReader reader;
    bool sound = aof_reader_open(&reader, path, report);
    if (!sound) buffer_append_byte(report, '\n');
    sound = sound && (!reader.has_snapshot || snapshot_check_file(reader.fd, path, report)) &&
            check_commands(&reader, is_last, fixing, report);
    aof_reader_close(&reader);
    return sound;
}

static bool is_manifest(const char *path) {
    const Slice suffix = S(".manifest"), name = slice_of(path);
    return name.length >= suffix.length &&
           slice_equal(slice_from(name, name.length - suffix.length), suffix);
}

static bool check(const char *path, bool fixing, Buffer *report) {
    if (!is_manifest(path)) return check_part(path, true, fixing, report);
    Manifest manifest = manifest_new(path);
    bool sound = manifest_read(&manifest, report);
    if (!sound) buffer_append_byte(report, '\n');
    for (size_t i = 0; sound && i < manifest.count; i++) {
        const Part *part = &manifest.parts[i];
        if (part->kind == PART_HISTORY) continue;
        sound = check_part(part->path, part == manifest_last(&manifest), fixing, report);
    }
    manifest_free(&manifest);
    return sound;
}

bool aof_check(const char *path, Buffer *report) {
    return check(path, false, report);
}

bool aof_fix(const char *path, Buffer *report) {
    return check(path, true, report);
}
