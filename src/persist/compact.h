/* The compact arrays that Redis and Valkey store inside an RDB string. All four can be read, and
 * listpacks written. */
#pragma once

#include "base/integer.h"
#include "persist/reader.h"

typedef enum CompactFormat {
    COMPACT_LISTPACK,
    COMPACT_ZIPLIST,
    COMPACT_INTSET,
    COMPACT_ZIPMAP, /* fields and values, by turns */
} CompactFormat;

/* A walk over one. Damage ends it, and fails the reader. */
typedef struct Compact {
    RdbReader *reader;
    CompactFormat format;
    const uint8_t *at, *end;
    size_t seen;
    size_t declared; /* how many items there are; SIZE_MAX if it doesn't say */
    size_t width;    /* of an intset's items, or of a ziplist's previous one */
} Compact;

/* Items that look like integers are stored as such. */
typedef struct CompactItem {
    Slice text; /* its data is NULL for an integer */
    int64_t integer;
    char digits[INTEGER_TEXT_SIZE];
} CompactItem;

/* Reads the string that holds it. The walk and its items last until the reader's next read. */
Compact compact_read(RdbReader *reader, CompactFormat format);

/* False at the end. */
bool compact_next(Compact *compact, CompactItem *item);

static inline Slice compact_text(CompactItem *item) {
    return item->text.data ? item->text : integer_text(item->digits, item->integer);
}

/* For an item that must be there; they fail the reader if it is not. */
Slice compact_expect_text(Compact *compact, CompactItem *item);
int64_t compact_expect_integer(Compact *compact);

/* A listpack that is being written. Zeroed, it is empty. */
typedef struct Listpack {
    Buffer bytes;
    size_t count;
} Listpack;

void listpack_add_text(Listpack *listpack, Slice text);
void listpack_add_integer(Listpack *listpack, int64_t integer);

/* Returns its bytes, which last until the next item starts a new listpack. It must have an item. */
Slice listpack_finish(Listpack *listpack);
