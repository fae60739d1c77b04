#include "report/info.h"

#include <math.h>

#include "base/integer.h"
#include "report/sections.h"

/* Room for any value but a text, and for the marks around it. */
enum { VALUE_ROOM = INTEGER_TEXT_SIZE + 16 };

typedef struct Info {
    Report report;
    Buffer *out;
} Info;

/* As "%.*f", for up to six decimals, at a tenth of its cost. With three or fewer the product is
 * exact in a long double, so it rounds as printf does. */
static char *format_real(char *to, double value, int decimals) {
    static const uint32_t scales[] = {1, 10, 100, 1000, 10000, 100000, 1000000};
    uint32_t scale = scales[decimals];
    if (value < 0) *to++ = '-';
    uint64_t units = (uint64_t)llrintl(MIN(fabsl(value) * scale, (long double)INT64_MAX));
    to = format_uint64(to, units / scale);
    if (!decimals) return to;
    /* The leading 1 keeps the fraction's zeros, and makes way for the point. */
    char *end = format_uint64(to, scale + units % scale);
    *to = '.';
    return end;
}

static char *format_human(char *to, uint64_t bytes) {
    unsigned steps = (unsigned)(63 - __builtin_clzll(bytes | 1)) / 10;
    to = format_real(to, (double)bytes / (double)((uint64_t)1 << (10 * steps)), steps ? 2 : 0);
    *to++ = "BKMGTPE"[steps];
    return to;
}

/* Users choose some texts and names, which must not pass for INFO's own syntax. */
static char *format_text(char *to, Slice text) {
    for (size_t i = 0; i < text.length; i++) {
        char c = text.data[i];
        *to++ = (char)(c == '\r' || c == '\n' ? ' ' : c);
    }
    return to;
}

static char *format_name(char *to, Slice name) {
    for (size_t i = 0; i < name.length; i++) {
        char c = name.data[i];
        *to++ = (char)(c == '#' || c == ':' || c == '\r' || c == '\n' || !c ? '_' : c);
    }
    return to;
}

static char *format_value(char *to, const Value *value) {
    switch (value->kind) {
    case VALUE_NUMBER: return format_int64(to, value->number);
    case VALUE_HUMAN: return format_human(to, (uint64_t)value->number);
    case VALUE_REAL: return format_real(to, value->real, value->decimals);
    case VALUE_PERCENT: return slice_copy(format_real(to, value->real, value->decimals), S("%"));
    default: return format_text(to, (Slice){value->text, value->length});
    }
}

static ALWAYS_INLINE void write_figure(Buffer *out, const Figure *figure, char mark, Slice end) {
    Slice name = slice_of(figure->name);
    char *to = buffer_reserve(out, name.length + figure->value.length + VALUE_ROOM);
    to = slice_copy(to, name);
    *to++ = mark;
    to = slice_copy(format_value(to, &figure->value), end);
    out->length = (size_t)(to - out->data);
}

static void write_member(Buffer *out, const Member *member, const Figure *figures, size_t count) {
    buffer_append(out, slice_of(member->prefix));
    format_name(buffer_reserve(out, member->name.length), member->name);
    out->length += member->name.length;
    buffer_append_byte(out, ':');
    for (const Figure *figure = figures; figure < figures + count; figure++) {
        if (figure->name) write_figure(out, figure, '=', S(","));
    }
    if (out->data[out->length - 1] == ',') out->length--;
    buffer_append(out, S("\r\n"));
}

static void render(Report *report, const Member *member, const Figure *figures, size_t count) {
    Buffer *out = CONTAINER_OF(report, Info, report)->out;
    if (member) {
        if (member->prefix) write_member(out, member, figures, count);
        return;
    }
    for (const Figure *figure = figures; figure < figures + count; figure++) {
        if (figure->name) write_figure(out, figure, ':', S("\r\n"));
    }
}

static bool is_wanted(const Section *section, const Slice *names, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (slice_is(names[i], section->name) ||
            (!section->is_own && (slice_is(names[i], "all") || slice_is(names[i], "everything"))) ||
            (section->by_default && slice_is(names[i], "default"))) {
            return true;
        }
    }
    return !count && section->by_default;
}

void info_write(Buffer *out, const Slice *names, size_t count) {
    Info info = {{render}, out};
    for (const Section *section = sections; section->name; section++) {
        if (!is_wanted(section, names, count)) continue;
        buffer_append(out, out->length ? S("\r\n# ") : S("# "));
        buffer_append(out, slice_of(section->title));
        buffer_append(out, S("\r\n"));
        if (section->report) section->report(&info.report);
    }
    survey_free(&info.report.survey);
}
