#include "runtime/page/spread.h"

#include "runtime/diagnostics/ranking.h"

#include <float.h>
#include <math.h>

enum { CURVE_POINTS = 120, MOST_SMOOTHED = 4000, MOST_COUNTED = 60, HISTOGRAM_BARS = 30 };
enum { FEWEST_JOINED = 5, FEWEST_IN_CROWD = 8 };
#define TAIL 0.001
/* In widths of the middle 80%. */
#define LONGEST_TAIL 1.5

spread spread_new(job *job, const double *values, size_t count) {
    double *kept = JOB_BLOCK(job, double, count), *sorted = JOB_BLOCK(job, double, count);
    uint32_t *origins = JOB_BLOCK(job, uint32_t, count), *places = JOB_BLOCK(job, uint32_t, count);
    spread made = {.sorted = sorted, .places = places, .is_whole = true};
    for (size_t i = 0; i < count; i++) {
        if (!(fabs(values[i]) < DBL_MAX / 8))
            continue;
        made.is_whole &= values[i] == rint(values[i]) && fabs(values[i]) < 1e15;
        origins[made.count] = (uint32_t)i;
        kept[made.count++] = values[i];
    }
    order_entry *entries = JOB_BLOCK(job, order_entry, 2 * count);
    order_values(kept, made.count, entries, entries + count);
    for (size_t i = 0; i < made.count; i++) {
        sorted[i] = kept[entries[i].index];
        places[i] = origins[entries[i].index];
    }
    job_block_free(job, entries);
    job_block_free(job, origins);
    job_block_free(job, kept);
    return made;
}

void spread_free(job *job, spread *spread) {
    job_block_free(job, spread->sorted);
    job_block_free(job, spread->places);
}

double spread_quantile(const spread *spread, double probability) {
    return spread->count ? order_quantile(spread->sorted, spread->count, probability) : NAN;
}

static size_t count_below(const spread *spread, double limit) {
    return order_count_below(spread->sorted, spread->count, limit);
}

static double share_of(const spread *spread, double value) {
    size_t equal = count_below(spread, nextafter(value, INFINITY)) - count_below(spread, value);
    return (double)equal / (double)MAX(spread->count, 1);
}

void spread_cover(const spread *spread, plot_axis *axis) {
    double low = spread_quantile(spread, 0.1), high = spread_quantile(spread, 0.9);
    double reach = high > low ? LONGEST_TAIL * (high - low) : INFINITY;
    if (spread->is_whole)
        reach = fmax(reach, MOST_COUNTED / 3.0);
    double tail = (double)spread->count * TAIL < 1 ? 0 : TAIL;
    low = fmax(spread_quantile(spread, tail), low - reach);
    high = fmin(spread_quantile(spread, 1 - tail), high + reach);
    axis_cover(axis, spread->is_whole ? floor(low) : low);
    axis_cover(axis, spread->is_whole ? ceil(high) : high);
}

static bool is_countable(const plot_axis *axis) {
    return axis->is_whole && axis->high >= axis->low && axis->high - axis->low < MOST_COUNTED;
}

/* Silverman's rule, with the scale taken from the narrowest stretch that holds a quarter of the
 * values if that is far smaller, so that separate modes are not smoothed into one. */
static double bandwidth(const spread *spread) {
    size_t quarter = spread->count / 4;
    double narrowest = INFINITY;
    for (size_t i = 0; quarter >= 10 && i + quarter < spread->count; i++)
        narrowest = fmin(narrowest, spread->sorted[i + quarter] - spread->sorted[i]);
    double scale = (spread_quantile(spread, 0.84) - spread_quantile(spread, 0.16)) / 2;
    return fmin(scale, 2.5 * narrowest) * pow((double)MIN(spread->count, MOST_SMOOTHED), -0.2);
}

/* The triweight kernel, whose reach is three standard deviations. */
static double kernel_density(const spread *spread, double x, double reach) {
    size_t stride = spread->count / MOST_SMOOTHED + 1;
    size_t end = count_below(spread, x + reach);
    double sum = 0;
    for (size_t i = count_below(spread, x - reach); i < end; i += stride) {
        double distance = (spread->sorted[i] - x) / reach, closeness = 1 - distance * distance;
        sum += closeness * closeness * closeness;
    }
    return sum * 35 / 32 * (double)stride / (double)spread->count / reach;
}

/* Values that crowd against an end suggest a bound there. */
static bool is_crowded(const spread *spread, double end, double reach) {
    size_t near = count_below(spread, end + reach / 3) - count_below(spread, end - reach / 3);
    return near >= MAX(spread->count / 100, FEWEST_IN_CROWD);
}

/* Mass that would spill past a bound is reflected. */
static size_t trace_density(const spread *spread, const plot_axis *x, plot_point *points) {
    if (spread->count == 0)
        return 0;
    double least = spread->sorted[0], most = spread->sorted[spread->count - 1];
    double seen = fmin(x->high, most) - fmax(x->low, least);
    double finest = fmax(2 * (seen > 0 ? seen : x->high - x->low) / CURVE_POINTS, 1e-300);
    double reach = fmax(3 * fmax(bandwidth(spread), spread->is_whole ? 0.8 : 0), finest);
    bool has_floor = least < most && is_crowded(spread, least, reach);
    bool has_ceiling = least < most && is_crowded(spread, most, reach);
    double low = fmax(x->low, has_floor ? least : least - reach);
    double high = fmin(x->high, has_ceiling ? most : most + reach);
    if (low > high)
        return 0;
    for (size_t i = 0; i < CURVE_POINTS; i++) {
        double at = low + (high - low) * ((double)i / (CURVE_POINTS - 1));
        points[i] = (plot_point){at, kernel_density(spread, at, reach)};
        points[i].y += has_floor ? kernel_density(spread, 2 * least - at, reach) : 0;
        points[i].y += has_ceiling ? kernel_density(spread, 2 * most - at, reach) : 0;
    }
    return CURVE_POINTS;
}

static size_t trace_shares(const spread *spread, const plot_axis *x, plot_point *points) {
    size_t count = (size_t)(floor(x->high) - ceil(x->low) + 1);
    for (size_t i = 0; i < count; i++) {
        double value = ceil(x->low) + (double)i;
        points[i] = (plot_point){value, share_of(spread, value)};
    }
    return count;
}

static void draw_shares(const plot *plot, const spread_layer *layer, const plot_point *points,
                        size_t count) {
    if (layer->area_class)
        plot_bars(plot, layer->area_class, points, count, 0.8, 0);
    if (!layer->area_class && count >= FEWEST_JOINED) {
        plot_line(plot, layer->line_class, points, count);
        return;
    }
    for (const plot_point *top = points; top < points + count; top++)
        if (top->y > 0)
            plot_segment(plot, layer->line_class, (plot_point){top->x - 0.4, top->y},
                         (plot_point){top->x + 0.4, top->y});
}

void spread_plot(page *page, plot_caption caption, plot_axis x, const spread_layer *layers,
                 size_t count) {
    x.is_whole = true;
    for (size_t k = 0; k < count; k++)
        x.is_whole &= layers[k].spread.is_whole;
    bool is_counted = is_countable(&x);
    plot_point *points = JOB_ARRAY(page->job, plot_point, count * CURVE_POINTS);
    size_t *lengths = JOB_ARRAY(page->job, size_t, count);
    plot_axis y = {.title = is_counted ? "probability" : "density"};
    x = is_counted ? x : axis_settled(x);
    for (size_t k = 0; k < count; k++) {
        plot_point *curve = points + k * CURVE_POINTS;
        lengths[k] = (is_counted ? trace_shares : trace_density)(&layers[k].spread, &x, curve);
        for (size_t i = 0; i < lengths[k]; i++)
            axis_cover(&y, 1.05 * curve[i].y);
    }
    x.low -= is_counted ? 0.6 : 0;
    x.high += is_counted ? 0.6 : 0;
    plot plot = plot_begin(page, caption, is_counted ? x : axis_padded(x), y);
    for (size_t k = 0; k < count; k++) {
        const plot_point *curve = points + k * CURVE_POINTS;
        if (is_counted) {
            draw_shares(&plot, &layers[k], curve, lengths[k]);
            continue;
        }
        if (layers[k].area_class)
            plot_area(&plot, layers[k].area_class, curve, NULL, lengths[k]);
        plot_line(&plot, layers[k].line_class, curve, lengths[k]);
    }
    plot_end(&plot);
}

plot spread_begin_histogram(page *page, plot_caption caption, plot_axis x, const char *counted,
                            const spread *spread) {
    axis_cover(&x, spread_quantile(spread, 0));
    axis_cover(&x, spread_quantile(spread, 1));
    x.is_whole = spread->is_whole;
    x = axis_settled(x);
    double width = (x.high - x.low) / HISTOGRAM_BARS * (1 + 1e-9);
    if (x.is_whole) {
        width = ceil((x.high - x.low + 1) / HISTOGRAM_BARS);
        x.low = floor(x.low) - 0.5;
    }
    plot_point bars[HISTOGRAM_BARS + 1];
    plot_axis y = {.title = counted, .high = 1, .is_whole = true};
    size_t count = 0;
    for (; count < COUNT_OF(bars) && x.low + (double)count * width <= x.high; count++) {
        double low = x.low + (double)count * width;
        size_t inside = count_below(spread, low + width) - count_below(spread, low);
        bars[count] = (plot_point){low + width / 2, (double)inside};
        axis_cover(&y, 1.05 * (double)inside);
    }
    x.high = x.low + (double)count * width;
    plot plot = plot_begin(page, caption, axis_padded(x), y);
    plot_bars(&plot, "area bars c0", bars, count, 0.9 * width, 0);
    return plot;
}
