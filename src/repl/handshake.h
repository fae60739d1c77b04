/* One attempt to reach the primary: connecting, logging in, asking for the stream, and receiving a
 * snapshot if one comes. It waits on a thread of its own and touches no data, so the server goes on
 * answering, and a failure costs nothing. */
#pragma once

#include "base/list.h"
#include "io/mailbox.h"
#include "io/stream.h"
#include "persist/file.h"
#include "persist/snapshot.h"

typedef enum HandshakeStage { STAGE_CONNECTING, STAGE_TALKING, STAGE_RECEIVING } HandshakeStage;

typedef struct Handshake {
    /* For others, while it runs: */
    _Atomic bool cancelled;
    _Atomic HandshakeStage stage;
    _Atomic int64_t total_bytes, received_bytes; /* of the snapshot; the first may stay zero */
    _Atomic int64_t heard_at;                    /* monotonic milliseconds */

    /* Its results: */
    Buffer error; /* empty if it succeeded */
    Stream stream;
    ReplicationPoint point; /* where the stream goes on; without a snapshot, only the id is set */
    bool has_snapshot;
    NewFile snapshot; /* has no path if it lies in memory */

    /* Copied from the settings, which its thread may not read: */
    char *host, *dump_name; /* the second is NULL for receiving into memory */
    int port;
    bool use_tls;
    Buffer login, introductions, psync;
    size_t introduction_count; /* the refusal of any of them does no harm */
    unsigned number;
    LetterReader done;
    ListNode queued;
} Handshake;

/* Behind the exclusive gate. It offers the history, if that is kept, and with `take_over` asks the
 * other end to become the primary first. In the end `done` is posted to worker 0 as a chore, whose
 * content is the Handshake's address. */
Handshake *handshake_start(bool take_over, LetterReader done);

/* All that follows connecting, on the caller's thread. Returns whether it succeeded. */
bool handshake_talk(Handshake *handshake);

/* Once it is done. Closes the stream and drops the snapshot, unless they have been taken. */
void handshake_free(Handshake *handshake);

/* For a server that exits while it runs. */
void handshake_remove_files(const Handshake *handshake);
