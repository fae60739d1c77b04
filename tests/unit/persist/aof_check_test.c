#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "persist/aof_check.h"
#include "persist/file.h"
#include "unit/unit.h"

#define SET "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$12\r\nvalue\r\nvalue\r\n"
#define TRANSACTION "*1\r\n$5\r\nmulti\r\n" SET "#TS:2\r\n" SET "*1\r\n$4\r\nEXEC\r\n"

/* A file may end after any of these. */
static const char *const blocks[] = {"#TS:1\r\n", SET, TRANSACTION, SET};

/* Checks a file of this content, and expects the words in the report. */
static bool check(Slice content, const char *words) {
    char path[] = "/tmp/brisk-aof-XXXXXX";
    int fd = mkstemp(path);
    assert_true(file_write_all(fd, content));
    close(fd);
    Buffer report = {0};
    bool sound = aof_check(path, &report);
    unlink(path);
    if (!strstr(buffer_text(&report), words)) fail_msg("no \"%s\" in %s", words, report.data);
    buffer_free(&report);
    return sound;
}

static void a_cut_at_any_byte_is_a_tear_after_the_last_whole_block(void **state) {
    Buffer file = {0};
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        char words[64];
        snprintf(words, sizeof words, "at offset %zu: the last record", file.length);
        for (const char *byte = blocks[i]; *byte; byte++) {
            buffer_append_byte(&file, *byte);
            bool whole = !byte[1];
            assert_int_equal(check(buffer_slice(&file), whole ? "commands" : words), whole);
        }
    }
    assert_true(check(buffer_slice(&file), ": 4 commands, 1 transactions\n"));
    buffer_free(&file);
}

static void damage_is_reported_with_its_offset(void **state) {
    assert_false(check(S("#\r\n?" SET), "at offset 3: no command starts here\n"));
    assert_false(check(S("*1\r\n$5\r\nMULTI\r\n" TRANSACTION), "at offset 15: MULTI inside"));
    assert_false(check(S("REDIS0011\xfe"), "at offset"));
}

UNIT_TESTS(cmocka_unit_test(a_cut_at_any_byte_is_a_tear_after_the_last_whole_block),
           cmocka_unit_test(damage_is_reported_with_its_offset));
