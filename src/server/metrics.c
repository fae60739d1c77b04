#include "server/metrics.h"

#include "server/exposition.h"
#include "server/http.h"

void metrics_serve(Client *client) {
    static const char *const statuses[] = {
        [HTTP_GET_METRICS] = "200 OK",
        [HTTP_HEAD_METRICS] = "200 OK",
        [HTTP_MALFORMED] = "400 Bad Request",
        [HTTP_OTHER_PATH] = "404 Not Found",
        [HTTP_OTHER_METHOD] = "405 Method Not Allowed",
        [HTTP_TOO_LONG] = "431 Request Header Fields Too Large",
    };
    HttpRequest request = http_parse(input_pending(&client->input));
    if (request == HTTP_INCOMPLETE || client_is(client, CLIENT_CLOSING)) return;
    Buffer head = {0}, body = {0};
    if (request == HTTP_GET_METRICS || request == HTTP_HEAD_METRICS) {
        executor_stop_others();
        exposition_write(&body);
        executor_leave();
    } else {
        buffer_printf(&body, "%s. This port serves GET /metrics.\n", statuses[request]);
    }
    buffer_printf(&head,
                  "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                  "Content-Length: %zu\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n",
                  statuses[request], body.length);
    reply_raw(&client->reply, buffer_slice(&head));
    if (request != HTTP_HEAD_METRICS) reply_raw(&client->reply, buffer_slice(&body));
    client_set(client, CLIENT_LEAVING);
    buffer_free(&head);
    buffer_free(&body);
}
