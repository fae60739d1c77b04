#include "io/tls.h"

#include <arpa/inet.h>
#include <glob.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/check.h"
#include "base/lock.h"
#include "io/resumption.h"

enum { LARGEST_RECORD = 16384, BUSY_AFTER_READS = 256 };

struct TlsSession {
    SSL *ssl;
    Slice incoming;
    Reply wire;
    size_t reads;
    bool accepted;
};

static Lock lock; /* guards the two contexts while they are replaced */
static SSL_CTX *server_context, *client_context;
static BIO_METHOD *transport;
static Buffer refusal;

const char *tls_failure(void) {
    unsigned long error = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(error) ? strerror(ERR_GET_REASON(error)) : ERR_reason_error_string(error);
    ERR_clear_error();
    return reason ? reason : "unknown cause";
}

static int read_incoming(BIO *bio, char *to, size_t room, size_t *taken) {
    TlsSession *session = BIO_get_data(bio);
    Slice piece = slice_head(session->incoming, room);
    BIO_clear_retry_flags(bio);
    if (!piece.length) BIO_set_retry_read(bio);
    slice_copy(to, piece);
    session->incoming = slice_from(session->incoming, piece.length);
    *taken = piece.length;
    return piece.length > 0;
}

static int write_to_wire(BIO *bio, const char *from, size_t length, size_t *taken) {
    reply_raw(tls_wire(BIO_get_data(bio)), (Slice){from, length});
    *taken = length;
    return true;
}

static long control(BIO *bio, int request, long number, void *pointer) {
    return request == BIO_CTRL_FLUSH;
}

static bool refuse(const char *what, const char *subject) {
    buffer_printf(&refusal, "can't use %s '%s': %s", what, subject, tls_failure());
    return false;
}

static bool load_identity(SSL_CTX *context, const TlsIdentity *identity) {
    SSL_CTX_set_default_passwd_cb_userdata(context, (void *)identity->passphrase);
    bool loaded = (SSL_CTX_use_certificate_chain_file(context, identity->certificate) == 1 ||
                   refuse("the certificate", identity->certificate)) &&
                  (SSL_CTX_use_PrivateKey_file(context, identity->key, SSL_FILETYPE_PEM) == 1 ||
                   refuse("the key", identity->key)) &&
                  (SSL_CTX_check_private_key(context) == 1 || refuse("the key", identity->key));
    SSL_CTX_set_default_passwd_cb_userdata(context, NULL);
    return loaded;
}

/* A new context has the bounds of the host's OpenSSL configuration, or zero for none. */
static bool narrow_protocols(SSL_CTX *context, int lowest, int highest) {
    long host_highest = SSL_CTX_get_max_proto_version(context);
    long from = MAX(lowest, SSL_CTX_get_min_proto_version(context));
    long to = host_highest ? MIN(highest, host_highest) : highest;
    if (from > to) {
        buffer_printf(&refusal, "this host's OpenSSL configuration allows none of tls-protocols");
        return false;
    }
    SSL_CTX_set_min_proto_version(context, from);
    SSL_CTX_set_max_proto_version(context, to);
    return true;
}

static bool choose_protocols(SSL_CTX *context, const char *names) {
    static const char *const known[] = {"TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"};
    int lowest = *names ? TLS1_3_VERSION : TLS1_2_VERSION;
    int highest = *names ? TLS1_VERSION : TLS1_3_VERSION;
    while (*(names += strspn(names, " "))) {
        Slice name = {names, strcspn(names, " ")};
        int version = TLS1_VERSION;
        while (version <= TLS1_3_VERSION && !slice_is(name, known[version - TLS1_VERSION]))
            version++;
        if (version > TLS1_3_VERSION) {
            buffer_printf(&refusal, "'%.*s' is not one of TLSv1, TLSv1.1, TLSv1.2 and TLSv1.3",
                          SLICE_PRINT(name));
            return false;
        }
        lowest = MIN(lowest, version);
        highest = MAX(highest, version);
        names += name.length;
    }
    return narrow_protocols(context, lowest, highest);
}

static bool set_up_either_side(SSL_CTX *context, const TlsOptions *options,
                               const TlsIdentity *identity) {
    const char *file = options->authority_file, *folder = options->authority_folder;
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context, true);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    return (!*identity->certificate || load_identity(context, identity)) &&
           choose_protocols(context, options->protocols) &&
           (!*file || SSL_CTX_load_verify_file(context, file) || refuse("the CA file", file)) &&
           (!*folder || SSL_CTX_load_verify_dir(context, folder) ||
            refuse("the CA folder", folder)) &&
           (!*options->ciphers || SSL_CTX_set_cipher_list(context, options->ciphers) ||
            refuse("the ciphers", options->ciphers)) &&
           (!*options->ciphersuites || SSL_CTX_set_ciphersuites(context, options->ciphersuites) ||
            refuse("the ciphersuites", options->ciphersuites));
}

static bool load_dh_parameters(SSL_CTX *context, const char *path) {
    if (!*path) return SSL_CTX_set_dh_auto(context, true);
    BIO *file = BIO_new_file(path, "r");
    EVP_PKEY *parameters = file ? PEM_read_bio_Parameters(file, NULL) : NULL;
    BIO_free(file);
    if (parameters && SSL_CTX_set0_tmp_dh_pkey(context, parameters)) return true;
    EVP_PKEY_free(parameters);
    return refuse("the DH parameters", path);
}

static bool set_up_server(SSL_CTX *context, const TlsOptions *options) {
    static const int checks[] = {
        [TLS_AUTH_NO] = SSL_VERIFY_NONE,
        [TLS_AUTH_YES] = SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
        [TLS_AUTH_OPTIONAL] = SSL_VERIFY_PEER,
    };
    if (!set_up_either_side(context, options, &options->server)) return false;
    SSL_CTX_set_verify(context, checks[options->client_auth], NULL);
    if (options->prefer_server_ciphers)
        SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE);
    return load_dh_parameters(context, options->dh_parameters);
}

static void append_file(Buffer *out, const char *path) {
    FILE *file = fopen(path, "rbe");
    if (!file) return;
    for (size_t length; (length = fread(buffer_reserve(out, BUFSIZ), 1, BUFSIZ, file));) {
        out->length += length;
        if (length < BUFSIZ) break;
    }
    fclose(file);
}

/* Resuming skips the check of the client's certificate, so a session must not outlive the rules
 * that admitted it: they are its terms. The server's own certificate is no part of them. */
static void describe_terms(const TlsOptions *options, Buffer *terms) {
    buffer_printf(terms, "%d %ld ", options->client_auth, options->cache_seconds);
    append_file(terms, options->authority_file);
    if (!*options->authority_folder) return;
    Buffer pattern = {0};
    for (const char *c = options->authority_folder; *c; c++) {
        buffer_printf(&pattern, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
    }
    buffer_printf(&pattern, "/*.[0-9]*");
    glob_t found = {0};
    glob(buffer_text(&pattern), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) append_file(terms, found.gl_pathv[i]);
    globfree(&found);
    buffer_free(&pattern);
}

static void set_up_resumption(SSL_CTX *context, const TlsOptions *options, Slice terms) {
    if (!options->cache_sessions) {
        resumption_forbid(context);
        return;
    }
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)terms.data, terms.length, digest);
    resumption_allow(context, digest, sizeof digest, (size_t)options->cache_size,
                     options->cache_seconds);
}

static void exchange(SSL_CTX **a, SSL_CTX **b) {
    SSL_CTX *held = *a;
    *a = *b;
    *b = held;
}

void tls_init(void) {
    CHECK(OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL));
}

static void make_transport(void) {
    if (transport) return;
    transport = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "brisk");
    BIO_meth_set_read_ex(transport, read_incoming);
    BIO_meth_set_write_ex(transport, write_to_wire);
    BIO_meth_set_ctrl(transport, control);
}

const char *tls_configure_client(const TlsOptions *options, const char *host) {
    make_transport();
    buffer_reset(&refusal);
    client_context = SSL_CTX_new(TLS_client_method());
    CHECK(client_context);
    if (!*options->authority_file && !*options->authority_folder) {
        /* A public authority vouches for anybody, so here the name has to match. */
        X509_VERIFY_PARAM *checks = SSL_CTX_get0_param(client_context);
        SSL_CTX_set_default_verify_paths(client_context);
        if (!X509_VERIFY_PARAM_set1_ip_asc(checks, host))
            X509_VERIFY_PARAM_set1_host(checks, host, 0);
        ERR_clear_error();
    }
    bool good = set_up_either_side(client_context, options, &options->client);
    return good ? NULL : buffer_text(&refusal);
}

const char *tls_configure(const TlsOptions *options) {
    make_transport();
    buffer_reset(&refusal);
    SSL_CTX *server = SSL_CTX_new(TLS_server_method());
    SSL_CTX *client = SSL_CTX_new(TLS_client_method());
    CHECK(server && client);
    const TlsIdentity *outgoing =
        *options->client.certificate ? &options->client : &options->server;
    bool good = set_up_server(server, options) && set_up_either_side(client, options, outgoing);
    if (good) {
        Buffer terms = {0};
        describe_terms(options, &terms);
        set_up_resumption(server, options, buffer_slice(&terms));
        buffer_free(&terms);
        lock_acquire(&lock);
        exchange(&server, &server_context);
        exchange(&client, &client_context);
        lock_release(&lock);
    }
    SSL_CTX_free(server);
    SSL_CTX_free(client);
    return good ? NULL : buffer_text(&refusal);
}

static TlsSession *start_session(SSL_CTX *const *context, void (*take_side)(SSL *)) {
    lock_acquire(&lock);
    SSL *ssl = *context ? SSL_new(*context) : NULL;
    lock_release(&lock);
    if (!ssl) return NULL;
    TlsSession *session = NEW(TlsSession);
    BIO *bio = BIO_new(transport);
    CHECK(bio);
    BIO_set_data(bio, session);
    SSL_set_bio(ssl, bio, bio);
    take_side(ssl);
    session->ssl = ssl;
    return session;
}

TlsSession *tls_accept(void) {
    return start_session(&server_context, SSL_set_accept_state);
}

TlsSession *tls_accept_certified(void) {
    static const unsigned char context[] = "certified"; /* so no client's session is resumed */
    TlsSession *session = tls_accept();
    if (!session) return NULL;
    SSL_set_verify(session->ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    SSL_set_session_id_context(session->ssl, context, sizeof context);
    return session;
}

static bool is_address(const char *host) {
    return strchr(host, ':') || inet_pton(AF_INET, host, &(struct in_addr){0}) == 1;
}

/* The server name indication may hold neither an address nor a final dot (RFC 6066). */
TlsSession *tls_connect(const char *host) {
    TlsSession *session = start_session(&client_context, SSL_set_connect_state);
    size_t length = strlen(host);
    if (session && length && length <= TLSEXT_MAXLEN_host_name && !is_address(host)) {
        char *name = mem_copy_text((Slice){host, length - (host[length - 1] == '.')});
        SSL_set_tlsext_host_name(session->ssl, name);
        mem_free(name);
    }
    return session;
}

void tls_free(TlsSession *session) {
    if (!session) return;
    /* Otherwise OpenSSL would drop the session from its cache. */
    SSL_set_shutdown(session->ssl, SSL_SENT_SHUTDOWN);
    SSL_free(session->ssl);
    reply_clear(&session->wire);
    mem_free(session);
}

TlsStatus tls_receive(TlsSession *session, Slice ciphertext, Buffer *plaintext) {
    /* A quiet session frees OpenSSL's buffers between uses; a busy one is faster keeping them. */
    if (++session->reads == BUSY_AFTER_READS)
        SSL_clear_mode(session->ssl, SSL_MODE_RELEASE_BUFFERS);
    session->incoming = ciphertext;
    size_t length;
    while (SSL_read_ex(session->ssl, buffer_reserve(plaintext, LARGEST_RECORD), LARGEST_RECORD,
                       &length)) {
        plaintext->length += length;
        /* Asking again only to be told to wait is a large part of a small request's cost. */
        if (!session->incoming.length && !SSL_has_pending(session->ssl)) return TLS_OPEN;
    }
    int error = SSL_get_error(session->ssl, 0);
    return error == SSL_ERROR_WANT_READ     ? TLS_OPEN
           : error == SSL_ERROR_ZERO_RETURN ? TLS_ENDED
                                            : TLS_FAILED;
}

bool tls_is_ready(const TlsSession *session) {
    return SSL_is_init_finished(session->ssl);
}

bool tls_is_newly_accepted(TlsSession *session) {
    if (LIKELY(session->accepted) || !tls_is_ready(session)) return false;
    session->accepted = true;
    return SSL_is_server(session->ssl);
}

bool tls_send(TlsSession *session, Slice plaintext) {
    size_t written;
    return !plaintext.length ||
           SSL_write_ex(session->ssl, plaintext.data, plaintext.length, &written);
}

void tls_finish(TlsSession *session) {
    if (!tls_is_ready(session) || (SSL_get_shutdown(session->ssl) & SSL_SENT_SHUTDOWN)) return;
    if (SSL_shutdown(session->ssl) < 0) ERR_clear_error();
}

void tls_hang_up(TlsSession *session, int fd) {
    if (reply_unsent(&session->wire)) return;
    tls_finish(session);
    struct iovec parts[2]; /* it may straddle two blocks */
    struct msghdr alert = {.msg_iov = parts,
                           .msg_iovlen = reply_gather(&session->wire, parts, COUNT_OF(parts))};
    if (alert.msg_iovlen) sendmsg(fd, &alert, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static bool offer_name(const ASN1_STRING *name, TlsNameVisit visit, void *context) {
    unsigned char *text;
    int length = ASN1_STRING_to_UTF8(&text, name);
    if (length < 0) {
        ERR_clear_error();
        return false;
    }
    bool taken = visit((Slice){(const char *)text, (size_t)length}, context);
    OPENSSL_free(text);
    return taken;
}

bool tls_visit_peer_names(const TlsSession *session, TlsNameKind kind, TlsNameVisit visit,
                          void *context) {
    X509 *peer = SSL_get0_peer_certificate(session->ssl);
    if (!peer || SSL_get_verify_result(session->ssl) != X509_V_OK) return false;
    if (kind == TLS_COMMON_NAME) {
        const X509_NAME *subject = X509_get_subject_name(peer);
        int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
        return at >= 0 && offer_name(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)),
                                     visit, context);
    }
    GENERAL_NAMES *names = X509_get_ext_d2i(peer, NID_subject_alt_name, NULL, NULL);
    bool taken = false;
    for (int i = 0; !taken && i < sk_GENERAL_NAME_num(names); i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);
        taken =
            name->type == GEN_URI && offer_name(name->d.uniformResourceIdentifier, visit, context);
    }
    GENERAL_NAMES_free(names);
    return taken;
}

Reply *tls_wire(TlsSession *session) {
    return &session->wire;
}
