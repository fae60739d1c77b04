/* The exclusive gate. A worker is inside it whenever it touches shared state, and outside while it
 * sleeps or does socket I/O. Many may be inside together; one that closes the gate runs alone.
 * Entering costs one store and one load of lines that are rarely contended.
 *
 * A holder that runs for long, as a runaway script does, lends the gate now and then: each waiting
 * worker visits once, alone, to answer BUSY or to carry a SCRIPT KILL.
 *
 * With one worker, none of this is called. */
#pragma once

#include "base/compiler.h"

typedef enum GateState { GATE_OUTSIDE, GATE_SHARED, GATE_CLOSED, GATE_VISITING } GateState;

void gate_init(size_t workers);

/* From outside. Each returns the state that it asks for, or GATE_VISITING. */
GateState gate_enter(size_t worker);
GateState gate_close(void);

void gate_leave(size_t worker, GateState state);

/* For the holder. Returns when everyone who was waiting has had a visit. */
void gate_lend(void);
