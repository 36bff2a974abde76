/* Whether two fits have the same posterior, within Monte Carlo error. */
#pragma once

#include "runtime/comparison/matching.h"
#include "runtime/fit/fit.h"

/* One quantity that both fits have. */
typedef struct {
    size_t columns[2];
    /* The first less the second, in Monte Carlo standard errors. NaN if some draw is not finite. */
    double mean_z, sd_z;
    bool is_by_rank; /* The tails are so heavy that the draws' normal scores were compared. */
    double least_ess;
    bool differs;
} compared_column;

typedef struct {
    const fit *fits[2];
    const char *names[2];
    compared_column *columns;
    size_t column_count, differing_count;
    name_list unmatched[2];
    const char *rule; /* These two are as in relabelled_pair. */
    name_list left_out;
    double limit;   /* A greater difference counts. It allows for the number of tests. */
    double largest; /* Of the differences' sizes. */
} comparison;

/* It first applies any rule for relabelling that either fit has recorded. Fails if the fits have
 * nothing in common. */
const comparison *comparison_make(job *job, const fit *const given[2], const char *const names[2],
                                  size_t threads);

/* They agree, and each is trusted. */
bool comparison_is_trusted(const comparison *comparison);
/* One sentence. */
const char *comparison_verdict(job *job, const comparison *comparison);

/* What was relabelled, in a sentence or two; NULL if nothing was. */
const char *comparison_relabelling(job *job, const comparison *comparison);

const char *comparison_as_text(job *job, const comparison *comparison, table_style style);
const char *comparison_as_json(job *job, const comparison *comparison);
const char *comparison_as_page(job *job, const comparison *comparison);

const char *comparison_label(const comparison *comparison, const compared_column *column);

static inline const column_summary *comparison_summary(const comparison *comparison,
                                                       const compared_column *column, size_t side) {
    return &comparison->fits[side]->assessment->columns[column->columns[side]];
}
