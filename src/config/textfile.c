#include "config/textfile.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/glob.h"

enum { CHUNK_BYTES = 16 * KIB, TELLING_BYTES = 512 };

/* Whoever gives the wrong file must not be led to edit it. NULL if it may be the right one. */
static const char *recognise(Slice start) {
#define HOLDS_DATA ", which holds data. Don't edit it: the server finds it by the settings dir and "
    static const struct {
        const char *pattern, *reason;
    } kinds[] = {
        {"REDIS[0-9][0-9][0-9]*", "it is a dump" HOLDS_DATA "dbfilename"},
        {"VALKEY[0-9][0-9][0-9]*", "it is a dump" HOLDS_DATA "dbfilename"},
        {"\\*[0-9]*\r\n$*", "it is an append-only file" HOLDS_DATA "appendonly"},
        {"#TS:[0-9]*\r\n\\**", "it is an append-only file" HOLDS_DATA "appendonly"},
        {"\xff\xfe*", "it is UTF-16 text; save it as UTF-8"},
        {"\xfe\xff*", "it is UTF-16 text; save it as UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (glob_match(slice_of(kinds[i].pattern), start)) return kinds[i].reason;
    }
    return NULL;
}

static const char *read_all(FILE *file, Buffer *text) {
    const Slice order_mark = S("\xef\xbb\xbf");
    char chunk[CHUNK_BYTES];
    for (bool first = true; !feof(file); first = false) {
        Slice bytes = {chunk, fread(chunk, 1, sizeof chunk, file)};
        if (ferror(file)) return strerror(errno);
        const char *reason = first ? recognise(slice_head(bytes, TELLING_BYTES)) : NULL;
        if (reason) return reason;
        if (slice_contains(bytes, '\0')) return "it has a NUL byte, so it is not UTF-8 text";
        bool marked = first && slice_has_prefix(bytes, order_mark);
        buffer_append(text, slice_from(bytes, marked ? order_mark.length : 0));
    }
    return NULL;
}

const char *textfile_read(const char *path, Buffer *text) {
    if (strcmp(path, "-") == 0) return read_all(stdin, text);
    FILE *file = fopen(path, "re");
    if (!file) return strerror(errno);
    const char *reason = read_all(file, text);
    fclose(file);
    return reason;
}

bool textfile_next_line(Slice *rest, Slice *line) {
    if (!rest->length) return false;
    size_t length = 0;
    while (length < rest->length && rest->data[length] != '\n' && rest->data[length] != '\r') {
        length++;
    }
    *line = slice_head(*rest, length);
    *rest = slice_from(*rest, length);
    if (slice_has_prefix(*rest, S("\r"))) *rest = slice_from(*rest, 1);
    if (slice_has_prefix(*rest, S("\n"))) *rest = slice_from(*rest, 1);
    return true;
}

bool textfile_is_remark(Slice line) {
    while (line.length && isspace((unsigned char)line.data[0])) line = slice_from(line, 1);
    return !line.length || line.data[0] == '#';
}

void textfile_explain(Slice line, Buffer *complaint) {
    static const char *const invisible[][2] = {{"\xc2\xa0", "a no-break space"},
                                               {"\xe2\x80\x8b", "a zero-width space"},
                                               {"\xef\xbb\xbf", "a byte order mark"},
                                               {"\x1b", "a terminal's colour code"}};
    for (size_t i = 0; i < COUNT_OF(invisible); i++) {
        if (!memmem(line.data, line.length, invisible[i][0], strlen(invisible[i][0]))) continue;
        buffer_printf(complaint, " (the line has %s; retype it)", invisible[i][1]);
    }
}

static bool fill(int fd, const char *model, Slice text) {
    struct stat old;
    if (stat(model, &old) == 0) {
        (void)!fchown(fd, old.st_uid, old.st_gid); /* only root may give a file away */
        if (fchmod(fd, old.st_mode & ACCESSPERMS) != 0) return false;
    }
    while (text.length) {
        ssize_t written = write(fd, text.data, text.length);
        if (written < 0) return false;
        text = slice_from(text, (size_t)written);
    }
    return fsync(fd) == 0;
}

static const char *sync_directory(const char *path) {
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const char *reason = fd < 0 || fsync(fd) != 0 ? strerror(errno) : NULL;
    if (fd >= 0) close(fd);
    return reason;
}

const char *textfile_replace(const char *path, Slice text) {
    char resolved[PATH_MAX];
    if (realpath(path, resolved)) path = resolved; /* a link stays a link */
    Buffer draft = {0};
    buffer_printf(&draft, "%s.XXXXXX", path);
    int fd = mkostemp(draft.data, O_CLOEXEC);
    bool replaced = fd >= 0 && fill(fd, path, text) && rename(draft.data, path) == 0;
    const char *reason = replaced ? sync_directory(dirname(draft.data)) : strerror(errno);
    if (fd >= 0 && !replaced) unlink(draft.data);
    if (fd >= 0) close(fd);
    buffer_free(&draft);
    return reason;
}
