#include "config/tls.h"

#include "config/setting.h"

TlsSettings tls_settings;

static const Setting rows[] = {
    {"tls-port", "0", INTEGER(tls_settings.port, 0, 65535), "The TCP port for TLS; 0 for none."},
    {"tls-replication", "no", FLAG(tls_settings.replication), "Reach the primary over TLS."},
    {"tls-cluster", "no", FLAG(tls_settings.cluster),
     "Use TLS on the cluster bus and for MIGRATE."},
    {"tls-cert-file", "", TEXT(tls_settings.certificate), "The server's certificate chain, in PEM.",
     SETTING_REREAD},
    {"tls-key-file", "", TEXT(tls_settings.key), "Its private key.", SETTING_REREAD},
    {"tls-key-file-pass", "", TEXT(tls_settings.passphrase), "That key's passphrase.",
     SETTING_SECRET},
    {"tls-client-cert-file", "", TEXT(tls_settings.client_certificate),
     "The certificate to show a primary, if not the server's.", SETTING_REREAD},
    {"tls-client-key-file", "", TEXT(tls_settings.client_key), "That certificate's private key.",
     SETTING_REREAD},
    {"tls-client-key-file-pass", "", TEXT(tls_settings.client_passphrase),
     "The passphrase of tls-client-key-file.", SETTING_SECRET},
    {"tls-ca-cert-file", "", TEXT(tls_settings.authority_file),
     "The authorities that peers' certificates must come from.", SETTING_REREAD},
    {"tls-ca-cert-dir", "", TEXT(tls_settings.authority_folder),
     "A hashed folder of such authorities.", SETTING_REREAD},
    {"tls-auth-clients", "yes", CHOICE(tls_settings.client_auth, "no", "yes", "optional"),
     "Whether clients must show a certificate."},
    {"tls-auth-clients-user", "off", CHOICE(tls_settings.client_user, "CN", "URI", "off"),
     "The field of a client's certificate that names the user it is logged in as."},
    {"tls-dh-params-file", "", TEXT(tls_settings.dh_parameters),
     "Diffie-Hellman parameters, if not OpenSSL's own.", SETTING_REREAD},
    {"tls-protocols", "", TEXT(tls_settings.protocols),
     "The lowest and highest versions allowed, within the host's own bounds; TLSv1.2 and TLSv1.3 "
     "if empty.",
     SETTING_WORDS},
    {"tls-ciphers", "", TEXT(tls_settings.ciphers), "OpenSSL's list of ciphers, up to TLS 1.2."},
    {"tls-ciphersuites", "", TEXT(tls_settings.ciphersuites),
     "OpenSSL's list of suites for TLS 1.3."},
    {"tls-prefer-server-ciphers", "no", FLAG(tls_settings.prefer_server_ciphers),
     "Choose a cipher by the server's order, not the client's."},
    {"tls-session-caching", "yes", FLAG(tls_settings.cache_sessions),
     "Let clients resume sessions, by ticket or from a cache."},
    {"tls-session-cache-size", "20480", INTEGER(tls_settings.cache_size, 0, INT32_MAX),
     "The most sessions kept for clients that take no tickets; 0 for no limit."},
    {"tls-session-cache-timeout", "300", INTEGER(tls_settings.cache_seconds, 0, INT32_MAX),
     "Seconds for which a session can be resumed."},
    {"tls-auto-reload-interval", "0", INTEGER(tls_settings.reload_seconds, 0, INT32_MAX),
     "Seconds between readings of the certificates and keys; 0 for never."},
};
SETTING_TOPIC(rows);
