/* The `rename-command` lines. They can be understood only once the command table is built. */
#pragma once

#include "base/slice.h"

typedef struct Rename {
    struct Rename *next;
    char *place; /* where it stands, as a complaint begins */
    char *from;
    Slice to; /* empty to take the command away */
} Rename;

/* In the order given. */
extern Rename *renames;

void renames_add(Slice place, Slice from, Slice to);
void renames_free(void);
