#include "cluster/routing_table.h"

Endpoint node_endpoint(const Node *node) {
    const NodeProfile *profile = node_profile(node);
    Endpoint endpoint = {
        .port = profile->client_port ? profile->client_port : node->address.port,
        .tls_port = profile->client_tls_port ? profile->client_tls_port : node->address.tls_port,
    };
    slice_copy(endpoint.ip, slice_of(node->address.ip));
    slice_copy(endpoint.client_ipv4, profile->labels[LABEL_CLIENT_IPV4]);
    slice_copy(endpoint.client_ipv6, profile->labels[LABEL_CLIENT_IPV6]);
    slice_copy(endpoint.hostname, profile->labels[LABEL_HOSTNAME]);
    return endpoint;
}

static RouteNode route_to(const Node *node) {
    return node ? (RouteNode)node->index : ROUTE_NOBODY;
}

Routes *routing_table_of(const Membership *self) {
    const View *view = &self->view;
    Routes *routes = routes_new(view->count);
    routes->down = self->is_down;
    routes->myself = route_to(view->myself);
    routes->my_primary = route_to(view->myself->primary);
    FOR_EACH_NODE (node, view) routes->nodes[node->index] = node_endpoint(node);
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        Transit transit = view_transit(view, slot);
        routes->owner[slot] = route_to(view->owners[slot]);
        routes->migrating_to[slot] = route_to(transit.migrating_to);
        routes->importing[slot] = transit.importing_from;
    }
    return routes;
}
