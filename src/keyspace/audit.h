/* Checks, in builds with assertions, that commands keep to the change gate. It takes a fingerprint
 * of each value that a command opens, and stops the server if the value changes before key_edit(),
 * or if a change has not been reported by the command's end. In a release it is no code at all.
 *
 * Its cost is bounded, so it sees only a command's first few keys, none with a very long name, and
 * of a large value what value_fingerprint() does. */
#pragma once

#include "keyspace/scope.h"
#include "types/object.h"

#ifdef NDEBUG
#define audit_begin(scope) ((void)0)
#define audit_end(scope) ((void)0)
#define audit_opened(db, name, found) ((void)0)
#define audit_announced(db, name, hash) ((void)0)
#define audit_reported(db, name, hash) ((void)0)
#else
/* Around a handler, with its locks held. They nest. Outside them nothing is audited. */
void audit_begin(const Scope *scope);
void audit_end(const Scope *scope);

void audit_opened(int db, Slice name, ObjectRef found);
void audit_announced(int db, Slice name, uint64_t hash);
void audit_reported(int db, Slice name, uint64_t hash);
#endif
