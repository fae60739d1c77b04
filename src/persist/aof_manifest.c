#include "persist/aof_manifest.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/glob.h"
#include "base/integer.h"
#include "base/memory.h"
#include "base/words.h"
#include "config/aof.h"
#include "config/textfile.h"
#include "persist/file.h"

Manifest manifest_new(const char *path) {
    if (path) return (Manifest){mem_copy_text(slice_of(path))};
    /* Absolute, because `dir` may change during a rewrite. */
    char storage[PATH_MAX];
    const char *here = getcwd(storage, sizeof storage);
    Buffer full = {0};
    buffer_printf(&full, "%s/%s/%s.manifest", here ? here : ".", aof_settings.directory,
                  aof_settings.name);
    return (Manifest){(char *)buffer_text(&full)};
}

void manifest_free(Manifest *manifest) {
    for (size_t i = 0; i < manifest->count; i++) mem_free(manifest->parts[i].path);
    mem_free(manifest->parts);
    mem_free(manifest->path);
    *manifest = (Manifest){0};
}

static const char *name_in(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *manifest_path_of(const Manifest *manifest, Slice name) {
    Buffer path = {0};
    buffer_append(&path,
                  (Slice){manifest->path, (size_t)(name_in(manifest->path) - manifest->path)});
    buffer_append(&path, name);
    return (char *)buffer_text(&path);
}

DIR *manifest_open_folder(const Manifest *manifest) {
    char *path = manifest_path_of(manifest, S("."));
    DIR *directory = opendir(path);
    mem_free(path);
    return directory;
}

void manifest_add(Manifest *manifest, const Part *part) {
    Part *parts = mem_resize(manifest->parts, (manifest->count + 1) * sizeof(Part));
    size_t place = part->kind == PART_INCREMENT ? manifest->count : 0;
    memmove(parts + place + 1, parts + place, (manifest->count - place) * sizeof(Part));
    parts[place] = (Part){mem_copy_text(slice_of(part->path)), part->sequence, part->kind};
    manifest->parts = parts;
    manifest->count++;
}

const Part *manifest_last(const Manifest *manifest) {
    for (size_t i = manifest->count; i--;) {
        if (manifest->parts[i].kind != PART_HISTORY) return &manifest->parts[i];
    }
    return NULL;
}

static int64_t last_sequence(const Manifest *manifest, PartKind kind) {
    int64_t last = 0;
    for (size_t i = 0; i < manifest->count; i++) {
        if (manifest->parts[i].kind == kind) last = manifest->parts[i].sequence;
    }
    return last;
}

static bool lists(const Manifest *manifest, const char *path) {
    for (size_t i = 0; i < manifest->count; i++) {
        if (strcmp(manifest->parts[i].path, path) == 0) return true;
    }
    return false;
}

Part manifest_next_part(const Manifest *manifest, PartKind kind) {
    Part part = {NULL, last_sequence(manifest, kind), kind};
    do {
        Buffer name = {0};
        buffer_printf(&name, "%s.%" PRId64 ".%s", aof_settings.name, ++part.sequence,
                      kind == PART_BASE ? "base.rdb" : "incr.aof");
        mem_free(part.path);
        part.path = manifest_path_of(manifest, buffer_slice(&name));
        buffer_free(&name);
    } while (lists(manifest, part.path));
    return part;
}

uint64_t manifest_size(const Manifest *manifest) {
    uint64_t size = 0;
    for (size_t i = 0; i < manifest->count; i++) {
        const Part *part = &manifest->parts[i];
        struct stat status;
        if (part->kind != PART_HISTORY && stat(part->path, &status) == 0) {
            size += (uint64_t)status.st_size;
        }
    }
    return size;
}

/* Reading. */

static const char *check_place(const Manifest *manifest, const Part *part) {
    if (lists(manifest, part->path)) return "the file is listed twice";
    int64_t last = last_sequence(manifest, part->kind);
    switch (part->kind) {
    case PART_BASE: return last ? "there is a second base" : NULL;
    case PART_INCREMENT: return part->sequence <= last ? "the parts are out of order" : NULL;
    case PART_HISTORY: return NULL;
    default: return "the type is unknown";
    }
}

/* Names other than these three, such as Redis's offsets, say nothing about the data. */
static const char *add_line(Manifest *manifest, const SliceList *words) {
    Slice name = S(""), sequence = S(""), kind = S("");
    for (size_t i = 0; i + 1 < words->count; i += 2) {
        if (slice_is(words->items[i], "file")) name = words->items[i + 1];
        if (slice_is(words->items[i], "seq")) sequence = words->items[i + 1];
        if (slice_is(words->items[i], "type")) kind = words->items[i + 1];
    }
    Part part = {0};
    if (words->count % 2 || !name.length || kind.length != 1 ||
        !parse_int64(sequence, &part.sequence) || part.sequence < 1 ||
        part.sequence > INT64_MAX / 2) {
        return "expected: file NAME seq NUMBER type LETTER";
    }
    if (slice_contains(name, '/') || slice_contains(name, '\0')) return "the name is a path";
    part.kind = (PartKind)kind.data[0];
    part.path = manifest_path_of(manifest, name);
    const char *reason = check_place(manifest, &part);
    if (!reason) manifest_add(manifest, &part);
    mem_free(part.path);
    return reason;
}

static bool parse(Manifest *manifest, Slice text, Buffer *error) {
    char *storage = mem_alloc(text.length + 1);
    SliceList words = {0};
    const char *reason = NULL;
    Slice line = text;
    for (Slice rest = text; !reason && textfile_next_line(&rest, &line);) {
        if (textfile_is_remark(line)) continue;
        words.count = 0;
        reason = words_split(line, storage, &words) ? add_line(manifest, &words)
                                                    : "the quotes are unbalanced";
    }
    if (!reason && !manifest_last(manifest)) reason = "it lists no part";
    if (reason) {
        buffer_printf(error, "%s, at offset %td: %s", manifest->path, line.data - text.data,
                      reason);
    }
    slice_list_free(&words);
    mem_free(storage);
    return !reason;
}

bool manifest_exists(const Manifest *manifest) {
    return access(manifest->path, F_OK) == 0 || errno != ENOENT;
}

bool manifest_folder_has_base(const Manifest *manifest) {
    DIR *directory = manifest_open_folder(manifest);
    if (!directory) return false;
    Slice stem = slice_of(aof_settings.name);
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(directory));) {
        Slice name = slice_of(entry->d_name);
        found = slice_has_prefix(name, stem) &&
                glob_match(S(".[1-9]*.base.???"), slice_from(name, stem.length));
    }
    closedir(directory);
    return found;
}

bool manifest_read(Manifest *manifest, Buffer *error) {
    Buffer text = {0};
    const char *reason = textfile_read(manifest->path, &text);
    if (reason) buffer_printf(error, "%s: %s", manifest->path, reason);
    bool read = !reason && parse(manifest, buffer_slice(&text), error);
    buffer_free(&text);
    return read;
}

bool manifest_file_lists(const Manifest *manifest, const Part *part) {
    Manifest saved = manifest_new(manifest->path);
    Buffer error = {0};
    bool listed =
        manifest_exists(&saved) && (!manifest_read(&saved, &error) || lists(&saved, part->path));
    buffer_free(&error);
    manifest_free(&saved);
    return listed;
}

/* Writing. */

bool manifest_make_directory(const Manifest *manifest) {
    char *directory = manifest_path_of(manifest, S(""));
    directory[strlen(directory) - 1] = '\0';
    bool made = mkdir(directory, 0755) == 0 ? file_sync_directory_of(directory) : errno == EEXIST;
    int error = errno;
    mem_free(directory);
    errno = error;
    return made;
}

static void write_name(Buffer *out, Slice name) {
    size_t start = out->length;
    words_quote(out, name);
    bool escaped = out->length - start != name.length + S("\"\"").length;
    if (escaped || slice_contains(name, ' ') || slice_contains(name, '\'')) return;
    out->length = start;
    buffer_append(out, name);
}

bool manifest_save(const Manifest *manifest) {
    Buffer text = {0};
    for (size_t i = 0; i < manifest->count; i++) {
        const Part *part = &manifest->parts[i];
        buffer_append(&text, S("file "));
        write_name(&text, slice_of(name_in(part->path)));
        buffer_printf(&text, " seq %" PRId64 " type %c\n", part->sequence, part->kind);
    }
    bool saved = file_replace(manifest->path, buffer_slice(&text));
    int error = errno;
    buffer_free(&text);
    errno = error;
    return saved;
}
