#include "cluster/machine.h"

#include <stdio.h>

#include "base/random.h"

enum { LONGEST_LOG_LINE = 512, SAVE_RETRY_MS = 1000 };

uint64_t machine_random(Membership *self, uint64_t bound) {
    return random_scale(random_step(&self->random), bound);
}

NodeId machine_random_id(Membership *self) {
    NodeId id = {0};
    for (size_t i = 0; i < NODE_ID_LENGTH; i++)
        id.text[i] = "0123456789abcdef"[machine_random(self, 16)];
    return id;
}

void machine_log(Membership *self, LogLevel level, const char *format, ...) {
    if (!self->host->log) return;
    char text[LONGEST_LOG_LINE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    self->host->log(self, level, text);
}

bool machine_save(Membership *self) {
    bool saved = self->host->save(self);
    self->changes = saved ? self->changes & ~(unsigned)CHANGED_FILE : self->changes | CHANGED_FILE;
    self->next_save = saved ? 0 : self->now + SAVE_RETRY_MS;
    return saved;
}

void machine_release_link(Membership *self, BusLink *link) {
    Node *node = link ? link->node : NULL;
    if (!node) return;
    link->node = NULL;
    if (link->inbound) {
        node->inbound_link = NULL;
    } else {
        node->link = NULL;
        if (!node->awaited_since) node->awaited_since = self->now;
    }
}

void machine_close_link(Membership *self, BusLink *link) {
    machine_release_link(self, link);
    if (link) self->host->close(self, link);
}

WireAddress machine_address_to_wire(const Membership *self, const NodeAddress *address) {
    bool tls = self->settings.tls;
    WireAddress wire = {"", tls ? address->tls_port : address->port,
                        tls ? address->port : address->tls_port, address->bus_port};
    memcpy(wire.ip, address->ip, NODE_IP_SIZE);
    return wire;
}

NodeAddress machine_address_from_wire(const Membership *self, const WireAddress *wire) {
    bool tls = self->settings.tls;
    NodeAddress address = {"", tls ? wire->other_port : wire->port,
                           tls ? wire->port : wire->other_port, wire->bus_port};
    memcpy(address.ip, wire->ip, NODE_IP_SIZE);
    return address;
}
