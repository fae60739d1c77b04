/* Puts the users that the settings name into force, before the first client comes. */
#include "acl/access.h"

#include "acl/file.h"
#include "acl/log.h"
#include "base/log.h"
#include "config/access.h"
#include "config/setting.h"
#include "server/service.h"

static const char *apply_password(void) {
    access_set_password(slice_of(access_settings.password));
    return NULL;
}

static const char *apply_log_length(void) {
    acl_log_trim((size_t)access_settings.log_length);
    return NULL;
}

static bool read_users(Map *users, Buffer *error) {
    if (!*access_settings.file) return acl_read_settings(users, error);
    if (!access_settings.user_lines) return acl_read_file(access_settings.file, users, error);
    buffer_printf(error, "Users come from either aclfile or 'user' lines, and both are given");
    return false;
}

static bool start(void) {
    setting_on_change(&access_settings.password, apply_password);
    setting_on_change(&access_settings.log_length, apply_log_length);
    Map users = {0};
    Buffer error = {0};
    bool good = read_users(&users, &error);
    if (good) {
        access_replace_users(&users);
    } else {
        log_warning("%s", buffer_text(&error));
    }
    if (good && *access_settings.password && !access_has_password()) {
        log_warning("requirepass is overridden: the default user is defined with nopass");
    }
    users_free(&users);
    user_lines_free();
    buffer_free(&error);
    return good;
}

const Service access_service = {.start = start};
