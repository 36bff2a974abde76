/* One plot in SVG: a caption, two axes and marks. A mark's class names its look in page.css, such
 * as "line c0". Marks are given in the axes' units, and are held inside the frame. */
#pragma once

#include "runtime/page/axis.h"
#include "runtime/page/page.h"

typedef struct {
    const char *title;
    const char *remark; /* Or NULL. */
    bool is_warning;    /* The remark is. */
} plot_caption;

typedef struct {
    page *page;
    plot_axis x, y;
    double left, right, top, bottom;
} plot;

/* For a grid of the class "small". */
plot plot_begin(page *page, plot_caption caption, plot_axis x, plot_axis y);
/* These two are for a grid of the class "wide". */
plot plot_begin_wide(page *page, plot_caption caption, plot_axis x, plot_axis y);
/* The rows run downwards, and the first is at a height of zero. */
plot plot_begin_rows(page *page, plot_caption caption, plot_axis x, const char *const *labels,
                     size_t count);
/* With no axes: the units are those of the drawing, with heights measured downwards. */
plot plot_begin_drawing(page *page, plot_caption caption, double width, double height);
void plot_end(const plot *plot);

typedef struct {
    double x, y;
} plot_point;

void plot_line(const plot *plot, const char *class, const plot_point *points, size_t count);
/* Between two lines. With no lower one, down to the axis. */
void plot_area(const plot *plot, const char *class, const plot_point *upper,
               const plot_point *lower, size_t count);
/* A dot at each point or, for the class "crosses", a cross. */
void plot_points(const plot *plot, const char *class, const plot_point *points, size_t count);
/* Bars that rise from the base to each point. One that has any height stays visible. */
void plot_bars(const plot *plot, const char *class, const plot_point *points, size_t count,
               double width, double base);
void plot_segment(const plot *plot, const char *class, plot_point from, plot_point to);
/* Lines across the whole frame, if the value is on the axis. */
void plot_level(const plot *plot, const char *class, double y);
void plot_upright(const plot *plot, const char *class, double x);
/* Text beside the left of the frame. */
void plot_name_level(const plot *plot, double y, const char *name);
