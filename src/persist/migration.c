#include "persist/migration.h"

#include "base/clock.h"
#include "base/counters.h"
#include "base/integer.h"
#include "config/tls.h"

enum { MOST_LINKS = 8, IDLE_MS = 10000 };

static MigrationLink links[MOST_LINKS];

void migration_close(MigrationLink *link) {
    if (!link->host) return;
    stream_close(&link->stream);
    mem_free(link->host);
    *link = (MigrationLink){0};
    gauge_add(GAUGE_MIGRATE_SOCKETS, -1);
}

static bool leads_to(const MigrationLink *link, Slice host, int64_t port) {
    return link->host && slice_equal(slice_of(link->host), host) && link->port == port;
}

MigrationLink *migration_connect(Slice host, Slice port_text, int timeout_ms, bool *kept) {
    int64_t port;
    if (!parse_int64(port_text, &port) || port < 1 || port > UINT16_MAX) return NULL;
    MigrationLink *link = links;
    for (MigrationLink *next = links; next < links + MOST_LINKS; next++) {
        if (leads_to(link, host, port)) break;
        if (leads_to(next, host, port) || next->used_at < link->used_at) link = next;
    }
    bool use_tls = tls_settings.cluster;
    *kept = leads_to(link, host, port) && (link->stream.tls != NULL) == use_tls;
    if (!*kept) {
        migration_close(link);
        *link = (MigrationLink){.host = mem_copy_text(host), .port = port};
        gauge_add(GAUGE_MIGRATE_SOCKETS, 1);
    }
    link->stream.timeout_ms = timeout_ms;
    link->used_at = clock_monotonic_ms();
    if (*kept || stream_connect(&link->stream, link->host, (int)port, use_tls)) return link;
    migration_close(link);
    return NULL;
}

static bool is_idle(const MigrationLink *link) {
    return link->host && clock_monotonic_ms() - link->used_at > IDLE_MS;
}

bool migration_has_idle_links(void) {
    for (size_t i = 0; i < MOST_LINKS; i++) {
        if (is_idle(&links[i])) return true;
    }
    return false;
}

void migration_close_idle_links(void) {
    for (size_t i = 0; i < MOST_LINKS; i++) {
        if (is_idle(&links[i])) migration_close(&links[i]);
    }
}
