/* Keeps OpenSSL set up as the tls-* settings say. */
#pragma once

/* Reads the files, if TLS is in use. Returns NULL, or why not. */
const char *tls_apply_settings(void);
