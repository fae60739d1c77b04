/* The figures in Prometheus's text format, under the names that redis_exporter gives them. */
#pragma once

#include "base/buffer.h"

/* Inside the gate. */
void exposition_write(Buffer *out);
