/* The thread that sends slots to their target: first the snapshot of their keys, then their later
 * writes, which it picks out of the journal. It decides nothing. It reports how far the talk has
 * come, and the server tells it how far it may go. */
#pragma once

#include "cluster/moves.h"
#include "io/mailbox.h"
#include "persist/outlet.h"

typedef struct ExportLink ExportLink;

typedef enum LinkReport {
    LINK_CONNECTING,
    LINK_ESTABLISHED,
    LINK_WANTS_PAUSE, /* the target has the snapshot, and little else is unsent */
    LINK_WANTS_GRANT,
} LinkReport;

typedef struct LinkStatus {
    LinkReport report;
    const char *failure; /* once the thread has given up; valid until the link is closed */
    size_t
        unsent_bytes; /* that its pace has let gather, with the journal that it has yet to read */
    int64_t acknowledged_at; /* Unix seconds, or zero */
} LinkStatus;

/* All of these are for inside the gate, and all but the status need it exclusive. */

/* `news` is posted to worker 0 as a chore whenever the report or the failure changes. */
ExportLink *export_link_open(const Move *move, const NodeAddress *target, LetterReader news);
LinkStatus export_link_status(ExportLink *link);

/* At the snapshot's instant, between commands. Returns where the snapshot is to go. */
Outlet *export_link_start_sending(ExportLink *link);

/* The answers to its two wishes. */
void export_link_note_paused(ExportLink *link);
void export_link_grant(ExportLink *link);

/* This does not wait for the thread. */
void export_link_close(ExportLink *link);
