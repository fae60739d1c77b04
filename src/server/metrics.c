#include "server/metrics.h"

#include "report/exposition.h"
#include "report/readiness.h"
#include "server/http.h"

#define STATUS_OK "200 OK"

/* Each writes the body and returns the status. */
typedef const char *(*Page)(Buffer *body);

static const char *write_metrics(Buffer *body) {
    executor_enter_to_serve();
    exposition_write(body);
    executor_leave();
    return STATUS_OK;
}

/* That a worker has come to answer is all that it claims. */
static const char *write_health(Buffer *body) {
    buffer_append(body, S("alive\n"));
    return STATUS_OK;
}

static const char *write_readiness(Buffer *body) {
    executor_enter_to_serve();
    const char *obstacle = readiness_obstacle();
    executor_leave();
    buffer_printf(body, "%s\n", obstacle ? obstacle : "ready");
    return obstacle ? "503 Service Unavailable" : STATUS_OK;
}

static Page page_at(Slice path) {
    if (slice_equal(path, S("/metrics"))) return write_metrics;
    if (slice_equal(path, S("/healthz"))) return write_health;
    return slice_equal(path, S("/readyz")) ? write_readiness : NULL;
}

static const char *refuse(Buffer *body, const char *status) {
    buffer_printf(body, "%s. This port serves GET /metrics, /healthz and /readyz.\n", status);
    return status;
}

static const char *answer(HttpRequest request, Buffer *body) {
    if (request.kind == HTTP_MALFORMED) return refuse(body, "400 Bad Request");
    if (request.kind == HTTP_TOO_LONG) return refuse(body, "431 Request Header Fields Too Large");
    Page page = page_at(request.path);
    if (!page) return refuse(body, "404 Not Found");
    return request.kind == HTTP_OTHER_METHOD ? refuse(body, "405 Method Not Allowed") : page(body);
}

void metrics_serve(Client *client) {
    HttpRequest request = http_parse(input_pending(&client->input));
    if (request.kind == HTTP_INCOMPLETE || client_is(client, CLIENT_CLOSING)) return;
    Buffer head = {0}, body = {0};
    const char *status = answer(request, &body);
    buffer_printf(&head,
                  "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                  "Content-Length: %zu\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n",
                  status, body.length);
    reply_raw(&client->reply, buffer_slice(&head));
    if (request.kind != HTTP_HEAD) reply_raw(&client->reply, buffer_slice(&body));
    client_set(client, CLIENT_LEAVING);
    buffer_free(&head);
    buffer_free(&body);
}
