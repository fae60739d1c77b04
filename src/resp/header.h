/* The "<marker><number>\r\n" that opens nearly everything in RESP. */
#pragma once

#include "base/integer.h"

enum { HEADER_ROOM = 24, READY_HEADERS = 1024 };

/* The digits and CRLF of a small number, with their count in the last byte. */
typedef struct ReadyHeader {
    char text[7];
    uint8_t length;
} ReadyHeader;

extern ReadyHeader ready_headers[READY_HEADERS];

void headers_init(void);

static ALWAYS_INLINE char *crlf_write(char *at) {
    at[0] = '\r';
    at[1] = '\n';
    return at + 2;
}

/* Needs HEADER_ROOM bytes, and may scribble on all of them. Returns where the header ends. */
static ALWAYS_INLINE char *header_write(char *at, char marker, size_t number) {
    *at++ = marker;
    if (UNLIKELY(number >= READY_HEADERS)) return crlf_write(format_uint64(at, number));
    size_t length = ready_headers[number].length;
    memcpy(at, &ready_headers[number], sizeof(ReadyHeader));
    return at + length;
}

/* Needs HEADER_ROOM + 2 bytes more than the content. */
static ALWAYS_INLINE char *bulk_write(char *at, Slice content) {
    return crlf_write(slice_copy(header_write(at, '$', content.length), content));
}
