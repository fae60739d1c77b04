/* The format wants the samples of a metric together, and a scrape fails if a series comes twice. So
 * all are gathered first, by metric and by series, and written at the end. */
#include "report/exposition.h"

#include "base/integer.h"
#include "base/list.h"
#include "base/real.h"
#include "report/sections.h"

typedef struct Series {
    MapEntry entry; /* its name and labels, as they are written */
    ListNode node;
    double value;
} Series;

typedef struct Family {
    MapEntry entry;
    ListNode node, series;
    MetricKind kind;
} Family;

typedef struct Exposition {
    Report report;
    Map families, series;
    ListNode order;      /* of the families */
    Buffer labels, name; /* of the table and of the series at hand */
} Exposition;

static const struct {
    const char *type, *suffix;
    bool adds_up;
} kinds[] = {
    [METRIC_GAUGE] = {"gauge", ""},
    [METRIC_COUNTER] = {"counter", "", true},
    [METRIC_QUANTILE] = {"summary", ""},
    [METRIC_SUM] = {"summary", "_sum", true},
    [METRIC_COUNT] = {"summary", "_count", true},
};

static Slice metric_name(const Figure *figure) {
    return slice_of(figure->metric.name ? figure->metric.name : figure->name);
}

static double metric_value(const Figure *figure) {
    const Value *value = &figure->value;
    if (value->kind == VALUE_STATE) return value->good;
    double number = value->kind == VALUE_NUMBER ? (double)value->number : value->real;
    return figure->metric.kind == METRIC_QUANTILE ? number
                                                  : number / MAX(figure->metric.divisor, 1);
}

/* It leaves a comma at the end. */
static void add_label(Buffer *labels, Slice name, Slice text) {
    buffer_append(labels, name);
    buffer_append(labels, S("=\""));
    for (size_t i = 0; i < text.length; i++) {
        char c = text.data[i];
        if (c == '"' || c == '\\') buffer_append_byte(labels, '\\');
        /* The format takes only UTF-8, and a script can put any bytes in an error's code. */
        buffer_append_byte(labels, (char)(c >= ' ' && c <= '~' ? c : '_'));
    }
    buffer_append(labels, S("\","));
}

static Slice name_series(Exposition *exposition, const Figure *figure) {
    Buffer *name = &exposition->name;
    name->length = 0;
    buffer_append(name, metric_name(figure));
    buffer_append(name, slice_of(kinds[figure->metric.kind].suffix));
    if (!exposition->labels.length) return buffer_slice(name);
    buffer_append_byte(name, '{');
    buffer_append(name, buffer_slice(&exposition->labels));
    if (figure->metric.kind == METRIC_QUANTILE) {
        /* Adding zero turns -0 into 0, which a reader takes for the same quantile. */
        add_label(name, S("quantile"), DOUBLE_TEXT(figure->metric.quantile + 0.0));
    }
    name->data[name->length - 1] = '}';
    return buffer_slice(name);
}

/* Where two members have the same labels their counts add up, and the later one's levels stand. */
static void add_sample(Exposition *exposition, const Figure *figure) {
    MetricKind kind = figure->metric.kind;
    Family *family = map_obtain(&exposition->families, metric_name(figure), sizeof *family);
    if (!family->kind) list_append(&exposition->order, &family->node);
    family->kind = kind;
    Slice name = name_series(exposition, figure);
    Series *series = map_find(&exposition->series, name);
    if (!series) {
        series = map_add(&exposition->series, name, sizeof *series);
        list_append(&family->series, &series->node);
    }
    series->value = metric_value(figure) + (kinds[kind].adds_up ? series->value : 0);
}

static void render(Report *report, const Member *member, const Figure *figures, size_t count) {
    Exposition *exposition = CONTAINER_OF(report, Exposition, report);
    exposition->labels.length = 0;
    for (const Figure *figure = figures; figure < figures + count; figure++) {
        if (figure->metric.kind != METRIC_LABEL) continue;
        const Value *value = &figure->value;
        add_label(&exposition->labels, metric_name(figure),
                  value->kind == VALUE_NUMBER ? INTEGER_TEXT(value->number)
                                              : (Slice){value->text, value->length});
    }
    for (const Figure *figure = figures; figure < figures + count; figure++) {
        MetricKind kind = figure->metric.kind;
        if (kind != METRIC_NONE && kind != METRIC_LABEL) add_sample(exposition, figure);
    }
}

static void write_family(Buffer *out, Family *family) {
    buffer_printf(out, "# TYPE redis_%.*s %s\n", SLICE_PRINT(family->entry.name),
                  kinds[family->kind].type);
    LIST_FOR_EACH (node, &family->series) {
        const Series *series = CONTAINER_OF(node, Series, node);
        buffer_printf(out, "redis_%.*s %.15g\n", SLICE_PRINT(series->entry.name), series->value);
    }
}

void exposition_write(Buffer *out) {
    Exposition exposition = {{render}};
    for (const Section *section = sections; section->name; section++) {
        if (section->report) section->report(&exposition.report);
    }
    survey_free(&exposition.report.survey);
    report_incidents(&exposition.report);
    LIST_FOR_EACH (node, &exposition.order) write_family(out, CONTAINER_OF(node, Family, node));
    map_free(&exposition.families, NULL);
    map_free(&exposition.series, NULL);
    buffer_free(&exposition.labels);
    buffer_free(&exposition.name);
}
