/* Settings: TLS. */
#pragma once

#include "base/compiler.h"

typedef struct TlsSettings {
    int64_t port;
    bool replication;
    char *certificate, *key, *passphrase;
    char *client_certificate, *client_key, *client_passphrase;
    char *authority_file, *authority_folder, *dh_parameters;
    char *protocols, *ciphers, *ciphersuites;
    int client_auth; /* a TlsClientAuth */
    bool prefer_server_ciphers, cache_sessions;
    int64_t cache_size, cache_seconds;
    int64_t reload_seconds;
} TlsSettings;

extern TlsSettings tls_settings;
