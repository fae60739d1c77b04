/* The server's figures, as data. A row of a table in sections/ says all there is about one: its
 * name in INFO, where its value comes from and of what kind it is, and its metric. INFO and the
 * metrics port are two renderers of the same tables. */
#pragma once

#include "base/clock.h"
#include "base/counters.h"
#include "report/survey.h"

typedef enum ValueKind {
    VALUE_NUMBER,
    VALUE_HUMAN, /* bytes, as in 1.50M */
    VALUE_REAL,
    VALUE_PERCENT,
    VALUE_TEXT,
    VALUE_STATE, /* a word in INFO, and 1 or 0 as a metric */
} ValueKind;

typedef struct Value {
    ValueKind kind;
    int decimals; /* that INFO shows of a real */
    union {
        int64_t number;
        double real;
        const char *text;
    };
    size_t length; /* of a text */
    bool good;     /* of a state */
} Value;

static inline Value text_value(ValueKind kind, Slice text, bool good) {
    return (Value){kind, .text = text.data, .length = text.length, .good = good};
}

static inline Value state_value(bool good, Slice if_good, Slice otherwise) {
    return text_value(VALUE_STATE, good ? if_good : otherwise, good);
}

typedef enum MetricKind {
    METRIC_NONE,
    METRIC_GAUGE,
    METRIC_COUNTER,
    METRIC_QUANTILE, /* these three make a summary */
    METRIC_SUM,
    METRIC_COUNT,
    METRIC_LABEL, /* the value labels all the metrics of its table */
} MetricKind;

typedef struct Metric {
    MetricKind kind;
    const char *name; /* without "redis_"; NULL if it is the figure's */
    double divisor;   /* if the unit is not INFO's */
    double quantile;
} Metric;

typedef struct Figure {
    const char *name; /* NULL if INFO lacks it */
    Value value;
    Metric metric;
} Figure;

/* clang-format off */
#define NUMBER(value)         {VALUE_NUMBER, .number = (int64_t)(value)}
#define HUMAN(bytes)          {VALUE_HUMAN, .number = (int64_t)(bytes)}
#define REAL(value, decimals) {VALUE_REAL, decimals, .real = (value)}
#define PERCENT(share)        {VALUE_PERCENT, 2, .real = 100 * (share)}
#define SLICE(slice)          text_value(VALUE_TEXT, (slice), false)
#define STRING(text)          SLICE(slice_of(text))
#define STATE(good, yes, no)  state_value((good), S(yes), S(no))
#define COUNTED(counter)      NUMBER(counter_total(counter))
#define GAUGED(gauge)         NUMBER(gauge_value(gauge))

/* Each takes the metric's name, or SAME_NAME, and perhaps a divisor. */
#define SAME_NAME             NULL
#define AS_GAUGE(...)         {METRIC_GAUGE, __VA_ARGS__}
#define AS_COUNTER(...)       {METRIC_COUNTER, __VA_ARGS__}
#define AS_LABEL(name)        {METRIC_LABEL, name}
/* clang-format on */

/* One of a family, such as the databases. INFO gives it one line, as in "db0:keys=1,expires=0". */
typedef struct Member {
    const char *prefix; /* NULL if INFO leaves it out */
    Slice name;
} Member;

/* A renderer embeds one. */
typedef struct Report {
    /* `member` is NULL for figures that stand alone. Nothing that it is given outlives the call. */
    void (*render)(struct Report *report, const Member *member, const Figure *figures,
                   size_t count);
    Survey survey;
} Report;

#define REPORT(report, figures) (report)->render(report, NULL, figures, COUNT_OF(figures))
#define REPORT_MEMBER(report, prefix, name, figures)                                               \
    (report)->render(report, &(Member){prefix, name}, figures, COUNT_OF(figures))

/* Zero if the whole is. */
static inline double share_of(double part, double whole) {
    return whole ? part / whole : 0;
}

static inline int64_t seconds_since(int64_t monotonic_ms) {
    return (clock_monotonic_ms() - monotonic_ms) / MS_PER_SECOND;
}
