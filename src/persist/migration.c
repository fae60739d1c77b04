#include "persist/migration.h"

#include "base/clock.h"
#include "base/counters.h"
#include "base/list.h"
#include "base/lock.h"
#include "base/memory.h"
#include "io/stream.h"

enum { MOST_KEPT_LINKS = 64, IDLE_MS = 10000 };

typedef struct Link {
    ListNode node;
    Stream stream;
    char *host;
    int64_t port, used_at;
} Link;

/* Those that nobody is using, the longest idle first. */
static struct {
    Lock lock;
    ListNode links;
    size_t count;
} kept;

static void close_link(Link *link) {
    stream_close(&link->stream);
    mem_free(link->host);
    mem_free(link);
    gauge_add(GAUGE_MIGRATE_SOCKETS, -1);
}

static bool suits(const Link *link, const Shipment *shipment) {
    return strcmp(link->host, shipment->host) == 0 && link->port == shipment->port &&
           (link->stream.tls != NULL) == shipment->use_tls;
}

/* One for the shipment, or without that, one that is to be closed. NULL if there is none. */
static Link *take_kept(const Shipment *shipment) {
    int64_t now = clock_monotonic_ms();
    Link *found = NULL;
    lock_acquire(&kept.lock);
    LIST_FOR_EACH (node, &kept.links) {
        Link *link = CONTAINER_OF(node, Link, node);
        bool is_spare = kept.count > MOST_KEPT_LINKS || now - link->used_at > IDLE_MS;
        if (shipment ? !suits(link, shipment) : !is_spare) continue;
        list_remove(node);
        kept.count--;
        found = link;
        break;
    }
    lock_release(&kept.lock);
    return found;
}

static void keep(Link *link) {
    link->used_at = clock_monotonic_ms();
    lock_acquire(&kept.lock);
    list_append(&kept.links, &link->node);
    kept.count++;
    lock_release(&kept.lock);
}

void migration_close_idle_links(void) {
    for (Link *link; (link = take_kept(NULL));) close_link(link);
}

static Link *connect_for(const Shipment *shipment) {
    if (shipment->port < 1 || shipment->port > UINT16_MAX) return NULL;
    Link *link = NEW(Link);
    link->host = mem_copy_text(slice_of(shipment->host));
    link->port = shipment->port;
    link->stream.timeout_ms = shipment->timeout_ms;
    gauge_add(GAUGE_MIGRATE_SOCKETS, 1);
    if (stream_connect(&link->stream, link->host, (int)link->port, shipment->use_tls)) return link;
    close_link(link);
    return NULL;
}

/* Returns how many answers came. `accepted` may be NULL. */
static size_t exchange(Shipment *shipment, Stream *stream, const Buffer *requests, size_t count,
                       bool *accepted) {
    shipment->failure = "writing";
    if (!stream_write(stream, buffer_slice(requests))) return 0;
    shipment->failure = "reading";
    for (size_t i = 0; i < count; i++) {
        Slice line;
        if (!stream_read_line(stream, &line)) return i;
        bool is_good = slice_equal(line, S("+OK")) || slice_has_prefix(line, S(":"));
        if (accepted) accepted[i] = is_good;
        if (is_good || shipment->refusal.length) continue;
        buffer_printf(&shipment->refusal, "ERR Target instance replied with error: %.*s",
                      SLICE_PRINT(slice_from(line, slice_has_prefix(line, S("-")))));
    }
    shipment->failure = NULL;
    return count;
}

/* Keeps or closes the link. Returns false if it turned out to have been closed already. No key is
 * sent until the opening has succeeded, so none can land in the wrong database. */
static bool converse(Shipment *shipment, Link *link) {
    Stream *stream = &link->stream;
    stream->timeout_ms = shipment->timeout_ms;
    size_t answers = exchange(shipment, stream, &shipment->opening, shipment->opening_count, NULL);
    if (!shipment->failure && !shipment->refusal.length) {
        exchange(shipment, stream, &shipment->requests, shipment->request_count,
                 shipment->accepted);
    }
    bool was_open = answers || stream->timed_out;
    (shipment->failure ? close_link : keep)(link);
    return was_open;
}

void shipment_send(Shipment *shipment) {
    mem_free(shipment->accepted);
    shipment->accepted = mem_alloc_zeroed(shipment->request_count * sizeof(bool));
    Link *link = take_kept(shipment);
    if (!link || !converse(shipment, link)) {
        shipment->failure = "writing";
        if ((link = connect_for(shipment))) converse(shipment, link);
    }
    buffer_free(&shipment->requests);
    shipment->request_count = 0;
}

void shipment_free(Shipment *shipment) {
    mem_free(shipment->host);
    mem_free(shipment->accepted);
    buffer_free(&shipment->opening);
    buffer_free(&shipment->requests);
    buffer_free(&shipment->refusal);
}
