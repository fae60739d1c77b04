/* Learns of hot keys and big keys from the calls that dispatch/invoke.h takes a closer look at, so
 * that the others pay nothing. These run after the handler, with its locks still held. */
#pragma once

#include "call/call.h"

/* For a timed call that stands for `calls` like it. One that is `unusual` for its size or duration
 * has its keys weighed even if it is not chosen as a sample. */
void key_sampling_timed(const Call *call, unsigned calls, bool unusual);

/* For an untimed call that turned out to be unusual. */
void key_sampling_unusual(const Call *call);
