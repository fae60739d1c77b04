#include "script/flags.h"

#include "base/memory.h"
#include "base/words.h"

const char *const script_flag_names[] = {
    "no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys", NULL,
};

unsigned script_flag_named(Slice name) {
    for (unsigned bit = 0; script_flag_names[bit]; bit++) {
        if (slice_is(name, script_flag_names[bit])) return 1U << bit;
    }
    return 0;
}

ShebangStatus shebang_read(Slice source, Shebang *shebang) {
    const Slice marker = S("#!");
    if (!slice_has_prefix(source, marker)) return SHEBANG_ABSENT;
    const char *line_end = memchr(source.data, '\n', source.length);
    if (!line_end) return SHEBANG_ENDLESS;

    Slice line = slice_head(source, (size_t)(line_end - source.data));
    char *storage = mem_alloc(line.length);
    SliceList words = {0};
    bool balanced = words_split(line, storage, &words);
    if (balanced) {
        Slice *copies = mem_copy_slices(words.items, words.count);
        *shebang = (Shebang){slice_from(copies[0], marker.length), copies + 1, words.count - 1,
                             slice_from(source, line.length)};
    }
    slice_list_free(&words);
    mem_free(storage);
    return balanced ? SHEBANG_READ : SHEBANG_GARBLED;
}

void shebang_free(Shebang *shebang) {
    mem_free(shebang->options - 1);
}
