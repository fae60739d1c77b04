/* The text of nodes.conf, in the form that Valkey and Redis read and write, and the lines of
 * CLUSTER NODES. It does no I/O. `unix_lead` turns a node's times into Unix milliseconds. */
#pragma once

#include "base/buffer.h"
#include "cluster/view.h"

/* Fills an empty view. Blank text leaves it so, which is no error. Otherwise false leaves it empty,
 * and names the line in `error`. With `tls`, a port of unstated kind is taken for the TLS one. */
bool nodes_file_parse(Slice text, bool tls, View *view, Buffer *error);

void nodes_file_print(Buffer *out, const View *view, int64_t unix_lead);

/* One line for a client that reaches the node at this address, without an ending. */
void nodes_file_describe(Buffer *out, const View *view, const Node *node, const char *ip,
                         unsigned port, int64_t unix_lead);
