/* TLS through OpenSSL, free of sockets: ciphertext goes in as it was received and comes out in a
 * queue, so it works the same on both back ends and on a blocking stream. */
#pragma once

#include "resp/output.h"

typedef enum TlsClientAuth { TLS_AUTH_NO, TLS_AUTH_YES, TLS_AUTH_OPTIONAL } TlsClientAuth;

typedef struct TlsIdentity {
    const char *certificate, *key, *passphrase;
} TlsIdentity;

/* Texts are never NULL; an empty one is not given. */
typedef struct TlsOptions {
    TlsIdentity server, client; /* without the second, the first serves for both */
    const char *authority_file, *authority_folder, *dh_parameters;
    const char *protocols, *ciphers, *ciphersuites;
    TlsClientAuth client_auth;
    bool prefer_server_ciphers, cache_sessions;
    long cache_size, cache_seconds;
} TlsOptions;

/* Before any use of OpenSSL, its digests included. Left to itself the library frees its state at
 * exit, when other workers may be in the middle of a handshake. */
void tls_init(void);

/* Reads the files, for sessions that start from now on. Returns NULL, or else why not, in words
 * valid until the next call, having changed nothing. */
const char *tls_configure(const TlsOptions *options);

/* Instead, and once, for a process that only connects, to `host`. It needs no identity. Without
 * authorities it trusts the system's, and then checks the name too. */
const char *tls_configure_client(const TlsOptions *options, const char *host);

typedef struct TlsSession TlsSession;

/* From any thread. NULL if TLS is not configured. */
TlsSession *tls_accept(void);
TlsSession *tls_accept_certified(void); /* it needs a certificate, whatever clients need */
TlsSession *tls_connect(const char *host);
void tls_free(TlsSession *session);

typedef enum TlsStatus { TLS_OPEN, TLS_ENDED, TLS_FAILED } TlsStatus;

/* Takes all the ciphertext, which may be none, and appends what it decrypts to. */
TlsStatus tls_receive(TlsSession *session, Slice ciphertext, Buffer *plaintext);

/* True just once, for a session of tls_accept() whose handshake is done. */
bool tls_is_newly_accepted(TlsSession *session);

/* Nothing can be sent until the handshake is done. */
bool tls_is_ready(const TlsSession *session);
bool tls_send(TlsSession *session, Slice plaintext);

/* Queues close_notify, once, by which the peer knows that it has had everything. */
void tls_finish(TlsSession *session);

/* The same for a socket that is closed next: it is sent only if it can leave at once. */
void tls_hang_up(TlsSession *session, int fd);

typedef enum TlsNameKind { TLS_COMMON_NAME, TLS_URI } TlsNameKind;
typedef bool (*TlsNameVisit)(Slice name, void *context);

/* Offers such names of the peer's verified certificate until one is taken. Returns whether so. */
bool tls_visit_peer_names(const TlsSession *session, TlsNameKind kind, TlsNameVisit visit,
                          void *context);

/* The ciphertext to be sent. Receiving may add to it too. */
Reply *tls_wire(TlsSession *session);

/* Why this thread's last call failed. */
const char *tls_failure(void);
