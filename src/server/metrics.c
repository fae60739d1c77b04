#include "server/metrics.h"

void metrics_serve(Client *client) {
    client_drop(client);
}
