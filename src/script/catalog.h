/* The function libraries that are installed, and their functions by name. They change behind
 * the exclusive gate. */
#pragma once

#include "persist/libraries.h"
#include "script/library.h"

/* Connects persist/libraries.h to it. */
void catalog_init(void);

/* Installs one library, or appends an error reply's text and returns NULL. */
const Library *catalog_load(Slice source, LibraryPolicy policy, Buffer *error);

/* False if there is none of that name. */
bool catalog_delete(Slice name);

/* In any letter case. NULL if there is none. */
Function *catalog_find_function(Slice name);

/* The libraries, oldest first: NULL gives the first, and follows the last. */
const Library *catalog_next(const Library *library);
