/* Discrete Fourier transforms, in time n log n for every n.
 *
 * GSL's mixed-radix transform takes time n times the sum of the prime factors of n. For a length
 * with a large one, Bluestein's identity jk = (j^2 + k^2 - (k - j)^2) / 2 makes the transform a
 * convolution with a chirp, which is padded to a length that has only small factors.
 *
 * The tables cost more than a transform. They are kept in a buffer of reals, the plan, which
 * depends on n alone, so the passes fill it once. The transform is linear, and its adjoint is the
 * one in the other direction, with the same scale. */
#include "compiler/backend/kernels/kernel_functions.h"
#include "compiler/backend/special/special.h"

#include <complex.h>
#include <gsl/gsl_fft_complex.h>
#include <math.h>
#include <string.h>

enum { LARGEST_DIRECT_FACTOR = 31, LARGEST_PADDED_FACTOR = 5 };

/* The plan starts with the number of GSL's factors, and then each factor and where its twiddles
 * start. The twiddles follow. If the length is padded, so do the chirp and its transform. */
enum { MOST_FACTORS = COUNT_OF((gsl_fft_complex_wavetable){0}.factor) };
enum { HEADER_SIZE = 2 + 2 * MOST_FACTORS };

typedef struct {
    size_t n, length;
    gsl_fft_complex_wavetable table;
    gsl_fft_complex_workspace work;
    double _Complex *chirp, *filter, *line;
} fourier_plan;

static bool has_only_factors_up_to(size_t n, size_t largest) {
    for (size_t factor = 2; factor <= largest && n > 1; factor++)
        while (n % factor == 0)
            n /= factor;
    return n <= 1;
}

static size_t padded_length(size_t n) {
    if (has_only_factors_up_to(n, LARGEST_DIRECT_FACTOR))
        return n;
    size_t length = 2 * n - 1;
    while (!has_only_factors_up_to(length, LARGEST_PADDED_FACTOR))
        length++;
    return length;
}

double special_fourier_plan_size(const double *x) {
    size_t n = x[0] >= 0 && x[0] <= INT32_MAX ? (size_t)x[0] : 0, length = padded_length(n);
    return (double)(HEADER_SIZE + 2 * length + (length > n ? 2 * (n + length) : 0));
}

/* Its line is NULL if memory is short. */
static fourier_plan open_plan(machine *machine, double *buffer, size_t n, size_t length) {
    double _Complex *twiddles = (double _Complex *)(buffer + HEADER_SIZE);
    double *room = kernel_reals(machine, 4 * length);
    fourier_plan plan = {
        .n = n,
        .length = length,
        .table = {.n = length, .nf = (size_t)buffer[0], .trig = (gsl_complex *)twiddles},
        .work = {length, room ? room + 2 * length : NULL},
        .chirp = length > n ? twiddles + length : NULL,
        .filter = length > n ? twiddles + length + n : NULL,
        .line = (double _Complex *)room,
    };
    for (size_t i = 0; i < plan.table.nf; i++) {
        plan.table.factor[i] = (size_t)buffer[2 + 2 * i];
        plan.table.twiddle[i] = plan.table.trig + (size_t)buffer[3 + 2 * i];
    }
    return plan;
}

static void run_gsl(fourier_plan *plan, double _Complex *values, gsl_fft_direction direction) {
    (void)gsl_fft_complex_transform((double *)values, 1, plan->length, &plan->table, &plan->work,
                                    direction);
}

static bool copy_table(double *buffer, size_t length) {
    gsl_fft_complex_wavetable *table = gsl_fft_complex_wavetable_alloc(length);
    if (!table)
        return false;
    buffer[0] = (double)table->nf;
    buffer[1] = (double)length;
    for (size_t i = 0; i < table->nf; i++) {
        buffer[2 + 2 * i] = (double)table->factor[i];
        buffer[3 + 2 * i] = (double)(table->twiddle[i] - table->trig);
    }
    /* GSL fills in one twiddle fewer than the length. */
    memcpy(buffer + HEADER_SIZE, table->trig, (length - 1) * sizeof *table->trig);
    gsl_fft_complex_wavetable_free(table);
    return true;
}

run_status kernel_fourier_plan(machine *machine, const kernel_operand *operands) {
    size_t n = (size_t)operands[1].integer, length = padded_length(n);
    double *buffer = operands[0].reals;
    memset(buffer, 0, (size_t)special_fourier_plan_size(&(double){(double)n}) * sizeof *buffer);
    if (n > 0 && !copy_table(buffer, length))
        return machine_out_of_memory(machine);
    if (length == n)
        return RUN_OK;
    fourier_plan plan = open_plan(machine, buffer, n, length);
    if (!plan.line)
        return RUN_FATAL;
    for (size_t k = 0; k < n; k++) {
        /* Reducing the square in integers keeps the angle accurate. */
        double angle = M_PI * (double)(k * k % (2 * n)) / (double)n;
        plan.chirp[k] = __builtin_complex(cos(angle), -sin(angle));
        plan.filter[k] = plan.filter[(length - k) % length] = conj(plan.chirp[k]) / (double)length;
    }
    run_gsl(&plan, plan.filter, gsl_fft_forward);
    return RUN_OK;
}

/* The forward transform of the line's first n values, in place. */
static void transform(fourier_plan *plan) {
    double _Complex *line = plan->line;
    if (!plan->chirp) {
        run_gsl(plan, line, gsl_fft_forward);
        return;
    }
    for (size_t k = 0; k < plan->length; k++)
        line[k] = k < plan->n ? line[k] * plan->chirp[k] : 0;
    run_gsl(plan, line, gsl_fft_forward);
    for (size_t k = 0; k < plan->length; k++)
        line[k] *= plan->filter[k];
    run_gsl(plan, line, gsl_fft_backward);
    for (size_t k = 0; k < plan->n; k++)
        line[k] *= plan->chirp[k];
}

enum { RESULT = 0, INPUT = 2, PLAN = 4, LENGTH, COLUMN_COUNT, IS_INVERSE };

/* Adds the transform of each column to `to`, either part of which may be NULL. Exchanging the two
 * parts, before and after, reverses the direction. */
static run_status add_transforms(machine *machine, const kernel_operand *x, double *const *to,
                                 double *const *from, bool is_backward) {
    size_t n = (size_t)x[LENGTH].integer, size = n * (size_t)x[COLUMN_COUNT].integer;
    if (size == 0)
        return RUN_OK;
    fourier_plan plan = open_plan(machine, x[PLAN].reals, n, (size_t)x[PLAN].reals[1]);
    if (!plan.line)
        return RUN_FATAL;
    double scale = x[IS_INVERSE].integer ? 1 / (double)n : 1;
    const double *pairs = (const double *)plan.line;
    for (size_t start = 0; start < size; start += n) {
        for (size_t k = 0; k < n; k++)
            plan.line[k] =
                __builtin_complex(from[is_backward][start + k], from[!is_backward][start + k]);
        transform(&plan);
        for (size_t part = 0; part < 2; part++)
            for (size_t k = 0; to[part] && k < n; k++)
                to[part][start + k] += scale * pairs[2 * k + (part ^ is_backward)];
    }
    return RUN_OK;
}

run_status kernel_fourier(machine *machine, const kernel_operand *x) {
    double *to[] = {x[RESULT].reals, x[RESULT + 1].reals};
    for (size_t part = 0; part < COUNT_OF(to); part++)
        memset(to[part], 0, (size_t)(x[LENGTH].integer * x[COLUMN_COUNT].integer) * sizeof(double));
    return add_transforms(machine, x, to, (double *[]){x[INPUT].reals, x[INPUT + 1].reals},
                          x[IS_INVERSE].integer);
}

run_status kernel_fourier_adjoint(machine *machine, const kernel_operand *x,
                                  double *const *adjoints) {
    return add_transforms(machine, x, adjoints + INPUT, adjoints + RESULT, !x[IS_INVERSE].integer);
}
