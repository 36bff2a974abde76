/* The scale of one side of a plot, and its ticks. */
#pragma once

#include "base/job.h"

typedef struct {
    const char *title; /* Or NULL. */
    double low, high;
    bool is_log, is_whole, has_no_ticks;
    bool is_date; /* The values are days since 1970-01-01. */
} plot_axis;

enum { AXIS_MOST_TICKS = 12 };
#define DAYS_PER_MONTH 30.436875

typedef struct {
    size_t count, longest_label;
    double values[AXIS_MOST_TICKS];
    const char *labels[AXIS_MOST_TICKS];
} axis_ticks;

plot_axis axis_empty(const char *title);
/* Widens the axis to hold the value, if that is finite. */
void axis_cover(plot_axis *axis, double value);
/* Adds a margin at both ends. */
plot_axis axis_padded(plot_axis axis);
/* Widens an axis that has no length, which the functions below need. */
plot_axis axis_settled(plot_axis axis);

/* How far along the value lies, held between 0 and 1. */
double axis_fraction(const plot_axis *axis, double value);
/* Round values, no more than about so many. */
axis_ticks axis_choose_ticks(job *job, const plot_axis *axis, size_t wanted);
/* One value in full, as the name of a group. */
const char *axis_label(job *job, const plot_axis *axis, double value);
