/* A function library: a source text, and the functions that it registered when it was loaded. */
#pragma once

#include "base/list.h"
#include "ds/map.h"
#include "script/run.h"

typedef struct Function {
    ListNode node;
    Routine routine;   /* it owns the name */
    char *description; /* or NULL */
    struct Library *library;
    Routine **by_worker; /* its twins in the library's copies, if that has room for any */
} Function;

typedef struct Library {
    ListNode node; /* for script/catalog.c */
    char *name;
    Slice source;
    ListNode functions; /* in the order of their registration */
    struct Interpreter *interpreter;
    struct Library **copies; /* under parallel-scripts, one for each worker that has needed it */
} Library;

/* Compiles the source and runs it. Otherwise appends an error reply's text and returns NULL.
 * A library whose name is in `taken` is refused before either. */
Library *library_load(Slice source, const Map *taken, Buffer *error);
void library_free(Library *library);

/* What this worker is to run. Under parallel-scripts that is in an interpreter of its own, where
 * the library is loaded on first use. If that fails it replies with the error and returns NULL. */
Routine *function_routine(Reply *reply, Function *function);

/* What it takes up outside the interpreter. */
size_t library_memory(const Library *library);
