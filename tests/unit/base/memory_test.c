#include "base/memory.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/slab.h"
#include "unit/unit.h"

static void exempt_blocks_are_allocated_but_not_used(void **state) {
    size_t used = mem_used(), allocated = mem_allocator_use().allocated;
    void *block = mem_alloc_exempt(5000);
    assert_int_equal(mem_used(), used);
    assert_int_equal(mem_allocator_use().allocated, allocated + mem_size(block));
    mem_free_exempt(block);
    assert_int_equal(mem_used(), used);
    assert_int_equal(mem_allocator_use().allocated, allocated);
}

#ifdef __SANITIZE_ADDRESS__

typedef void (*Use)(volatile char *block, size_t size);

static void fill(volatile char *block, size_t size) {
    for (size_t i = 0; i < size; i++) block[i] = 1;
    mem_free((void *)block);
}

static void overrun(volatile char *block, size_t size) {
    mem_alloc_packed(size); /* a neighbour, which must not make it lawful */
    block[size] = 1;
}

static void use_after_free(volatile char *block, size_t size) {
    mem_free((void *)block);
    mem_alloc_packed(size); /* nor must the next block of its size */
    (void)block[size - 1];
}

static void free_twice(volatile char *block, size_t size) {
    mem_free((void *)block);
    mem_free((void *)block);
}

/* Ends the child before the report is written, which is slow. */
static int reported_status = -1;
void __asan_on_error(void) {
    if (reported_status >= 0) _exit(reported_status);
}

static bool is_reported(Use use, size_t size) {
    enum { REPORTED = 77 };
    void *block = mem_alloc_packed(size);
    assert_true(pages_contain(block));
    pid_t child = fork();
    if (child == 0) {
        reported_status = REPORTED;
        use(block, size);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    mem_free(block);
    return WEXITSTATUS(status) == REPORTED;
}

static void the_sanitizer_sees_misuse_of_slab_blocks(void **state) {
    static const size_t sizes[] = {1, 36, 64, 3001};
    if (strcmp(mem_allocator_name(), "libc") == 0) skip();
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_false(is_reported(fill, sizes[i]));
        assert_true(is_reported(overrun, sizes[i]));
        assert_true(is_reported(use_after_free, sizes[i]));
        assert_true(is_reported(free_twice, sizes[i]));
    }
}

UNIT_TESTS(cmocka_unit_test(exempt_blocks_are_allocated_but_not_used),
           cmocka_unit_test(the_sanitizer_sees_misuse_of_slab_blocks));
#else
UNIT_TESTS(cmocka_unit_test(exempt_blocks_are_allocated_but_not_used));
#endif
