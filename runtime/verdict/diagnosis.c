#include "runtime/verdict/diagnosis.h"

#include "base/text.h"

#include <ctype.h>
#include <gsl/gsl_sort_double.h>

enum { NAMES_SHOWN = 4, NAMES_KEPT = 100 };

double *diagnosis_values(const diagnosis *diagnosis, size_t column) {
    double *values = JOB_BLOCK(diagnosis->job, double, diagnosis->count);
    draws_gather(diagnosis->draws, STAT_COUNT + column, values);
    return values;
}

double *diagnosis_sorted(const diagnosis *diagnosis, size_t column) {
    double *values = diagnosis_values(diagnosis, column);
    gsl_sort(values, 1, diagnosis->count);
    return values;
}

const draws_variable *diagnosis_variable(const diagnosis *diagnosis, size_t column) {
    return draws_variable_of(diagnosis->draws, column);
}

bool diagnosis_is_slow(const diagnosis *diagnosis, size_t column) {
    const column_summary *summary = &diagnosis->assessment->columns[column];
    return summary->lacks_ess || summary->fails_r_hat;
}

void diagnosis_name(const diagnosis *diagnosis, name_list *names, const char *name) {
    if (names->count < NAMES_KEPT && !text_is_among(name, *names))
        LIST_PUSH(diagnosis->job, *names, name);
}

const char *diagnosis_listed(const diagnosis *diagnosis, name_list names) {
    text list = {0};
    for (size_t i = 0; i < MIN(names.count, NAMES_SHOWN); i++) {
        const char *before = i + 1 == names.count ? " and " : ", ";
        text_append(diagnosis->job, &list, "%s%s", i ? before : "", names.items[i]);
    }
    if (names.count > NAMES_SHOWN)
        text_append(diagnosis->job, &list, " and others");
    return text_string(&list);
}

/* One sentence that offers each clause in turn. */
static const char *advice_text(const diagnosis *diagnosis) {
    text sentence = {0};
    size_t count = diagnosis->advice.count;
    for (size_t i = 0; i < count; i++) {
        const char *clause = diagnosis->advice.items[i];
        const char *before = i + 1 < count ? "; " : count > 2 ? "; or " : ", or ";
        text_append(diagnosis->job, &sentence, "%s%c%s%s", i ? before : "",
                    i ? *clause : toupper((unsigned char)*clause), clause + 1,
                    i + 1 < count ? "" : ".");
    }
    return text_string(&sentence);
}

void diagnosis_report(diagnosis *diagnosis, const char *cause, name_list variables,
                      const char *format, ...) {
    const char *message;
    TEXT_FORMAT_ARGUMENTS(diagnosis->job, message, format);
    LIST_PUSH(diagnosis->job, diagnosis->problems,
              (problem){cause, variables, message, advice_text(diagnosis)});
    diagnosis->advice.count = 0;
}
