/* Settings: snapshots. */
#include "config/setting.h"

static char *save_rules;

static const Setting rows[] = {
    {"save", "", TEXT(save_rules), "When to take a snapshot.", SETTING_WORDS | SETTING_NO_EFFECT},
};
SETTING_TOPIC("Persistence", rows);
