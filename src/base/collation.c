#include "base/collation.h"

#include <locale.h>

#include "base/memory.h"

static locale_t chosen;

bool collation_choose(const char *name) {
    locale_t next = *name ? newlocale(LC_COLLATE_MASK, name, NULL) : NULL;
    if (*name && !next) return false;
    if (chosen) freelocale(chosen);
    chosen = next;
    return true;
}

int collation_compare(Slice a, Slice b) {
    if (!chosen) return slice_compare(a, b);
    char *left = mem_copy_text(a), *right = mem_copy_text(b);
    int order = strcoll_l(left, right, chosen);
    mem_free(left);
    mem_free(right);
    return order ? order : slice_compare(a, b);
}
