#include "runtime/report/prediction_page.h"

#include "base/printable.h"
#include "runtime/page/bands.h"
#include "runtime/report/prediction_layout.h"

#include <math.h>
#include <string.h>

enum { MOST_PLOTS = 12, MOST_BARS = 300, MOST_DOTS = 600, LEAST_HISTORY = 48, HISTORY_RATIO = 4 };

/* One number for each row: an outcome, or one of its columns. */
typedef struct {
    page *page;
    const prediction_picture *picture;
    const prediction_layout *layout;
    const char *name, *title;
    size_t count;
    const double *means, *lowers, *uppers;
    const outcome *fitted; /* NULL, or its values in the fitted rows. */
} drawing;

static band_point point_of(const drawing *d, size_t row) {
    return (band_point){d->layout->across.values[row], d->means[row], d->lowers[row],
                        d->uppers[row]};
}

/* A difference is read against zero. */
static plot_axis value_axis(const drawing *d) {
    plot_axis axis = axis_empty(d->title);
    axis_cover(&axis, d->picture->is_contrast ? 0 : NAN);
    return axis;
}

static const double *fitted_times(const drawing *d) {
    const constant_data *data = &d->picture->data;
    size_t rows = d->fitted->shape.extents[0];
    if (!d->layout->across.axis.is_date)
        return d->picture->continues ? predictors_numbered(d->page->job, "row", rows).values : NULL;
    for (const constant_datum *own = data->items; own < data->items + data->count; own++)
        if (d->layout->variable && strcmp(own->name, d->layout->variable) == 0 &&
            shape_size(&own->shape) == rows)
            return own->values;
    return NULL;
}

/* The latest fitted rows: enough to show the pattern, but not so many as to dwarf the forecast. */
static size_t find_history(const drawing *d, plot_point *points) {
    const double *times = d->fitted && d->layout->curve_count == 1 ? fitted_times(d) : NULL;
    if (!times)
        return 0;
    spread order = spread_new(d->page->job, times, d->fitted->shape.extents[0]);
    size_t wanted = MIN(MAX(HISTORY_RATIO * d->count, LEAST_HISTORY), MOST_DOTS), count = 0;
    for (size_t i = order.count; i-- > 0 && count < wanted;)
        if (!isnan(d->fitted->observed[order.places[i]]))
            points[count++] = (plot_point){order.sorted[i], d->fitted->observed[order.places[i]]};
    return count;
}

static const char *const colours[LAYOUT_MOST_CURVES] = {"c0", "c1", "c2", "c3", "c4", "c5"};

static void draw_curves(const drawing *d) {
    job *job = d->page->job;
    const prediction_layout *layout = d->layout;
    spread order = spread_new(job, layout->across.values, d->count);
    band curves[LAYOUT_MOST_CURVES] = {0};
    for (size_t i = 0; i < order.count; i++)
        LIST_PUSH(job, curves[layout->curves[order.places[i]]], point_of(d, order.places[i]));
    plot_axis x = layout->across.axis, y = value_axis(d);
    for (size_t c = 0; c < layout->curve_count; c++)
        band_cover(curves[c] = band_thinned(job, curves[c]), &x, &y);
    plot_point history[MOST_DOTS];
    size_t count = find_history(d, history);
    for (size_t i = 0; i < count; i++) {
        axis_cover(&x, history[i].x);
        axis_cover(&y, history[i].y);
    }
    plot_caption caption = {d->name, count ? "with the observed values as dots" : NULL, false};
    plot plot = plot_begin_wide(d->page, caption, axis_padded(x), axis_padded(y));
    plot_level(&plot, "rule", d->picture->is_contrast ? 0 : NAN);
    for (size_t c = 0; c < layout->curve_count; c++)
        band_draw_area(&plot, colours[c], curves[c]);
    plot_line(&plot, "faint c7", history, count);
    plot_points(&plot, "dots small c6", history, count);
    for (size_t c = 0; c < layout->curve_count; c++)
        band_draw_line(&plot, colours[c], curves[c]);
    plot_end(&plot);
}

static void draw_named_rows(const drawing *d) {
    plot_axis x = value_axis(d);
    for (size_t row = 0; row < d->count; row++) {
        axis_cover(&x, d->lowers[row]);
        axis_cover(&x, d->uppers[row]);
        axis_cover(&x, d->means[row]);
    }
    plot plot = plot_begin_rows(d->page, (plot_caption){.title = d->name}, axis_padded(x),
                                d->layout->row_names, d->count);
    plot_upright(&plot, "rule", d->picture->is_contrast ? 0 : NAN);
    for (size_t row = 0; row < d->count; row++) {
        double y = -(double)row;
        if (isnan(d->means[row]))
            continue;
        plot_segment(&plot, "thick c4", (plot_point){d->lowers[row], y},
                     (plot_point){d->uppers[row], y});
        plot_points(&plot, "dots c6", &(plot_point){d->means[row], y}, 1);
    }
    plot_end(&plot);
}

static void draw_bars(const drawing *d) {
    job *job = d->page->job;
    band shown = {0};
    size_t count = MIN(d->count, MOST_BARS);
    for (size_t i = 0; i < count; i++) {
        band_point own = point_of(d, i * d->count / count);
        if (!isnan(own.x) && !isnan(own.middle))
            LIST_PUSH(job, shown, own);
    }
    plot_axis x = d->layout->across.axis, y = value_axis(d);
    band_cover(shown, &x, &y);
    const char *remark =
        count < d->count ? job_format(job, "%zu of %s rows", count, printable_count(job, d->count))
                         : NULL;
    plot plot = plot_begin_wide(d->page, (plot_caption){d->name, remark, false}, axis_padded(x),
                                axis_padded(y));
    plot_level(&plot, "rule", d->picture->is_contrast ? 0 : NAN);
    plot_point means[MOST_BARS];
    for (size_t i = 0; i < shown.count; i++) {
        const band_point *own = &shown.items[i];
        plot_segment(&plot, "thin c4", (plot_point){own->x, own->lower},
                     (plot_point){own->x, own->upper});
        means[i] = (plot_point){own->x, own->middle};
    }
    plot_points(&plot, "dots small c6", means, shown.count);
    plot_end(&plot);
}

static const outcome *find_fitted(const prediction_picture *picture, const outcome *predicted) {
    const outcome_list *all = &picture->fitted;
    for (const outcome *own = all->items; own < all->items + all->count; own++)
        if (strcmp(own->name, predicted->name) == 0 && own->observed && predicted->shape.rank == 1)
            return own;
    return NULL;
}

static void begin_plots(page *page, const prediction_layout *layout) {
    page_key keys[LAYOUT_MOST_CURVES];
    size_t count = layout->curve_count > 1 ? layout->curve_count : 0;
    for (size_t c = 0; c < count; c++)
        keys[c] = (page_key){job_format(page->job, "solid %s", colours[c]), layout->curve_names[c]};
    page_begin_plots(page, "large", keys, count);
}

/* Returns how many columns it left out. */
static size_t draw_outcomes(page *page, const prediction_picture *picture) {
    job *job = page->job;
    const prediction_output *output = picture->output;
    const outcome *fitted =
        picture->continues ? find_fitted(picture, output->outcomes.items) : NULL;
    prediction_layout layout = prediction_layout_find(job, output, picture->continues,
                                                      fitted ? fitted->shape.extents[0] : 0);
    begin_plots(page, &layout);
    size_t rows = output->rows.count, plotted = 0;
    for (size_t k = 0; rows && k < output->outcomes.count; k++) {
        const outcome *own = &output->outcomes.items[k];
        for (size_t column = 0; column < shape_size(&own->shape) / rows; column++) {
            if (plotted++ >= MOST_PLOTS)
                continue;
            size_t first = own->offset + column * rows;
            const char *name = prediction_field_name(job, own, column);
            drawing d = {page,
                         picture,
                         &layout,
                         name,
                         picture->is_contrast ? "difference"
                         : own->levels        ? "probability"
                                              : name,
                         rows,
                         output->summary->mean + first,
                         output->summary->lower + first,
                         output->summary->upper + first,
                         find_fitted(picture, own)};
            (layout.curve_count          ? draw_curves
             : rows <= LAYOUT_MOST_NAMED ? draw_named_rows
                                         : draw_bars)(&d);
        }
    }
    page_end_plots(page);
    return plotted - MIN(plotted, MOST_PLOTS);
}

const char *prediction_page(job *job, const prediction_picture *picture) {
    page page = {.job = job};
    const prediction_output *output = picture->output;
    if (!picture->is_trusted)
        page_paragraph(&page, "verdict untrusted",
                       "The fit is not trusted, and so neither are these predictions.");
    page_paragraph(&page, "guide", "%sEach mean has its %g%% interval, which %s.",
                   picture->question, 100 * output->interval,
                   output->is_expected || output->outcomes.items->levels
                       ? "is that of the expected value, without the noise of observation"
                       : "includes the noise of observation");
    size_t unshown = draw_outcomes(&page, picture);
    if (unshown)
        page_paragraph(&page, "note", "Not shown: %s.",
                       printable_amount(job, unshown, "more plot"));
    return page_finish(&page, job_format(job, "%s from %s",
                                         picture->is_contrast ? "Effects" : "Predictions",
                                         picture->title));
}
