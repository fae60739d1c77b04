/* brisk-server --preflight HOST PORT: lists what Brisk would not take of a running server. It only
 * reads, and lets Brisk's own tables and parsers judge. Credentials come from the environment,
 * which other users can't see. */
#pragma once

typedef enum PreflightStatus {
    PREFLIGHT_CLEAR,
    PREFLIGHT_REFUSED,    /* Brisk would not take something */
    PREFLIGHT_FAILED,     /* the server could not be asked */
    PREFLIGHT_INCOMPLETE, /* nothing is refused, but the server kept something back */
} PreflightStatus;

/* `arguments` follow the option. It overwrites this process's settings, so only exit may follow. */
PreflightStatus preflight_run(char *const *arguments, int count);
