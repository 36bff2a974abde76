/* A sparse vector that is a sum of fixed sparse vectors, each times a product of three weights. */
#pragma once

#include "base/hash.h"
#include "base/list.h"

/* The numbers of those weights. Weight 0 is always 1. */
typedef struct {
    int32_t first, second, third;
} sum_scale;

static inline bool sum_scales_match(sum_scale a, sum_scale b) {
    return a.first == b.first && a.second == b.second && a.third == b.third;
}

static inline double sum_scale_value(sum_scale scale, const double *weights) {
    return weights[scale.first] * weights[scale.second] * weights[scale.third];
}

typedef struct {
    size_t scale_count;
    const sum_scale *scales;
    const uint32_t *starts; /* Of each scale's terms. */
    const int *places;
    const double *numbers;
} scaled_sums;

/* Terms as they are collected, in any order. A zeroed collection is empty. */
typedef struct {
    LIST(sum_scale) scales;
    hash_table scale_numbers;
    struct sum_term *items;
    size_t count, capacity;
} sum_terms;

void sum_terms_add(job *scratch, sum_terms *terms, sum_scale scale, int place, double number);

/* Each term's place is looked up in the table, unless that is NULL. */
scaled_sums scaled_sums_of(job *job, const sum_terms *terms, const int *places);
/* The same sums with each first weight from this number on fixed at its value, and with the terms
 * that then have one scale and one place merged. */
scaled_sums scaled_sums_fix(job *job, const scaled_sums *sums, const double *weights,
                            size_t first_fixed);

void scaled_sums_add(const scaled_sums *sums, const double *weights, double *vector);
/* The operations in that. */
double scaled_sums_cost(const scaled_sums *sums);
