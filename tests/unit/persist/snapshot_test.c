#include "persist/snapshot.h"

#include <sys/mman.h>
#include <unistd.h>

#include "persist/file.h"
#include "unit/unit.h"

/* A string in database 99, a list with a deadline, and no checksum. */
#define SAMPLE "REDIS0011\xfe\x40\x63\0\1s\1v\xfc\1\0\0\0\0\0\0\0\1\1l\1\1x\xff\0\0\0\0\0\0\0\0"

/* Returns where the check left the file's position, or -1 if it failed. */
static off_t check(Slice content, Buffer *report) {
    int fd = memfd_create("snapshot", 0);
    assert_true(file_write_all(fd, content));
    report->length = 0;
    off_t position = snapshot_check_file(fd, "sample", report) ? lseek(fd, 0, SEEK_CUR) : -1;
    close(fd);
    return position;
}

static void a_check_says_what_is_held_and_stops_at_the_end(void **unused) {
    Buffer report = {0};
    assert_int_equal(check(S(SAMPLE "*1\r\n"), &report), sizeof SAMPLE - 1);
    assert_string_equal(buffer_text(&report),
                        "sample: a sound snapshot of 41 bytes, RDB version 11, no checksum\n"
                        "keys: 2\n  string: 1\n  list: 1\n"
                        "keys with an expiry: 1\nfunction libraries: 0\n");
    buffer_free(&report);
}

static void a_check_notices_every_truncation(void **unused) {
    Buffer report = {0};
    for (size_t length = 0; length < sizeof SAMPLE - 1; length++) {
        assert_int_equal(check(slice_head(S(SAMPLE), length), &report), -1);
        assert_non_null(strstr(buffer_text(&report), "ends too early"));
    }
    buffer_free(&report);
}

UNIT_TESTS(cmocka_unit_test(a_check_says_what_is_held_and_stops_at_the_end),
           cmocka_unit_test(a_check_notices_every_truncation));
