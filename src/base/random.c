#include "base/random.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

#include "base/check.h"

static _Thread_local uint64_t counter;

uint64_t random_next(void) {
    if (UNLIKELY(!counter)) random_secure_bytes(&counter, sizeof counter);
    return random_step(&counter);
}

void random_secure_bytes(void *out, size_t length) {
    for (size_t done = 0; done < length;) {
        ssize_t got = getrandom((char *)out + done, length - done, 0);
        if (got < 0 && errno != EINTR) panic("getrandom: %s", strerror(errno));
        if (got > 0) done += (size_t)got;
    }
}

void random_secure_hex(char *out, size_t digits) {
    random_secure_bytes(out, digits);
    for (size_t i = 0; i < digits; i++) out[i] = "0123456789abcdef"[out[i] & 0xf];
    out[digits] = '\0';
}
