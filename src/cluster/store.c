#include "cluster/store.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/nodes_file.h"
#include "config/textfile.h"
#include "persist/file.h"

static char full_path[PATH_MAX]; /* so that a change of `dir` does not move it */
static int holder;               /* of the lock */

static bool is_the_file(int fd) {
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && stat(full_path, &named) == 0 && opened.st_ino == named.st_ino;
}

const char *store_open(const char *path, Buffer *text) {
    const char *const taken = "another server is using it; each node needs a file of its own";
    holder = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    if (holder < 0 || !realpath(path, full_path)) return strerror(errno);
    if (flock(holder, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK ? taken : strerror(errno);
    /* Its owner may have replaced it just now, and let go of the old one. */
    return is_the_file(holder) ? textfile_read(full_path, text) : taken;
}

static bool replace(Slice text) {
    NewFile file;
    if (!new_file_open(&file, full_path, "nodes")) return false;
    int next = fcntl(file.fd, F_DUPFD_CLOEXEC, 0);
    bool good = next >= 0 && flock(next, LOCK_EX | LOCK_NB) == 0 && new_file_write(&file, text);
    if (good) {
        good = new_file_commit(&file);
    } else {
        new_file_abandon(&file);
    }
    int error = errno;
    if (next >= 0) {
        bool has_the_name = is_the_file(next);
        close(has_the_name ? holder : next);
        if (has_the_name) holder = next;
    }
    errno = error;
    return good;
}

bool store_save(const Membership *self) {
    Buffer text = {0};
    nodes_file_print(&text, &self->view, self->unix_lead);
    bool saved = replace(buffer_slice(&text));
    int error = errno;
    buffer_free(&text);
    errno = error;
    return saved;
}
