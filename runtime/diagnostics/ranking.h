/* Sorting draws, with the place that each came from. */
#pragma once

#include "base/list.h"

#include <stdint.h>

typedef struct {
    uint32_t key, index;
} order_entry;

typedef struct {
    double least, most;
} value_range;

/* Of one value or more. Both ends are NaN if some value is not finite. */
value_range order_range(const double *values, size_t count);

/* Leaves in entries[i].index the place of the ith smallest value. The values are finite, and so is
 * their range. The scratch has as many entries. */
void order_values(const double *values, size_t count, order_entry *entries, order_entry *scratch);
/* The same for the places that the entries already hold. */
void order_entries(const double *values, size_t count, order_entry *entries, order_entry *scratch);

/* Interpolates between neighbours. There is at least one value. */
double order_quantile(const double *sorted, size_t count, double probability);
size_t order_count_below(const double *sorted, size_t count, double limit);

/* The share of the values, in any order, that are at the limit or past it on that side. */
double order_share_beyond(const double *values, size_t count, double limit, bool is_below);

typedef LIST(size_t) place_list;

/* The places of the keys, from the least key. Ties keep their order, and NaN is left out. */
place_list order_by_keys(job *job, const double *keys, size_t count);
