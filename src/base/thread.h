/* Threads that nobody joins. */
#pragma once

#include <pthread.h>

#include "base/check.h"

/* The name, of at most 15 bytes, shows in top and perf. Failing to start stops the server. */
static inline void thread_start(const char *name, void *(*run)(void *)) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, NULL) == 0);
    pthread_setname_np(thread, name);
}

/* For one job. Returns zero, or the error. */
static inline int thread_try(void *(*run)(void *), void *argument) {
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, argument);
    if (!error) pthread_detach(thread);
    return error;
}
