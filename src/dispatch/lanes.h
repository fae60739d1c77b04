/* Applying a primary's stream on several workers, when one would fall behind.
 *
 * The link's worker measures out a stretch (dispatch/stretch.h) and locks all its partitions, so
 * readers see the whole stretch or none of it: only states that the primary went through. It then
 * runs one lane after another, and so does any worker that has the time. Those take no lock and do
 * not enter the gate, since the link's worker holds both until the last lane is done; and it never
 * waits for one that has yet to start. */
#pragma once

#include "dispatch/window.h"

/* Outside the gate, for a primary that is in no transaction and no request. Applies as much of its
 * input as is worth sharing out, and leaves the rest. */
void lanes_apply(Client *primary);

/* Cheaply, once a turn: is that worth a try? After each try in vain more turns are let pass,
 * unless they bring far more input. */
bool lanes_are_due(const Client *primary);

/* For a replicated command that gave an error. True if it ran in a lane; the link then hears of it
 * when the stretch is over. */
bool lanes_note_error(const Call *call, Slice message);
