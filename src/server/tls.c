#include "server/tls.h"

#include "base/clock.h"
#include "base/log.h"
#include "config/setting.h"
#include "config/tls.h"
#include "executor/executor.h"
#include "io/tls.h"
#include "server/service.h"

static int64_t read_at;

const char *tls_apply_settings(void) {
    const TlsSettings *tls = &tls_settings;
    POKE(read_at, clock_monotonic_ms());
    if (!tls->port && !tls->replication) return NULL;
    if (!*tls->certificate || !*tls->key) return "TLS needs tls-cert-file and tls-key-file";
    if ((tls->client_auth != TLS_AUTH_NO || tls->replication) && !*tls->authority_file &&
        !*tls->authority_folder) {
        return "checking a peer's certificate needs tls-ca-cert-file or tls-ca-cert-dir";
    }
    return tls_configure(&(TlsOptions){
        .server = {tls->certificate, tls->key, tls->passphrase},
        .client = {tls->client_certificate, tls->client_key, tls->client_passphrase},
        .authority_file = tls->authority_file,
        .authority_folder = tls->authority_folder,
        .dh_parameters = tls->dh_parameters,
        .protocols = tls->protocols,
        .ciphers = tls->ciphers,
        .ciphersuites = tls->ciphersuites,
        .client_auth = (TlsClientAuth)tls->client_auth,
        .prefer_server_ciphers = tls->prefer_server_ciphers,
        .cache_sessions = tls->cache_sessions,
        .cache_size = tls->cache_size,
        .cache_seconds = tls->cache_seconds,
    });
}

/* The port is followed by the listeners, which have read the files once by now. */
static bool start(void) {
    for (size_t i = 0; i < setting_count(); i++) {
        const char *value = setting_at(i)->value;
        if (value > (char *)&tls_settings.port && value < (char *)(&tls_settings + 1)) {
            setting_on_change(value, tls_apply_settings);
        }
    }
    return true;
}

static void tick(void) {
    int64_t interval = PEEK(tls_settings.reload_seconds) * MS_PER_SECOND;
    if (!interval || clock_monotonic_ms() - PEEK(read_at) < interval) return;
    executor_enter();
    const char *reason = tls_apply_settings();
    if (reason) log_warning("Keeping the former TLS set-up: %s", reason);
    executor_leave();
}

const Service tls_service = {.start = start, .tick = tick};
