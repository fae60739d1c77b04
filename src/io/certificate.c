#include "io/certificate.h"

#include <dirent.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/buffer.h"

static void keep_if_earlier(Certificate *earliest, const X509 *candidate) {
    struct tm end;
    if (!ASN1_TIME_to_tm(X509_get0_notAfter(candidate), &end)) return;
    int64_t expires_at = timegm(&end);
    if (*earliest->serial && earliest->expires_at <= expires_at) return;
    BIGNUM *number = ASN1_INTEGER_to_BN(X509_get0_serialNumber(candidate), NULL);
    char *serial = number ? BN_bn2hex(number) : NULL;
    if (serial) {
        snprintf(earliest->serial, sizeof earliest->serial, "%s", serial);
        earliest->expires_at = expires_at;
    }
    OPENSSL_free(serial);
    BN_free(number);
}

static void read_file(Certificate *earliest, const char *path, size_t most) {
    struct stat status;
    /* Opening a pipe could wait for ever. */
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return;
    BIO *file = BIO_new_file(path, "r");
    /* The empty passphrase keeps OpenSSL from asking at the terminal. */
    for (X509 *next; file && most-- && (next = PEM_read_bio_X509_AUX(file, NULL, NULL, ""));) {
        keep_if_earlier(earliest, next);
        X509_free(next);
    }
    BIO_free(file);
    ERR_clear_error();
}

Certificate certificate_first(const char *path) {
    Certificate first = {0};
    read_file(&first, path, 1);
    return first;
}

Certificate certificate_first_to_expire(const char *path, const char *folder) {
    Certificate earliest = {0};
    read_file(&earliest, path, SIZE_MAX);
    DIR *listing = opendir(folder);
    if (!listing) return earliest;
    Buffer inner = {0};
    for (const struct dirent *entry; (entry = readdir(listing));) {
        inner.length = 0;
        buffer_printf(&inner, "%s/%s", folder, entry->d_name);
        read_file(&earliest, buffer_text(&inner), SIZE_MAX);
    }
    buffer_free(&inner);
    closedir(listing);
    return earliest;
}
