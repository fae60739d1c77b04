#include "io/resumption.h"

#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <time.h>

#include "base/check.h"
#include "base/list.h"
#include "base/lock.h"
#include "ds/map.h"

enum { TICKET_KEY_BYTES = 80 };

typedef struct Cached {
    MapEntry entry; /* named by the session's id */
    ListNode node;
    SSL_SESSION *session;
} Cached;

static Lock lock; /* guards the next three */
static Map cache;
static ListNode by_age;
static size_t capacity;

static Slice id_of(const SSL_SESSION *session) {
    unsigned length;
    const unsigned char *id = SSL_SESSION_get_id(session, &length);
    return (Slice){(const char *)id, length};
}

static void discard(Cached *cached) {
    if (!cached) return;
    list_remove(&cached->node);
    SSL_SESSION_free(cached->session);
    map_delete(&cache, cached);
}

static void trim(void) {
    while (!list_is_empty(&by_age)) {
        Cached *oldest = CONTAINER_OF(by_age.next, Cached, node);
        long age = time(NULL) - SSL_SESSION_get_time(oldest->session);
        bool fits = !capacity || map_count(&cache) <= capacity;
        if (fits && age <= SSL_SESSION_get_timeout(oldest->session)) return;
        discard(oldest);
    }
}

/* Returns whether it took the reference. TLS 1.3 resumes by ticket alone. */
static int remember(SSL *ssl, SSL_SESSION *session) {
    if (SSL_version(ssl) >= TLS1_3_VERSION) return false;
    lock_acquire(&lock);
    discard(map_find(&cache, id_of(session)));
    Cached *cached = map_add(&cache, id_of(session), sizeof *cached);
    cached->session = session;
    list_append(&by_age, &cached->node);
    trim();
    lock_release(&lock);
    return true;
}

/* OpenSSL checks the session's age and terms. Its reference is taken here, under the lock. */
static SSL_SESSION *recall(SSL *ssl, const unsigned char *id, int length, int *needs_reference) {
    lock_acquire(&lock);
    Cached *cached = map_find(&cache, (Slice){(const char *)id, (size_t)length});
    SSL_SESSION *session = cached && SSL_SESSION_up_ref(cached->session) ? cached->session : NULL;
    lock_release(&lock);
    *needs_reference = false;
    return session;
}

static void forget(SSL_CTX *context, SSL_SESSION *session) {
    lock_acquire(&lock);
    discard(map_find(&cache, id_of(session)));
    lock_release(&lock);
}

void resumption_allow(SSL_CTX *context, const unsigned char *terms, size_t terms_length,
                      size_t most_sessions, long seconds) {
    static unsigned char ticket_keys[TICKET_KEY_BYTES];
    static bool has_keys;
    if (!has_keys) has_keys = RAND_priv_bytes(ticket_keys, sizeof ticket_keys) == 1;
    CHECK(has_keys && SSL_CTX_set_tlsext_ticket_keys(context, ticket_keys, sizeof ticket_keys));
    CHECK(SSL_CTX_set_session_id_context(context, terms, (unsigned)terms_length));
    SSL_CTX_set_timeout(context, seconds);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_SERVER | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context, remember);
    SSL_CTX_sess_set_get_cb(context, recall);
    SSL_CTX_sess_set_remove_cb(context, forget);
    lock_acquire(&lock);
    capacity = most_sessions;
    trim();
    lock_release(&lock);
}

void resumption_forbid(SSL_CTX *context) {
    /* Without this name, a client that offers a session gets an alert and not a new one. */
    SSL_CTX_set_session_id_context(context, (const unsigned char *)"none", S("none").length);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
    SSL_CTX_set_num_tickets(context, 0);
}
