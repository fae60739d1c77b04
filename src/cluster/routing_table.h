/* The view, as the workers and their clients need it. */
#pragma once

#include "cluster/machine.h"
#include "dispatch/routes.h"

Endpoint node_endpoint(const Node *node);
Routes *routing_table_of(const Membership *self);
