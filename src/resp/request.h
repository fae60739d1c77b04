/* The request parser. It works by cursor: arguments are slices of the input, and nothing moves. */
#pragma once

#include "base/buffer.h"

enum { CRLF = '\r' | '\n' << 8 };

static inline bool is_crlf(const char *at) {
    uint16_t pair;
    memcpy(&pair, at, sizeof pair);
    return pair == CRLF;
}

enum { SHORTEST_COUNT = sizeof "*1\r\n" - 1, SHORTEST_ARGUMENT = sizeof "$0\r\n\r\n" - 1 };

/* Reads "<marker><up to five digits>\r\n", or returns NULL. Every limit lies above five digits.
 * SHORTEST_ARGUMENT bytes must be there. The last digit of one or two, the usual cases, is checked
 * and read in a single word: what is left after taking the expected bytes out must be small. */
static ALWAYS_INLINE const char *request_quick_length(const char *at, const char *end, char marker,
                                                      size_t *length) {
    uint32_t rest = load32(at) ^ ((uint32_t)marker | '0' << 8 | CRLF << 16);
    uint32_t value = rest >> 8 | rest << 24;
    if (value <= 9) {
        *length = value;
        return at + 4;
    }
    value &= 0xff0000ff; /* the marker's difference, and the first digit */
    if (UNLIKELY(value - 1 > 8)) return NULL;
    uint32_t digit = load32(at + 1) >> 8 ^ ('0' | CRLF << 8);
    if (LIKELY(digit <= 9)) {
        *length = value * 10 + digit;
        return at + 5;
    }
    for (at += 2; end - at >= 3; at++) {
        digit = (uint8_t)*at - (uint32_t)'0';
        if (UNLIKELY(digit > 9)) break;
        value = value * 10 + digit;
        if (is_crlf(at + 1)) {
            *length = value;
            return at + 3;
        }
        if (UNLIKELY(value > 9999)) break;
    }
    return NULL;
}

/* Parses the usual request: a whole, well-formed array of 1 to `room` arguments of modest size.
 * Returns where it ends, or NULL for anything else, which request_parse() then decides. */
static ALWAYS_INLINE const char *request_parse_quick(const char *at, const char *end, Slice *argv,
                                                     size_t room, size_t *argc) {
    size_t count;
    if (UNLIKELY(end - at < SHORTEST_COUNT + SHORTEST_ARGUMENT)) return NULL;
    at = request_quick_length(at, end, '*', &count);
    if (UNLIKELY(!at || count - 1 >= room)) return NULL;
    *argc = count;
    do {
        size_t length;
        if (UNLIKELY(at > end - SHORTEST_ARGUMENT)) return NULL;
        at = request_quick_length(at, end, '$', &length);
        if (UNLIKELY(!at || (uintptr_t)at + length + 2 > (uintptr_t)end)) return NULL;
        if (UNLIKELY(!is_crlf(at + length))) return NULL;
        *argv++ = (Slice){at, length};
        at += length + 2;
    } while (--count);
    return at;
}

typedef enum ParseStatus { PARSE_DONE, PARSE_INCOMPLETE, PARSE_ERROR } ParseStatus;

typedef struct RequestLimits {
    size_t longest_argument; /* never taken above 4 GiB, which is all that a stored length holds */
    bool unauthenticated;    /* allows only the few short arguments that logging in takes */
} RequestLimits;

/* How much of an incomplete request has been checked, so that one arriving in many pieces costs
 * no more than one arriving whole. Zeroed at the start of a request. */
typedef struct RequestProgress {
    size_t checked;
    size_t arguments_left;
} RequestProgress;

/* Reusable; request_free() releases what it has gathered. */
typedef struct Request {
    SliceList arguments; /* none for a blank line or an empty array */
    size_t size;         /* bytes of input taken */
    bool is_inline;
    char error[48]; /* after PARSE_ERROR: the words that follow "Protocol error: " */
    Buffer unquoted;
} Request;

/* Parses the request at the start of `input`, whatever its form. A declared length reserves no
 * memory: the arguments are gathered only once all of them have arrived. */
ParseStatus request_parse(Request *request, Slice input, RequestLimits limits,
                          RequestProgress *progress);

void request_free(Request *request);

/* The size of a command as an array of bulk strings, and the writing of it. */
size_t request_size(const Slice *argv, size_t argc);
void request_write(Buffer *out, const Slice *argv, size_t argc);

#define WRITE_REQUEST(out, ...)                                                                    \
    do {                                                                                           \
        const Slice request[] = {__VA_ARGS__};                                                     \
        request_write(out, request, COUNT_OF(request));                                            \
    } while (0)
