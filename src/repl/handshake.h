/* One attempt to reach the primary: connecting, logging in, asking for the stream, and reading a
 * snapshot if one comes. It runs on a thread of its own and touches no data that clients see, so
 * the server goes on answering. */
#pragma once

#include <semaphore.h>

#include "base/list.h"
#include "io/mailbox.h"
#include "io/stream.h"
#include "persist/file.h"
#include "persist/snapshot_read.h"

typedef enum HandshakeStage { STAGE_CONNECTING, STAGE_TALKING, STAGE_RECEIVING } HandshakeStage;

/* What becomes of the replica's data while a snapshot is loaded. */
typedef enum OldData {
    OLD_DATA_NONE,    /* there are no keys to make way */
    OLD_DATA_SERVED,  /* beside the new */
    OLD_DATA_DROPPED, /* first; if the snapshot is a file, once that has been verified */
} OldData;

/* Each is posted to worker 0 as a chore, whose content is the Handshake's address. */
typedef struct HandshakeChores {
    /* A snapshot is ready to be loaded. The thread waits for handshake_proceed(). */
    LetterReader prepare;
    LetterReader done;
} HandshakeChores;

typedef struct Handshake {
    /* For others, while it runs: */
    _Atomic bool cancelled;
    _Atomic HandshakeStage stage;
    _Atomic int64_t total_bytes, received_bytes; /* of the snapshot; the first may stay zero */
    _Atomic int64_t loaded_bytes;
    _Atomic int64_t heard_at; /* monotonic milliseconds */

    /* Its results: */
    Buffer error; /* empty if it succeeded */
    Stream stream;
    ReplicationPoint point; /* where the stream goes on; without a snapshot, only the id is set */
    bool has_snapshot;
    NewFile file;           /* has no path if the snapshot is loaded from the socket */
    StagedSnapshot *staged; /* for `prepare`, what verifying gave, if anything; then the snapshot */
    SnapshotLoad load;

    /* Its own: */
    char mark[REPLICATION_ID_LENGTH]; /* ends a snapshot whose length was not announced */
    bool has_mark, has_ended;
    int64_t spoke_at;
    sem_t may_proceed;

    /* Copied from the settings, which its thread may not read: */
    char *host, *dump_name; /* the second is NULL for loading from the socket */
    OldData old_data;
    int port;
    bool use_tls;
    Buffer login, introductions, psync;
    size_t introduction_count; /* the refusal of any of them does no harm */
    unsigned number;
    HandshakeChores chores;
    ListNode queued;
} Handshake;

/* What a node of a cluster introduces itself as; otherwise empty. Behind the exclusive gate. */
extern char handshake_node_id[REPLICATION_ID_LENGTH + 1];

/* Inside the gate: appends the AUTH that primaryauth and primaryuser call for, if any. */
void handshake_write_login(Buffer *out);

/* Behind the exclusive gate. It offers the history, if that is kept, and with `take_over` asks the
 * other end to become the primary first. */
Handshake *handshake_start(bool take_over, HandshakeChores chores);

/* All that lies between connecting and loading, on the caller's thread. Did it succeed? */
bool handshake_talk(Handshake *handshake);

/* Answers `prepare`, on any thread. After a cancellation or an error, nothing is loaded. */
void handshake_proceed(Handshake *handshake);

/* Once it is done. Closes the stream and drops the snapshot, unless they have been taken. */
void handshake_free(Handshake *handshake);

/* For a server that exits while it runs. */
void handshake_remove_files(const Handshake *handshake);
