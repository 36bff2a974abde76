/* Precompiled vector code that works on a block of rounds of a loop. The evaluator is built on it,
 * and native code calls its maths, so that both give the same bits.
 *
 * Unless it says otherwise, a routine may read and write up to the next multiple of LANES, and its
 * output may be one of its inputs. */
#pragma once

#include "compiler/backend/special/special.h"
#include "compiler/ir/ir.h"

/* Blocks start at multiples of LANES_POOL. */
enum { LANES = 8, LANES_POOL = 128, LANES_LARGEST_BLOCK = 256 };

typedef struct {
    const ir_scalar *values;
    size_t step; /* LANES, or 0 for a value that is the same in every round. */
} lanes_operand;

typedef void lanes_arithmetic(ir_scalar *out, const lanes_operand *a, const lanes_operand *b,
                              const lanes_operand *c, size_t count);
/* Where there is a need and it is false, the output may be anything. */
typedef void lanes_maths(double *out, const double *a, const double *b, const int64_t *need,
                         size_t count);

/* A random stream for each lane, so that the numbers do not depend on the processor's width. */
typedef struct {
    uint64_t state[4][LANES];
} lanes_random;

/* Up to a block of random draws. Those that vector code cannot settle are listed. */
typedef struct {
    double arguments[2][LANES_LARGEST_BLOCK], uniforms[LANES_LARGEST_BLOCK];
    double normals[LANES_LARGEST_BLOCK], values[LANES_LARGEST_BLOCK];
    uint16_t unsettled[LANES_LARGEST_BLOCK];
    size_t count, unsettled_count;
} lanes_draws;

typedef struct {
    int width; /* The lanes in one of the processor's vectors. */
    bool has_fma;
    const char *const *flags; /* What a C compiler needs for the same instructions; ends in NULL. */

    lanes_arithmetic *arithmetic[IR_OP_COUNT];
    lanes_maths *maths[IR_OP_COUNT], *pooled_log, *pooled_log1p;
    /* Calls a special function for each round that needs it. */
    void (*special)(const special_info *special, double *out, const double *const *inputs,
                    const int64_t *need, size_t count);

    void (*spread)(ir_scalar *out, ir_scalar value, size_t count);
    void (*count_from)(ir_scalar *out, int64_t first, size_t count);
    /* These touch only the first count elements of what they are given, padding aside. */
    void (*gather)(ir_scalar *out, const ir_scalar *from, const ir_scalar *places, size_t count);
    void (*stride)(ir_scalar *out, const ir_scalar *from, int64_t stride, size_t count);
    void (*store)(ir_scalar *to, const lanes_operand *a, size_t count);
    void (*add_to)(ir_scalar *to, const lanes_operand *a, size_t count);
    /* These add to the LANES parts of a sum. */
    void (*sum)(ir_scalar *parts, const lanes_operand *a, size_t count);
    void (*sum_products)(ir_scalar *parts, const lanes_operand *a, const lanes_operand *b,
                         size_t count);
    double (*total)(const ir_scalar *parts);
    /* Whether any of the booleans has this value. */
    bool (*has)(const lanes_operand *a, bool value, size_t count);

    void (*random_words)(lanes_random *random, uint64_t *out, size_t count);
    void (*uniforms)(lanes_random *random, double *out, size_t count);
    /* These turn uniforms into counts. One that is unsettled needs a fresh draw. */
    void (*poissons)(lanes_draws *draws), (*binomials)(lanes_draws *draws);
    /* Proposes from the normals, for shapes of at least 1. An unsettled one needs the full test. */
    void (*gammas)(lanes_draws *draws);
} lanes_routines;

extern const lanes_routines lanes_avx512, lanes_avx2, lanes_baseline;

/* The best set that the processor can run, with vectors no wider than this. */
const lanes_routines *lanes_routines_up_to(int width);

lanes_maths *lanes_maths_for(const lanes_routines *routines, const ir_node *node);
