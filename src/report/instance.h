/* What a report says of this process. It changes behind the exclusive gate. */
#pragma once

#include <limits.h>
#include <sys/utsname.h>

#include "base/lock.h"
#include "io/certificate.h"

enum { RUN_ID_DIGITS = 40, BUILD_ID_DIGITS = 16 };

typedef struct Instance {
    int64_t started_at; /* monotonic milliseconds */
    int pid;
    size_t system_memory;
    char run_id[RUN_ID_DIGITS + 1];
    char build_id[BUILD_ID_DIGITS + 1];
    char system[sizeof(struct utsname)];
    char executable[PATH_MAX];

    /* server/ keeps these current. */
    bool listens_on_tcp, listens_on_unix, listens_on_tls;
    CertificateSet certificates;
    Lock certificates_lock; /* worker 0 also renews them inside the shared gate */
} Instance;

extern Instance instance;

/* Once the process has detached, if it does. */
void instance_init(void);
