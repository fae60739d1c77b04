#include "server/tls.h"

#include "acl/access.h"
#include "acl/log.h"
#include "base/clock.h"
#include "base/log.h"
#include "config/setting.h"
#include "config/tls.h"
#include "executor/executor.h"
#include "report/instance.h"
#include "server/service.h"
#include "session/describe.h"

static int64_t read_at;

static void show_certificates(CertificateSet set) {
    lock_acquire(&instance.certificates_lock);
    instance.certificates = set;
    lock_release(&instance.certificates_lock);
}

static void note_certificates(const TlsSettings *tls) {
    show_certificates((CertificateSet){
        .server = certificate_first(tls->certificate),
        .client = certificate_first(tls->client_certificate),
        .authority = certificate_first_to_expire(tls->authority_file, tls->authority_folder),
    });
}

const char *tls_apply_settings(void) {
    const TlsSettings *tls = &tls_settings;
    POKE(read_at, clock_monotonic_ms());
    bool connects = tls->replication || tls->cluster;
    if (!tls->port && !connects) {
        show_certificates((CertificateSet){0});
        return NULL;
    }
    if (!*tls->certificate || !*tls->key) return "TLS needs tls-cert-file and tls-key-file";
    if ((tls->client_auth != TLS_AUTH_NO || connects) && !*tls->authority_file &&
        !*tls->authority_folder) {
        return "checking a peer's certificate needs tls-ca-cert-file or tls-ca-cert-dir";
    }
    const char *refusal = tls_configure(&(TlsOptions){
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
    if (!refusal) note_certificates(tls);
    return refusal;
}

typedef struct Login {
    Client *client;
    bool tried;
    Buffer last_name;
} Login;

static bool try_user(Slice name, void *context) {
    Login *login = context;
    login->tried = true;
    buffer_reset(&login->last_name);
    buffer_append(&login->last_name, name);
    return access_vouch(login->client, name);
}

void tls_log_in(Client *client, const TlsSession *session) {
    int field = PEEK(tls_settings.client_user);
    if (field == USER_NOT_FROM_CERTIFICATE) return;
    TlsNameKind kind = field == USER_FROM_CN ? TLS_COMMON_NAME : TLS_URI;
    Login login = {client};
    executor_enter_to_serve();
    if (!tls_visit_peer_names(session, kind, try_user, &login) && login.tried) {
        Buffer description = {0};
        client_describe(client, &description);
        acl_log_add(NULL, DENIED_CERTIFICATE, S(""), buffer_slice(&login.last_name),
                    buffer_slice(&description));
        buffer_free(&description);
    }
    executor_leave();
    buffer_free(&login.last_name);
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
