/* Which certificates are in use, and when they expire. */
#pragma once

#include "base/compiler.h"

enum { LONGEST_SERIAL_DIGITS = 128 }; /* the standard allows 40 */

/* Zeroed, it says that there is none. */
typedef struct Certificate {
    char serial[LONGEST_SERIAL_DIGITS + 1]; /* hexadecimal */
    int64_t expires_at;                     /* Unix seconds */
} Certificate;

typedef struct CertificateSet {
    Certificate server, client, authority;
} CertificateSet;

/* The first in a PEM file. A path may be empty, and what can't be read is passed over. */
Certificate certificate_first(const char *path);

/* The one that expires first, of those in a PEM file and in the files of a folder. */
Certificate certificate_first_to_expire(const char *path, const char *folder);
