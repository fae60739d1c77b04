#include "config/access.h"

#include "base/memory.h"
#include "config/setting.h"

AccessSettings access_settings;

static UserLine **user_lines_end = &access_settings.user_lines;

void user_lines_add(const char *source, size_t number, const Slice *words, size_t count) {
    UserLine *line = *user_lines_end = NEW(UserLine);
    *line = (UserLine){.source = source ? mem_copy_text(slice_of(source)) : NULL,
                       .number = number,
                       .words = mem_copy_slices(words, count),
                       .count = count};
    user_lines_end = &line->next;
}

void user_lines_free(void) {
    for (UserLine *line; (line = access_settings.user_lines);) {
        access_settings.user_lines = line->next;
        mem_free(line->source);
        mem_free(line->words);
        mem_free(line);
    }
    user_lines_end = &access_settings.user_lines;
}

static const Setting rows[] = {
    {"requirepass", "", TEXT(access_settings.password),
     "The default user's password; empty for none.", SETTING_SECRET | SETTING_APPLIED_LAST},
    {"aclfile", "", TEXT(access_settings.file),
     "The file of users, which ACL LOAD reads and ACL SAVE writes.", SETTING_IMMUTABLE},
    {"acllog-max-len", "128", INTEGER(access_settings.log_length, 0, INT64_MAX),
     "Refusals for ACL LOG to remember."},
    {"acl-pubsub-default", "resetchannels",
     CHOICE(access_settings.channel_default, "allchannels", "resetchannels"),
     "Whether a new user may use every channel, or none."},
};
SETTING_TOPIC(rows);
