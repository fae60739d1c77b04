/* The exclusive gate. A worker is inside it whenever it touches shared state, and outside while it
 * sleeps or does socket I/O. Many may be inside together; one that closes the gate runs alone.
 * Entering costs one store and one load of lines that are rarely contended.
 *
 * A holder that runs for long, as a runaway script does, lends the gate now and then: each waiting
 * worker visits once, alone, to answer BUSY or to carry a SCRIPT KILL.
 *
 * A script that finds in its course that it must be alone seizes the gate from inside.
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

/* From inside, for one that can't start again: it goes before any closer that is waiting for it to
 * leave. False if another has done so. Otherwise it must get those moving who wait for it inside,
 * and call the second, after which its state is GATE_CLOSED. */
bool gate_seize(void);
void gate_finish_seizing(size_t worker);

/* One that lost that race stands aside, half done: it says so, leaves, enters again and takes that
 * back. Meanwhile the gate can be seized, but not closed. */
void gate_note_aside(bool aside);
bool gate_has_any_aside(void);

/* For the holder. Returns when everyone who was waiting has had a visit. */
void gate_lend(void);
