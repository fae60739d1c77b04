#include "config/renames.h"

#include "base/memory.h"

Rename *renames;

void renames_add(Slice place, Slice from, Slice to) {
    Rename **link = &renames;
    while (*link) link = &(*link)->next;
    *link = NEW(Rename);
    **link =
        (Rename){NULL, mem_copy_text(place), mem_copy_text(from), {mem_copy_text(to), to.length}};
}

void renames_free(void) {
    for (Rename *rename; (rename = renames);) {
        renames = rename->next;
        mem_free(rename->place);
        mem_free(rename->from);
        mem_free((char *)rename->to.data);
        mem_free(rename);
    }
}
