/* Settings: passwords and users. */
#pragma once

#include "base/slice.h"

typedef enum ChannelDefault { CHANNELS_ALL, CHANNELS_NONE } ChannelDefault;

/* A `user` line. Its rules can be understood only once the command table is built. */
typedef struct UserLine {
    struct UserLine *next;
    char *source; /* the file's path, or NULL for the command line */
    size_t number;
    Slice *words; /* the name, then the rules */
    size_t count;
} UserLine;

typedef struct AccessSettings {
    char *password;
    char *file;
    int64_t log_length;
    int channel_default;  /* a ChannelDefault */
    UserLine *user_lines; /* in the order given */
} AccessSettings;

extern AccessSettings access_settings;

void user_lines_add(const char *source, size_t number, const Slice *words, size_t count);
void user_lines_free(void);
