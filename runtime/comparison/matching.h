/* Which columns of two sets of draws stand for the same quantity. */
#pragma once

#include "runtime/verdict/verdict.h"

typedef struct {
    size_t columns[2];
} column_pair;

typedef struct {
    LIST(column_pair) pairs; /* In the order of the first draws. */
    name_list unmatched[2];  /* The variables, or elements of them, that only that side has. */
} matching;

/* Matches variables by name, and their elements by label where both sides have labels. */
matching matching_find(job *job, const draws *first, const draws *second);

#define MATCHING_NONE SIZE_MAX
