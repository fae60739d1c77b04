/* The little of HTTP that the metrics port needs: one request, then the connection closes. */
#pragma once

#include "base/slice.h"

enum { HTTP_LONGEST_REQUEST = 16 * 1024 };

typedef enum HttpRequest {
    HTTP_INCOMPLETE,
    HTTP_GET_METRICS,
    HTTP_HEAD_METRICS,
    HTTP_MALFORMED,
    HTTP_OTHER_PATH,
    HTTP_OTHER_METHOD,
    HTTP_TOO_LONG,
} HttpRequest;

HttpRequest http_parse(Slice input);
