#include "runtime/verdict/causes.h"

#include "base/text.h"

#include <gsl/gsl_sort_double.h>
#include <string.h>

enum { NAMES_SHOWN = 4, NAMES_KEPT = 100 };

double *inquiry_values(const inquiry *inquiry, size_t column) {
    double *values = JOB_BLOCK(inquiry->job, double, inquiry->count);
    draws_gather(inquiry->draws, STAT_COUNT + column, values);
    return values;
}

double *inquiry_sorted(const inquiry *inquiry, size_t column) {
    double *values = inquiry_values(inquiry, column);
    gsl_sort(values, 1, inquiry->count);
    return values;
}

const draws_variable *inquiry_variable(const inquiry *inquiry, size_t column) {
    return draws_variable_of(inquiry->draws, column);
}

bool inquiry_is_slow(const inquiry *inquiry, size_t column) {
    const column_summary *summary = &inquiry->assessment->columns[column];
    return summary->lacks_ess || summary->fails_r_hat;
}

void inquiry_name(const inquiry *inquiry, name_list *names, const char *name) {
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return;
    if (names->count < NAMES_KEPT)
        LIST_PUSH(inquiry->job, *names, name);
}

const char *inquiry_listed(const inquiry *inquiry, name_list names) {
    text list = {0};
    for (size_t i = 0; i < MIN(names.count, NAMES_SHOWN); i++) {
        const char *before = i + 1 == names.count ? " and " : ", ";
        text_append(inquiry->job, &list, "%s%s", i ? before : "", names.items[i]);
    }
    if (names.count > NAMES_SHOWN)
        text_append(inquiry->job, &list, " and others");
    return text_string(&list);
}

void inquiry_report(inquiry *inquiry, const char *cause, name_list variables, const char *message,
                    const char *advice) {
    LIST_PUSH(inquiry->job, inquiry->problems, (problem){cause, variables, message, advice});
}
