#include "runtime/page/axis.h"

#include "base/dates.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define MARGIN 0.04
/* Differences between values of this size are still finite. */
#define FARTHEST (DBL_MAX / 4)

plot_axis axis_empty(const char *title) {
    return (plot_axis){.title = title, .low = INFINITY, .high = -INFINITY};
}

void axis_cover(plot_axis *axis, double value) {
    if (!isfinite(value))
        return;
    axis->low = fmin(axis->low, value);
    axis->high = fmax(axis->high, value);
}

plot_axis axis_settled(plot_axis axis) {
    if (!(axis.low <= axis.high))
        axis.low = axis.high = 0;
    axis.low = fmin(fmax(axis.low, -FARTHEST), FARTHEST);
    axis.high = fmin(fmax(axis.high, -FARTHEST), FARTHEST);
    axis.is_log &= axis.low > 0 && axis.high > 2 * axis.low;
    double size = fmax(fabs(axis.low), fabs(axis.high)), length = axis.high - axis.low;
    if (length > fmax(size * 1e-14, 1e-300))
        return axis;
    double reach = length > 0 ? fmax(size * 1e-14, 1e-300) : axis.is_whole ? 1 : size / 10;
    reach = reach > 1e-301 ? fmax(reach, size * 1e-14) : 1;
    axis.low -= reach;
    axis.high += reach;
    return axis;
}

plot_axis axis_padded(plot_axis axis) {
    axis = axis_settled(axis);
    double factor = axis.is_log ? exp(MARGIN * (log(axis.high) - log(axis.low))) : 1;
    double margin = axis.is_log ? 0 : MARGIN * (axis.high - axis.low);
    axis.low = axis.low / factor - margin;
    axis.high = axis.high * factor + margin;
    return axis;
}

double axis_fraction(const plot_axis *axis, double value) {
    double fraction = axis->is_log
                          ? (log(value) - log(axis->low)) / (log(axis->high) - log(axis->low))
                          : (value - axis->low) / (axis->high - axis->low);
    return fmin(fmax(fraction, 0), 1);
}

/* Has the digits down to the given power of ten. */
static const char *tick_label(job *job, double value, double largest, int place) {
    if (value == 0)
        return "0";
    if (largest >= 1e-3 && largest < 1e6)
        return job_format(job, "%.*f", MAX(-place, 0), value);
    int leading = (int)floor(log10(fabs(value)) + 1e-9);
    return job_format(job, "%.*fe%d", MAX(leading - place, 0), value / pow(10, leading), leading);
}

static void add_tick(axis_ticks *ticks, const plot_axis *axis, double value, const char *label) {
    double slack = axis->is_log ? 0 : 1e-9 * (axis->high - axis->low);
    if (value < axis->low - slack || value > axis->high + slack || ticks->count == AXIS_MOST_TICKS)
        return;
    ticks->values[ticks->count] = value;
    ticks->labels[ticks->count++] = label;
    ticks->longest_label = MAX(ticks->longest_label, strlen(label));
}

static axis_ticks log_ticks(job *job, const plot_axis *axis, size_t wanted) {
    static const double multiples[] = {1, 2, 5};
    axis_ticks ticks = {0};
    double decades = log10(axis->high) - log10(axis->low);
    int stride = (int)ceil(decades / (double)wanted), last = (int)ceil(log10(axis->high));
    size_t multiple_count = decades < 2 ? COUNT_OF(multiples) : 1;
    for (int power = (int)floor(log10(axis->low)); power <= last; power++)
        for (size_t m = 0; power % stride == 0 && m < multiple_count; m++) {
            double value = multiples[m] * pow(10, power);
            add_tick(&ticks, axis, value, tick_label(job, value, value, power));
        }
    return ticks;
}

enum { FARTHEST_DAY = 1000000, DATE_LENGTH = 10 };

/* The start of "2024-03-01", up to the year, the month or the day. */
static const char *date_label(job *job, double day, size_t length) {
    return job_format(job, "%.*s", (int)length, dates_text(job, day));
}

static bool has_dates(const plot_axis *axis, double low, double high) {
    return axis->is_date && fmax(fabs(low), fabs(high)) < FARTHEST_DAY;
}

/* The ticks are days, or the firsts of months or years. */
static axis_ticks date_ticks(job *job, const plot_axis *axis, size_t wanted) {
    static const int strides[] = {1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 6000, 24000};
    axis_ticks ticks = {0};
    double least = (axis->high - axis->low) / (double)wanted;
    if (least < DAYS_PER_MONTH / 2) {
        for (size_t i = 0; i <= wanted; i++) {
            double day = ceil(axis->low) + (double)i * ceil(least);
            add_tick(&ticks, axis, day, date_label(job, day, DATE_LENGTH));
        }
        return ticks;
    }
    const int *stride = strides;
    while (*stride * DAYS_PER_MONTH < least && stride + 1 < strides + COUNT_OF(strides))
        stride++;
    struct tm first = {0};
    (void)dates_split(axis->low, &first);
    int month = ((first.tm_year + 1900) * 12 + first.tm_mon) / *stride * *stride;
    for (size_t i = 0; i <= wanted + 1; i++, month += *stride) {
        struct tm parts = {.tm_year = month / 12 - 1900, .tm_mon = month % 12, .tm_mday = 1};
        double day = (double)timegm(&parts) / SECONDS_PER_DAY;
        add_tick(&ticks, axis, day, date_label(job, day, *stride < 12 ? 7 : 4));
    }
    return ticks;
}

const char *axis_label(job *job, const plot_axis *axis, double value) {
    return has_dates(axis, value, value) ? date_label(job, value, DATE_LENGTH)
                                         : job_format(job, "%.10g", value);
}

axis_ticks axis_choose_ticks(job *job, const plot_axis *axis, size_t wanted) {
    axis_ticks ticks = {0};
    if (axis->has_no_ticks)
        return ticks;
    if (has_dates(axis, axis->low, axis->high))
        return date_ticks(job, axis, wanted);
    if (axis->is_log)
        return log_ticks(job, axis, wanted);
    double least = fmax((axis->high - axis->low) / (double)wanted, axis->is_whole ? 1 : 0);
    int place = (int)floor(log10(least));
    double ratio = least / pow(10, place), multiple = ratio <= 1.2 ? 1 : ratio <= 2.5 ? 2 : 5;
    if (ratio > 6) {
        multiple = 1;
        place++;
    }
    double step = multiple * pow(10, place), first = floor(axis->low / step);
    double largest = fmax(fabs(axis->low), fabs(axis->high));
    for (int i = 0; i < AXIS_MOST_TICKS; i++) {
        double value = (first + i) * step;
        if (isfinite(value))
            add_tick(&ticks, axis, value, tick_label(job, value, largest, place));
    }
    return ticks;
}
