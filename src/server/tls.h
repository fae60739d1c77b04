/* Keeps OpenSSL set up as the tls-* settings say. */
#pragma once

#include "client/client.h"
#include "io/tls.h"

/* Reads the files, if TLS is in use. Returns NULL, or why not. */
const char *tls_apply_settings(void);

/* Outside the gate, as a client's handshake ends: makes it the user that its certificate names, if
 * tls-auth-clients-user says so. A name of no user goes to ACL LOG, and changes nothing. */
void tls_log_in(Client *client, const TlsSession *session);
