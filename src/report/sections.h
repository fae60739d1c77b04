/* Valkey's sections and fields, in its order. A figure for something that Brisk does not have, such
 * as cluster links, is zero because there is none of it. All need the exclusive gate. */
#pragma once

#include "report/sections/tables.h"

typedef struct Section {
    const char *name, *title;
    bool by_default;
    void (*report)(Report *report); /* NULL if it is empty */
} Section;

/* It ends with one that has no name. */
extern const Section sections[];
