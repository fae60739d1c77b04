#include "dispatch/routes.h"

#include "config/cluster.h"

static Routes *current;

const char *endpoint_ip(const Endpoint *endpoint, const Client *client) {
    const char *own = client->traits & CLIENT_IPV6 ? endpoint->client_ipv6 : endpoint->client_ipv4;
    return *own ? own : endpoint->ip;
}

const char *endpoint_host(const Endpoint *endpoint, const Client *client) {
    switch (cluster_settings.endpoint_type) {
    case ENDPOINT_IP: return endpoint_ip(endpoint, client);
    case ENDPOINT_HOSTNAME: return *endpoint->hostname ? endpoint->hostname : "?";
    default: return "";
    }
}

unsigned endpoint_port(const Endpoint *endpoint, const Client *client) {
    return client->traits & CLIENT_TLS ? endpoint->tls_port : endpoint->port;
}

Routes *routes_new(size_t node_count) {
    Routes *routes = mem_alloc_zeroed(sizeof *routes + node_count * sizeof(Endpoint));
    routes->myself = routes->my_primary = ROUTE_NOBODY;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        routes->owner[slot] = routes->migrating_to[slot] = ROUTE_NOBODY;
    }
    return routes;
}

void routes_install(Routes *routes) {
    mem_free(current);
    current = routes;
}
