#include "runtime/page/plot.h"

#include <math.h>
#include <string.h>

/* Lengths are in the units of the view box, which are about a pixel each. */
enum {
    SMALL_WIDTH = 280,
    SMALL_HEIGHT = 176,
    WIDE_WIDTH = 370,
    WIDE_HEIGHT = 250,
    ROW_HEIGHT = 16
};
enum { TOP = 7, RIGHT = 12, TICK_ROOM = 19, TITLE_ROOM = 15, ROW_LABEL_LENGTH = 24 };
#define CHARACTER_WIDTH 6.3
#define LEAST_BAR 1.0

static double across(const plot *plot, double x) {
    return plot->left + axis_fraction(&plot->x, x) * (plot->right - plot->left);
}

static double down(const plot *plot, double y) {
    return plot->bottom - axis_fraction(&plot->y, y) * (plot->bottom - plot->top);
}

plot plot_begin_drawing(page *page, plot_caption caption, double width, double height) {
    const char *title = page_escaped(page->job, caption.title, PAGE_LABEL_LENGTH);
    page_markup(page, "<figure><figcaption>%s", title);
    if (caption.remark)
        page_markup(page, " <small%s>%s</small>", caption.is_warning ? " class=\"bad\"" : "",
                    page_escaped(page->job, caption.remark, PAGE_LABEL_LENGTH));
    page_markup(page,
                "</figcaption>\n<svg viewBox=\"0 0 %.0f %.0f\" role=\"img\" aria-label=\"%s\">",
                width, height, title);
    return (plot){page, {.high = width}, {.high = height}, 0, width, height, 0};
}

static void begin_path(const plot *plot, const char *class) {
    page_markup(plot->page, "<path class=\"%s\" d=\"", class);
}

static void end_path(const plot *plot) {
    page_markup(plot->page, "\"/>\n");
}

static void write_x_axis(const plot *plot) {
    page *page = plot->page;
    double length = plot->right - plot->left;
    axis_ticks ticks = axis_choose_ticks(page->job, &plot->x, 5);
    double room = CHARACTER_WIDTH * (double)(ticks.longest_label + 1);
    size_t stride = (size_t)ceil(room * (double)ticks.count / length);
    for (size_t t = 0; t < ticks.count; t += stride) {
        double x = across(plot, ticks.values[t]);
        page_markup(page,
                    "<path class=\"grid\" d=\"M%.1f %.0fV%.0f\"/><path class=\"frame\" "
                    "d=\"M%.1f %.0fv4\"/><text x=\"%.1f\" y=\"%.0f\">%s</text>",
                    x, plot->top, plot->bottom, x, plot->bottom,
                    fmin(x, plot->right + RIGHT - room / 2 + CHARACTER_WIDTH), plot->bottom + 15,
                    ticks.labels[t]);
    }
    page_markup(page, "<path class=\"frame\" d=\"M%.0f %.0fV%.0fH%.0f\"/>\n", plot->left, plot->top,
                plot->bottom, plot->right);
    if (plot->x.title)
        page_markup(page, "<text x=\"%.0f\" y=\"%.0f\">%s</text>", plot->left + length / 2,
                    plot->bottom + TICK_ROOM + 11, page_escaped(page->job, plot->x.title, 40));
}

static plot begin_frame(page *page, plot_caption caption, plot_axis x, plot_axis y,
                        plot_point size) {
    plot made = plot_begin_drawing(page, caption, size.x, size.y);
    made.x = axis_settled(x);
    made.y = axis_settled(y);
    made.top = TOP;
    made.right = size.x - RIGHT;
    made.bottom = size.y - TICK_ROOM - (x.title ? TITLE_ROOM : 0);
    return made;
}

void plot_name_level(const plot *plot, double y, const char *name) {
    page_markup(plot->page, "<text class=\"end\" x=\"%.0f\" y=\"%.1f\">%s</text>", plot->left - 5,
                down(plot, y) + 4, page_escaped(plot->page->job, name, ROW_LABEL_LENGTH));
}

static plot begin_with_axes(page *page, plot_caption caption, plot_axis x, plot_axis y,
                            plot_point size) {
    plot made = begin_frame(page, caption, x, y, size);
    axis_ticks ticks = axis_choose_ticks(page->job, &made.y, 5);
    made.left = round(CHARACTER_WIDTH * (double)MAX(ticks.longest_label, 3)) + 6 + TITLE_ROOM;
    for (size_t t = 0; t < ticks.count; t++) {
        plot_level(&made, "grid", ticks.values[t]);
        plot_name_level(&made, ticks.values[t], ticks.labels[t]);
    }
    if (y.title)
        page_markup(page, "<text transform=\"translate(10 %.0f)rotate(-90)\">%s</text>",
                    (made.top + made.bottom) / 2,
                    page_escaped(page->job, y.title, ROW_LABEL_LENGTH));
    write_x_axis(&made);
    return made;
}

plot plot_begin(page *page, plot_caption caption, plot_axis x, plot_axis y) {
    return begin_with_axes(page, caption, x, y, (plot_point){SMALL_WIDTH, SMALL_HEIGHT});
}

plot plot_begin_wide(page *page, plot_caption caption, plot_axis x, plot_axis y) {
    return begin_with_axes(page, caption, x, y, (plot_point){WIDE_WIDTH, WIDE_HEIGHT});
}

plot plot_begin_rows(page *page, plot_caption caption, plot_axis x, const char *const *labels,
                     size_t count) {
    plot_axis y = {.low = 0.4 - (double)count, .high = 0.6};
    double height = (double)(ROW_HEIGHT * count) + TOP + TICK_ROOM + TITLE_ROOM + 4;
    plot made = begin_frame(page, caption, x, y, (plot_point){WIDE_WIDTH, height});
    size_t longest = 2;
    for (size_t row = 0; row < count; row++)
        longest = MAX(longest, strnlen(labels[row], ROW_LABEL_LENGTH));
    made.left = round(CHARACTER_WIDTH * (double)longest) + 10;
    for (size_t row = 0; row < count; row++)
        plot_name_level(&made, -(double)row, labels[row]);
    write_x_axis(&made);
    return made;
}

void plot_end(const plot *plot) {
    page_markup(plot->page, "</svg></figure>\n");
}

static void write_point(const plot *plot, const char *command, plot_point point) {
    page_markup(plot->page, "%s%.1f %.1f", command, across(plot, point.x), down(plot, point.y));
}

void plot_line(const plot *plot, const char *class, const plot_point *points, size_t count) {
    begin_path(plot, class);
    bool is_joined = false;
    for (size_t i = 0; i < count; i++) {
        if (!isnan(points[i].y))
            write_point(plot, is_joined ? " " : "M", points[i]);
        is_joined = !isnan(points[i].y);
    }
    end_path(plot);
}

void plot_area(const plot *plot, const char *class, const plot_point *upper,
               const plot_point *lower, size_t count) {
    if (count == 0)
        return;
    begin_path(plot, class);
    for (size_t i = 0; i < count; i++)
        write_point(plot, i ? " " : "M", upper[i]);
    for (size_t i = count; lower && i-- > 0;)
        write_point(plot, " ", lower[i]);
    if (!lower)
        page_markup(plot->page, "V%.0fH%.1f", plot->bottom, across(plot, upper[0].x));
    end_path(plot);
}

void plot_points(const plot *plot, const char *class, const plot_point *points, size_t count) {
    const char *shape = strstr(class, "crosses") ? "m-2-2l4 4m0-4l-4 4" : "h0";
    begin_path(plot, class);
    for (size_t i = 0; i < count; i++) {
        write_point(plot, "M", points[i]);
        page_markup(plot->page, "%s", shape);
    }
    end_path(plot);
}

void plot_bars(const plot *plot, const char *class, const plot_point *points, size_t count,
               double width, double base) {
    begin_path(plot, class);
    double foot = down(plot, base);
    for (const plot_point *bar = points; bar < points + count; bar++)
        if (bar->y > base)
            page_markup(plot->page, "M%.1f %.1fV%.1fH%.1fV%.1fz", across(plot, bar->x - width / 2),
                        foot, fmin(down(plot, bar->y), foot - LEAST_BAR),
                        across(plot, bar->x + width / 2), foot);
    end_path(plot);
}

void plot_segment(const plot *plot, const char *class, plot_point from, plot_point to) {
    plot_line(plot, class, (plot_point[]){from, to}, 2);
}

void plot_level(const plot *plot, const char *class, double y) {
    if (y >= plot->y.low && y <= plot->y.high)
        plot_segment(plot, class, (plot_point){plot->x.low, y}, (plot_point){plot->x.high, y});
}

void plot_upright(const plot *plot, const char *class, double x) {
    if (x >= plot->x.low && x <= plot->x.high)
        plot_segment(plot, class, (plot_point){x, plot->y.low}, (plot_point){x, plot->y.high});
}
