/* Values of every type, and function libraries, to and from their RDB encodings.
 *
 * Brisk writes collections in the plain encodings, an element at a time. Every version of Redis and
 * Valkey reads those, and unlike listpacks they need no second copy to build. */
#pragma once

#include "persist/reader.h"
#include "persist/writer.h"
#include "types/object.h"

RdbType rdb_type_of(const Object *object);
void rdb_write_value(RdbWriter *writer, const Object *object);

/* Returns NULL if the reader failed, or for a collection that has nothing left in it. */
Object *rdb_read_value(RdbReader *reader, unsigned type, Slice key, int64_t deadline);

/* Passes over a key's name and value, checking nothing but their lengths. False if the reader
 * failed, or for one of the rare types that have to be read to find their end. */
bool rdb_skip_key(RdbReader *reader, unsigned type);

/* Every function library, each after its opcode. */
void rdb_write_libraries(RdbWriter *writer);

/* After the opcode: adds a copy of the source to a list, which the second function frees. */
void rdb_read_library(RdbReader *reader, SliceList *sources);
void rdb_free_libraries(SliceList *sources);

/* Reads the identifier that starts a module's data, and refuses the module by name. */
void rdb_refuse_module(RdbReader *reader);

/* The streams' part in writing and reading a value. */
void rdb_write_stream(RdbWriter *writer, const Object *object);
Object *rdb_read_stream(RdbReader *reader, RdbType type, Slice key, int64_t deadline);
