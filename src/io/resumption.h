/* What lets a TLS client resume a session: the keys of tickets, and a cache of sessions for clients
 * that take no tickets. OpenSSL keeps both in a context, and would lose them each time that the
 * certificates are read again; here they last as long as the process. */
#pragma once

#include <openssl/types.h>

#include "base/compiler.h"

/* Lets the context's clients resume, for `seconds`, any session that began under the same `terms`.
 * The cache keeps the latest `most_sessions`, or all if that is zero. */
void resumption_allow(SSL_CTX *context, const unsigned char *terms, size_t terms_length,
                      size_t most_sessions, long seconds);

void resumption_forbid(SSL_CTX *context);
