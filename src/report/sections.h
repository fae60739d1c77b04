/* Valkey's sections and fields, in its order. A figure for something that Brisk does not have, such
 * as modules, is zero because there is none of it. They run inside the shared gate, so what
 * they read is a gauge, has a lock, or changes only behind the exclusive gate. */
#pragma once

#include "report/sections/tables.h"

typedef struct Section {
    const char *name, *title;
    bool by_default;
    void (*report)(Report *report); /* NULL if it is empty */
    bool is_own;                    /* Valkey lacks it, so INFO gives it only by name */
} Section;

/* It ends with one that has no name. */
extern const Section sections[];
