/* Whether a client that came now would be served. */
#pragma once

/* Inside the gate, also in an interlude. NULL, or else why not: a word, a colon and a sentence. */
const char *readiness_obstacle(void);
