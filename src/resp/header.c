#include "resp/header.h"

ReadyHeader ready_headers[READY_HEADERS];

void headers_init(void) {
    for (size_t number = 0; number < READY_HEADERS; number++) {
        char text[HEADER_ROOM];
        size_t length = (size_t)(crlf_write(format_uint64(text, number)) - text);
        memcpy(ready_headers[number].text, text, length);
        ready_headers[number].length = (uint8_t)length;
    }
}
