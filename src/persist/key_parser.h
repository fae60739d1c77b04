/* Turns the records of a snapshot that stand for keys into objects. Each thread that reads has a
 * parser of its own. */
#pragma once

#include "persist/reader.h"
#include "persist/staging.h"

/* What becomes of the keys. */
typedef struct KeyDestination {
    Staging *staging;
    bool only_names; /* are staged, which is enough to find one that comes twice */
    Census *census;  /* if set, nothing is staged, and not even a large value takes memory */
} KeyDestination;

/* What the opcodes before a key have said of it. */
typedef struct Preface {
    int64_t deadline, idle_seconds, frequency; /* negative if not said */
    bool has_module_data, begun;
} Preface;

typedef struct KeyParser {
    RdbReader reader;
    KeyDestination destination;
    int64_t now;
    size_t db;
    Preface preface;
    Buffer key;
    bool in_value; /* of that key */
    size_t by_type[OBJECT_TYPES], with_deadline, expired;
    CensusTaker taker;
    Stager stager;
} KeyParser;

/* What one or more parsers came to. Zeroed, it is that of none. */
typedef struct KeyOutcome {
    size_t by_type[OBJECT_TYPES], kept, with_deadline, expired;
    Buffer failure; /* the earliest, from its offset on; empty if there is none */
    uint64_t failed_at;
} KeyOutcome;

/* Takes the reader. */
KeyParser *key_parser_new(RdbReader reader, KeyDestination destination, int64_t now);

/* Stores the keys that are waiting, adds to the outcome, and frees the parser. */
void key_parser_finish(KeyParser *parser, KeyOutcome *outcome);

void key_parser_select(KeyParser *parser, size_t db, Database *database);

/* After the opcode, which is a value's type or belongs to a key's preface. */
void key_parser_read(KeyParser *parser, unsigned opcode);

static inline bool key_parser_has_failed(const KeyParser *parser) {
    return parser->reader.failed || parser->stager.duplicate.object;
}

/* The whole keys, prefaces included, that the parser's unread bytes start with: perhaps none, and
 * no more than `most` bytes. It is several times quicker than reading them. */
Slice key_parser_look_ahead(const KeyParser *parser, size_t most);
