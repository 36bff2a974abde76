/* Writing a value of a flat loop as a sum of data columns, each times a product of other values. */
#pragma once

#include "compiler/ir/rows/loop_rows.h"

enum { AFFINE_MOST_FACTORS = 6, AFFINE_MOST_PARTS = 96 };

typedef struct {
    const ir_node *value;
    bool divides;
} affine_factor;

/* A column times a constant, and some values that are not known. */
typedef struct {
    ir_column data;
    double constant; /* Kept apart, so that a column need not be copied to change its sign. */
    affine_factor factors[AFFINE_MOST_FACTORS];
    size_t factor_count;
} affine_product;

typedef LIST(affine_product) affine_sum;

affine_product affine_one(const rows *rows);

/* Takes a value apart at its products, quotients and signs. Returns false if it has too many. */
bool affine_multiply(row_finder *finder, const rows *rows, const ir_node *value, bool divides,
                     affine_product *product);

/* Takes a value apart at its sums too; parts with the same factors are merged. Each node that it
 * passes through is added to seen: if one of those is not finite, nor is the value. */
bool affine_expand(row_finder *finder, const rows *rows, const ir_node *value, affine_sum *sum,
                   ir_nodes *seen);
