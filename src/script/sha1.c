#include "script/sha1.h"

/* The direct interface hashes at once. Its successor first loads providers and looks one up. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

Slice sha1_text(char storage[SHA1_DIGITS], Slice content) {
    static const char digits[] = "0123456789abcdef";
    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA_CTX context;
    SHA1_Init(&context);
    SHA1_Update(&context, content.data, content.length);
    SHA1_Final(digest, &context);
    for (size_t i = 0; i < sizeof digest; i++) {
        storage[2 * i] = digits[digest[i] >> 4];
        storage[2 * i + 1] = digits[digest[i] & 0xf];
    }
    return (Slice){storage, SHA1_DIGITS};
}
