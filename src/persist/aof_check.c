/* Verifying an append-only file without loading it. */
#include <inttypes.h>

#include "persist/aof.h"
#include "persist/aof_manifest.h"
#include "persist/aof_reader.h"
#include "persist/snapshot.h"

static bool check_commands(AofReader *reader, bool is_last, Buffer *report) {
    for (Slice run; aof_reader_next(reader, &run, report);) continue;
    if (!aof_reader_judge(reader, is_last, report)) {
        buffer_append_byte(report, '\n');
        return false;
    }
    if (reader->commands || !reader->has_snapshot) {
        buffer_printf(report, "%s: %" PRIu64 " commands, %" PRIu64 " transactions\n", reader->path,
                      reader->commands, reader->transactions);
    }
    if (reader->torn) {
        buffer_printf(report,
                      "%s, at offset %" PRIu64 ": the last record or transaction is torn; a start "
                      "with aof-load-truncated cuts these %" PRIu64 " bytes\n",
                      reader->path, aof_reader_offset(reader),
                      reader->size - aof_reader_offset(reader));
    }
    return !reader->torn;
}

static bool check_part(const char *path, bool is_last, Buffer *report) {
    AofReader reader;
    bool sound = aof_reader_open(&reader, path, report);
    if (!sound) buffer_append_byte(report, '\n');
    sound = sound && (!reader.has_snapshot || snapshot_check_file(reader.fd, path, report)) &&
            check_commands(&reader, is_last, report);
    aof_reader_close(&reader);
    return sound;
}

static bool is_manifest(const char *path) {
    const Slice suffix = S(".manifest"), name = slice_of(path);
    return name.length >= suffix.length &&
           slice_equal(slice_from(name, name.length - suffix.length), suffix);
}

bool aof_check(const char *path, Buffer *report) {
    if (!is_manifest(path)) return check_part(path, true, report);
    Manifest manifest = manifest_new(path);
    bool sound = manifest_read(&manifest, report);
    if (!sound) buffer_append_byte(report, '\n');
    for (size_t i = 0; sound && i < manifest.count; i++) {
        const Part *part = &manifest.parts[i];
        if (part->kind == PART_HISTORY) continue;
        sound = check_part(part->path, part == manifest_last(&manifest), report);
    }
    manifest_free(&manifest);
    return sound;
}
