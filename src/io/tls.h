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

typedef struct TlsSession TlsSession;

/* From any thread. NULL if TLS is not configured. */
TlsSession *tls_accept(void);
TlsSession *tls_connect(void);
void tls_free(TlsSession *session);

typedef enum TlsStatus { TLS_OPEN, TLS_ENDED, TLS_FAILED } TlsStatus;

/* Takes all the ciphertext, which may be none, and appends what it decrypts to. */
TlsStatus tls_receive(TlsSession *session, Slice ciphertext, Buffer *plaintext);

/* Nothing can be sent until the handshake is done. */
bool tls_is_ready(const TlsSession *session);
bool tls_send(TlsSession *session, Slice plaintext);

/* The ciphertext to be sent. Receiving may add to it too. */
Reply *tls_wire(TlsSession *session);

/* Why this thread's last call failed. */
const char *tls_failure(void);
