#include "call/foreign.h"

bool command_is_foreign(Slice name) {
    static const char *const names[] = {"arcount",      "ardel",      "ardelrange",
                                        "arget",        "argetrange", "argrep",
                                        "arinfo",       "arinsert",   "arlastitems",
                                        "arlen",        "armget",     "armset",
                                        "arnext",       "arop",       "arring",
                                        "arscan",       "arseek",     "arset",
                                        "module",       "pfdebug",    "pfselftest",
                                        "script|debug", "vadd",       "vcard",
                                        "vdim",         "vemb",       "vgetattr",
                                        "vinfo",        "vismember",  "vlinks",
                                        "vrandmember",  "vrange",     "vrem",
                                        "vsetattr",     "vsim",       "xcfgset",
                                        "xidmprecord",  "xnack",      "cluster|migration"};
    const char *bar = memchr(name.data, '|', name.length);
    Slice command = bar ? slice_head(name, (size_t)(bar - name.data)) : name;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (slice_is(name, names[i]) || slice_is(command, names[i])) return true;
    }
    return false;
}
