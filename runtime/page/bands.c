#include "runtime/page/bands.h"

#include <math.h>

enum { MOST_POINTS = 240 };

band band_thinned(job *job, band whole) {
    band made = {0};
    size_t count = MIN(whole.count, MOST_POINTS);
    for (size_t p = 0; p < count; p++) {
        size_t first = p * whole.count / count, end = (p + 1) * whole.count / count;
        double share = 1 / (double)(end - first);
        band_point mean = {0};
        for (const band_point *each = whole.items + first; each < whole.items + end; each++)
            mean = (band_point){mean.x + share * each->x, mean.middle + share * each->middle,
                                mean.lower + share * each->lower, mean.upper + share * each->upper};
        LIST_PUSH(job, made, mean);
    }
    return made;
}

void band_cover(band band, plot_axis *x, plot_axis *y) {
    for (const band_point *each = band.items; each < band.items + band.count; each++) {
        axis_cover(x, each->x);
        axis_cover(y, each->lower);
        axis_cover(y, each->upper);
    }
}

void band_draw_area(const plot *plot, const char *colour, band band) {
    job *job = plot->page->job;
    plot_point *lows = JOB_ARRAY(job, plot_point, band.count);
    plot_point *highs = JOB_ARRAY(job, plot_point, band.count);
    size_t count = 0;
    for (const band_point *each = band.items; each < band.items + band.count; each++)
        if (!isnan(each->lower) && !isnan(each->upper)) {
            lows[count] = (plot_point){each->x, each->lower};
            highs[count++] = (plot_point){each->x, each->upper};
        }
    plot_area(plot, job_format(job, "area %s", colour), highs, lows, count);
}

void band_draw_line(const plot *plot, const char *colour, band band) {
    job *job = plot->page->job;
    plot_point *points = JOB_ARRAY(job, plot_point, band.count);
    for (size_t i = 0; i < band.count; i++)
        points[i] = (plot_point){band.items[i].x, band.items[i].middle};
    plot_line(plot, job_format(job, "solid %s", colour), points, band.count);
}

double band_roughness(const double *values, const uint32_t *order, size_t count) {
    double mean = 0, steps = 0, deviations = 0, last = 0;
    for (size_t i = 0; i < count; i++)
        mean += values[order ? order[i] : i] / (double)count;
    for (size_t i = 0; i < count; i++) {
        double value = values[order ? order[i] : i];
        steps += i ? (value - last) * (value - last) : 0;
        deviations += (value - mean) * (value - mean);
        last = value;
    }
    return steps / deviations;
}
