#include "base/background.h"

#include <pthread.h>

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
