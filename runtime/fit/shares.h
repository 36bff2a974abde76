/* How often a discrete parameter took each of its values. */
#pragma once

#include "base/list.h"
#include "runtime/draws/draws.h"

typedef struct {
    double value, share;
} value_share;

typedef LIST(value_share) value_shares;

/* In the order of the values. It is empty unless the column is a discrete parameter whose draws
 * span a thousand values or fewer. */
value_shares shares_of_column(job *job, const draws *draws, size_t column);
