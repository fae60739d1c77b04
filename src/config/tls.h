/* Settings: TLS. */
#pragma once

#include "base/compiler.h"

typedef enum CertificateUser {
    USER_FROM_CN,
    USER_FROM_URI,
    USER_NOT_FROM_CERTIFICATE
} CertificateUser;

typedef struct TlsSettings {
    int64_t port;
    bool replication, cluster;
    char *certificate, *key, *passphrase;
    char *client_certificate, *client_key, *client_passphrase;
    char *authority_file, *authority_folder, *dh_parameters;
    char *protocols, *ciphers, *ciphersuites;
    int client_auth; /* a TlsClientAuth */
    int client_user; /* a CertificateUser */
    bool prefer_server_ciphers, cache_sessions;
    int64_t cache_size, cache_seconds;
    int64_t reload_seconds;
} TlsSettings;

extern TlsSettings tls_settings;
