#include "config/title.h"

#include "base/integer.h"
#include "base/memory.h"
#include "config/file.h"
#include "config/network.h"
#include "config/setting.h"
#include "config/tls.h"

TitleSettings title_settings;

enum { TITLE, LISTEN_ADDRESS, MODE, CONFIG_FILE, PORT, TLS_PORT, UNIX_SOCKET, BRACE, FIELDS };

static const char *const field_names[FIELDS] = {
    "{title}", "{listen-addr}", "{server-mode}", "{config-file}",
    "{port}",  "{tls-port}",    "{unixsocket}",  "{{"};

/* False at a field that is unknown. */
static bool fill_in(Slice template, const Slice values[FIELDS], Buffer *out) {
    while (template.length) {
        size_t field = 0;
        while (field < FIELDS && !slice_has_prefix(template, slice_of(field_names[field]))) field++;
        if (field == FIELDS && template.data[0] == '{') return false;
        buffer_append(out, field < FIELDS ? values[field] : slice_head(template, 1));
        template = slice_from(template, field < FIELDS ? strlen(field_names[field]) : 1);
    }
    return true;
}

static void write_listen_address(Buffer *out) {
    int64_t port = network_settings.port ? network_settings.port : tls_settings.port;
    const char *addresses = network_settings.bind;
    Slice first;
    if (!setting_next_word(&addresses, &first)) first = S("*");
    if (port) {
        buffer_printf(out, "%.*s:%d", SLICE_PRINT(first), (int)port);
    } else {
        buffer_printf(out, "unixsocket:%s", network_settings.unix_socket);
    }
}

void title_render(const char *program, Buffer *out) {
    Buffer address = {0};
    write_listen_address(&address);
    const Slice values[FIELDS] = {
        [TITLE] = slice_of(program),
        [LISTEN_ADDRESS] = buffer_slice(&address),
        [MODE] = S(""),
        [CONFIG_FILE] = *config_file_path() ? slice_of(config_file_path()) : S("-"),
        [PORT] = INTEGER_TEXT(network_settings.port),
        [TLS_PORT] = INTEGER_TEXT(tls_settings.port),
        [UNIX_SOCKET] = slice_of(network_settings.unix_socket),
        [BRACE] = S("{"),
    };
    fill_in(slice_of(title_settings.template), values, out);
    while (out->length && out->data[out->length - 1] == ' ') out->length--;
    buffer_free(&address);
}

static const char *parse_template(const char *text) {
    Slice blanks[FIELDS];
    for (size_t i = 0; i < FIELDS; i++) blanks[i] = S("");
    Buffer trial = {0};
    bool valid = *text && fill_in(slice_of(text), blanks, &trial);
    buffer_free(&trial);
    if (!valid) return "template format is invalid or contains unknown variables";
    mem_free(title_settings.template);
    title_settings.template = mem_copy_text(slice_of(text));
    return NULL;
}

static void print_template(Buffer *out) {
    buffer_append(out, slice_of(title_settings.template));
}

static const Setting rows[] = {
    {"set-proc-title", "yes", FLAG(title_settings.enabled),
     "Show proc-title-template in ps, not the arguments. Secrets among them are hidden either way.",
     SETTING_IMMUTABLE},
    {"proc-title-template", "{title} {listen-addr} {server-mode}",
     CUSTOM(title_settings.template, parse_template, print_template),
     "It may also use {port}, {tls-port}, {unixsocket} and {config-file}."},
};
SETTING_TOPIC(rows);
