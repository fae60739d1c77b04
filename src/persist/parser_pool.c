#include "persist/parser_pool.h"

#include <pthread.h>

#include "base/list.h"
#include "persist/loading.h"

enum { RUN_BYTES = 64 * KIB, RUNS_PER_THREAD = 4 };

/* Whole keys, and what the records before them have said. */
typedef struct Run {
    ListNode node;
    uint64_t offset;
    size_t db;
    Database *database;
    int64_t expired_before;
    size_t length;
    char bytes[];
} Run;

struct ParserPool {
    KeyParser *leader;
    KeyDestination destination;
    unsigned version;
    int64_t now;
    _Atomic size_t room; /* for so many more runs */
    _Atomic bool failed;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    ListNode runs;
    KeyOutcome *outcome; /* set once no more runs will come */

    size_t started, most_threads;
    pthread_t threads[];
};

ParserPool *parser_pool_new(KeyParser *leader, size_t threads) {
    ParserPool *pool = mem_alloc(sizeof *pool + threads * sizeof(pthread_t));
    *pool = (ParserPool){leader,
                         leader->destination,
                         leader->reader.version,
                         leader->now,
                         .room = threads * RUNS_PER_THREAD,
                         .most_threads = threads};
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->changed, NULL);
    return pool;
}

/* NULL after the last. */
static Run *next_run(ParserPool *pool) {
    pthread_mutex_lock(&pool->mutex);
    while (list_is_empty(&pool->runs) && !pool->outcome) {
        pthread_cond_wait(&pool->changed, &pool->mutex);
    }
    ListNode *node = list_pop(&pool->runs);
    pthread_mutex_unlock(&pool->mutex);
    return node ? CONTAINER_OF(node, Run, node) : NULL;
}

static void parse_run(KeyParser *parser, const Run *run) {
    RdbReader *reader = &parser->reader;
    rdb_reader_move(reader, (Slice){run->bytes, run->length}, run->offset);
    reader->expired_before = run->expired_before;
    key_parser_select(parser, run->db, run->database);
    loading_hold_settings();
    while (rdb_unread(reader).length) key_parser_read(parser, rdb_read_byte(reader));
    loading_release_settings();
}

/* Runs are taken in order, so those that a failed parser drops can't hold an earlier failure. */
static void *parse_runs(void *context) {
    ParserPool *pool = context;
    pthread_setname_np(pthread_self(), "brisk-load");
    KeyParser *parser =
        key_parser_new(rdb_reader_of_bytes(S(""), pool->version), pool->destination, pool->now);
    for (Run *run; (run = next_run(pool)); pool->room++) {
        if (!key_parser_has_failed(parser)) parse_run(parser, run);
        if (key_parser_has_failed(parser)) pool->failed = true;
        mem_free(run);
    }
    pthread_mutex_lock(&pool->mutex);
    key_parser_finish(parser, pool->outcome);
    pthread_mutex_unlock(&pool->mutex);
    mem_publish();
    return NULL;
}

/* If the system has no more threads to give, the load makes do with those that it has. */
static bool has_a_thread(ParserPool *pool) {
    if (pool->started == pool->most_threads) return pool->started > 0;
    if (pthread_create(&pool->threads[pool->started], NULL, parse_runs, pool) == 0) {
        pool->started++;
    } else {
        pool->most_threads = pool->started;
        if (!pool->started) pool->room = 0;
    }
    return pool->started > 0;
}

bool parser_pool_take(ParserPool *pool) {
    if (!pool->room) return false;
    KeyParser *leader = pool->leader;
    Slice keys = key_parser_look_ahead(leader, RUN_BYTES);
    if (!keys.length || !has_a_thread(pool)) return false;
    Run *run = mem_alloc(sizeof *run + keys.length);
    *run = (Run){.offset = rdb_offset(&leader->reader),
                 .db = leader->db,
                 .database = leader->stager.selected,
                 .expired_before = leader->reader.expired_before,
                 .length = keys.length};
    slice_copy(run->bytes, rdb_read_bytes(&leader->reader, keys.length));
    pool->room--;
    pthread_mutex_lock(&pool->mutex);
    list_append(&pool->runs, &run->node);
    pthread_mutex_unlock(&pool->mutex);
    pthread_cond_signal(&pool->changed);
    return true;
}

bool parser_pool_has_failed(const ParserPool *pool) {
    return pool->failed;
}

void parser_pool_finish(ParserPool *pool, KeyOutcome *outcome) {
    pthread_mutex_lock(&pool->mutex);
    pool->outcome = outcome;
    pthread_mutex_unlock(&pool->mutex);
    pthread_cond_broadcast(&pool->changed);
    for (size_t i = 0; i < pool->started; i++) pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->mutex);
    mem_free(pool);
}
