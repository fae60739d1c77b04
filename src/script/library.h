/* A function library: a source text, and the functions that it registered when it was loaded. */
#pragma once

#include "base/list.h"
#include "ds/map.h"
#include "script/run.h"

typedef struct Function {
    ListNode node;
    Routine routine;   /* it owns the name */
    char *description; /* or NULL */
    const struct Library *library;
} Function;

typedef struct Library {
    ListNode node; /* for script/catalog.c */
    char *name;
    Slice source;
    ListNode functions; /* in the order of their registration */
} Library;

/* Compiles the source and runs it. Otherwise appends an error reply's text and returns NULL.
 * A library whose name is in `taken` is refused before either. */
Library *library_load(Slice source, const Map *taken, Buffer *error);
void library_free(Library *library);

/* What it takes up outside the interpreter. */
size_t library_memory(const Library *library);
