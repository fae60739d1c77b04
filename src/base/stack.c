#include "base/stack.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/check.h"

typedef struct Program {
    int (*run)(int argc, char **argv);
    int argc;
    char **argv;
} Program;

/* It ends the process itself: after a fork, no other thread is there to. */
static void *run_in_thread(void *argument) {
    const Program *program = argument;
    exit(program->run(program->argc, program->argv));
}

int stack_run_program(int (*program)(int argc, char **argv), int argc, char **argv) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    CHECK(pthread_setattr_default_np(&attributes) == 0);
    pthread_attr_destroy(&attributes);

    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_STACK, &limit) == 0);
    if (limit.rlim_cur >= STACK_BYTES) return program(argc, argv);

    /* The first thread's stack can't outgrow the limit, so it stands aside, and takes no signal. */
    Program arguments = {program, argc, argv};
    CHECK(pthread_create(&(pthread_t){0}, NULL, run_in_thread, &arguments) == 0);
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (;;) pause();
}
