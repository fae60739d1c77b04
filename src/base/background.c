#include "base/background.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/list.h"
#include "base/memory.h"
#include "base/thread.h"

typedef struct Chore {
    ListNode node;
    void (*run)(void *);
    void *argument;
} Chore;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static ListNode queue;
static bool running;

static Chore *next_chore(void) {
    pthread_mutex_lock(&mutex);
    while (list_is_empty(&queue)) pthread_cond_wait(&changed, &mutex);
    ListNode *node = list_pop(&queue);
    pthread_mutex_unlock(&mutex);
    return CONTAINER_OF(node, Chore, node);
}

static void *do_chores(void *unused) {
    for (;;) {
        Chore *chore = next_chore();
        chore->run(chore->argument);
        mem_free(chore);
        mem_publish();
    }
    return unused;
}

void background_start(void) {
    running = true;
    thread_start("brisk-chores", do_chores);
}

void background_run(void (*chore)(void *), void *argument) {
    pthread_mutex_lock(&mutex);
    bool queued = running;
    if (queued) {
        Chore *entry = mem_alloc(sizeof *entry);
        *entry = (Chore){.run = chore, .argument = argument};
        list_append(&queue, &entry->node);
        pthread_cond_signal(&changed);
    }
    pthread_mutex_unlock(&mutex);
    if (!queued) chore(argument);
}

/* In steps, as one call for 64 MiB keeps a worker that shares the core waiting for 5 ms. */
static void return_pages_and_free(void *block) {
    enum { STEP = 2 * 1024 * 1024 };
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t skipped = -(uintptr_t)block & (page - 1);
    size_t bytes = (mem_size(block) - skipped) & ~(page - 1);
    for (size_t done = 0; done < bytes; done += STEP) {
        madvise((char *)block + skipped + done, MIN(bytes - done, STEP), MADV_DONTNEED);
        sched_yield();
    }
    mem_free(block);
}

void background_discard(void *block) {
    enum { WORTH_RETURNING = 128 * 1024 };
    if (mem_size(block) < WORTH_RETURNING) {
        mem_free(block);
    } else {
        background_run(return_pages_and_free, block);
    }
}
