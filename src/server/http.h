/* The little of HTTP that the metrics port needs: one request, then the connection closes. */
#pragma once

#include "base/slice.h"

enum { HTTP_LONGEST_REQUEST = 16 * 1024 };

typedef enum HttpKind {
    HTTP_INCOMPLETE,
    HTTP_GET,
    HTTP_HEAD,
    HTTP_OTHER_METHOD,
    HTTP_MALFORMED,
    HTTP_TOO_LONG,
} HttpKind;

typedef struct HttpRequest {
    HttpKind kind;
    Slice path; /* in the input, without the query */
} HttpRequest;

HttpRequest http_parse(Slice input);
