#include "io/backend.h"

#include <sys/ioctl.h>
#include <sys/socket.h>

enum { LARGEST_SURPLUS = 1024 * 1024 };

void backend_receive_surplus(EventBatch *batch, Link *link) {
    int arrived;
    if (batch->surplus || batch->count == LOOP_MOST_EVENTS) return;
    if (ioctl(link->fd, FIONREAD, &arrived) != 0 || arrived <= 0) return;
    size_t most = MIN((size_t)arrived, LARGEST_SURPLUS);
    batch->surplus = blob_exempt(blob_new(LOOP_HEADROOM + most));
    char *data = batch->surplus->data + LOOP_HEADROOM;
    ssize_t length = recv(link->fd, data, most, 0);
    if (length > 0) batch_add(batch, (Event){EVENT_RECEIVED, link, data, (size_t)length});
}
