/* Stacks of a known size. Scripts and parsers bound their recursion for it, where `ulimit -s` would
 * otherwise decide: glibc gives a thread that much, or only 2 MiB if it is unlimited. */
#pragma once

enum { STACK_BYTES = 8 * 1024 * 1024 };

/* Runs the program with at least that much stack, as it does every thread that the program starts,
 * and returns its exit status. */
int stack_run_program(int (*program)(int argc, char **argv), int argc, char **argv);
