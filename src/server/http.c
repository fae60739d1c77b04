#include "server/http.h"

/* Takes the text up to the mark off the front of `*rest`, and the mark too. */
static Slice take_until(Slice *rest, char mark) {
    const char *end = memchr(rest->data, mark, rest->length);
    Slice taken = end ? slice_head(*rest, (size_t)(end - rest->data)) : *rest;
    *rest = slice_from(*rest, taken.length + (end != NULL));
    return taken;
}

HttpRequest http_parse(Slice input) {
    Slice head = slice_head(input, HTTP_LONGEST_REQUEST);
    if (!head.length) return (HttpRequest){HTTP_INCOMPLETE};
    if (!memmem(head.data, head.length, "\n\r\n", 3) &&
        !memmem(head.data, head.length, "\n\n", 2)) {
        return (HttpRequest){head.length == HTTP_LONGEST_REQUEST ? HTTP_TOO_LONG : HTTP_INCOMPLETE};
    }
    Slice line = take_until(&head, '\n');
    Slice method = take_until(&line, ' ');
    Slice target = take_until(&line, ' ');
    if (!slice_has_prefix(line, S("HTTP/1."))) return (HttpRequest){HTTP_MALFORMED};
    Slice path = take_until(&target, '?');
    if (slice_equal(method, S("GET"))) return (HttpRequest){HTTP_GET, path};
    return (HttpRequest){slice_equal(method, S("HEAD")) ? HTTP_HEAD : HTTP_OTHER_METHOD, path};
}
