/* Threads that parse keys for the one that reads a snapshot. That one only finds where a run of
 * keys ends, and hands over a copy. It parses keys itself whenever the pool has enough to do, and
 * any key that is too large for a run, so nothing waits and nothing large is buffered. */
#pragma once

#include "persist/key_parser.h"

typedef struct ParserPool ParserPool;

/* The threads start as work comes for them. They parse as `leader` does. */
ParserPool *parser_pool_new(KeyParser *leader, size_t threads);

/* Takes the keys that come next from the leader's reader, if it has room and there are any. */
bool parser_pool_take(ParserPool *pool);

/* Once a thread has failed, there is no use in reading on. */
bool parser_pool_has_failed(const ParserPool *pool);

/* Waits for the threads, adds to the outcome, and frees the pool. */
void parser_pool_finish(ParserPool *pool, KeyOutcome *outcome);
