/* With u the case's own effects, b its blanks that other terms read, and all else as in the draw,
 *
 *     p(case | the rest) = integral of exp(with(u, observed b)) du
 *                          / integral of exp(without(u, b)) du db,
 *
 * where `without` is the refit's density and `with` adds the case's dropped terms. Each integral is
 * a product over sets of unknowns that share no term. One unknown takes quadrature, and several
 * take cubature.h's estimates, which are independent and unbiased, so their product is too. Cases
 * that normal_conditionals.h has solved need only their share of one tape. */
#include "compiler/forms/loo/case_integrals.h"

#include "base/vector.h"
#include "compiler/forms/loo/own_integrals.h"
#include "runtime/predict/quadrature.h"

#include <stdlib.h>
#include <string.h>

/* In one of so many draws, a wide range is scanned for peaks that the quadrature misses. */
enum { DRAWS_FOR_A_SCAN = 32 };

typedef struct {
    draw_function function;
    case_integral_list integrals;
    const double *registers;
    size_t register_count, room;
} case_function;

typedef struct {
    const case_function *code;
    double *registers, *scratch;
    double drawn[CUBATURE_MOST_VARIABLES];
    double prior_widths[CUBATURE_MOST_VARIABLES]; /* For the scans, by the place in `drawn`. */
    random_stream *random;
    bool scans, has_missed;
} case_workspace;

typedef struct {
    const integral_factor *factor;
    case_workspace *work;
} factor_call;

static bool is_bounded(interval support) {
    return isfinite(support.low) || isfinite(support.high);
}

/* Returns the log Jacobian, which is NaN where the value rounds to its bound. */
static double set_unknown(const case_unknown *unknown, double x, double *registers) {
    interval support = unknown->support;
    double log_jacobian = 0;
    double u = is_bounded(support) ? own_constrain(support, x, &log_jacobian) : x;
    registers[unknown->element] = u;
    return u > support.low && u < support.high ? log_jacobian : NAN;
}

static void fill_terms(const void *context, const double *x, double *terms) {
    const factor_call *call = context;
    const tape *code = &call->factor->terms;
    double *registers = call->work->registers;
    for (size_t i = 0; i < call->factor->pattern.count; i++)
        terms[code->output_count + i] = set_unknown(&call->factor->unknowns[i], x[i], registers);
    tape_run(code->code + code->fixed_count, code->count - code->fixed_count, registers);
    for (size_t t = 0; t < code->output_count; t++)
        terms[t] = registers[code->outputs[t]];
}

/* A failed check gives NaN or either infinity, and the density is zero there. */
static double log_density(const factor_call *call, const double *x) {
    const integral_factor *factor = call->factor;
    double *terms = call->work->scratch, sum = 0;
    fill_terms(call, x, terms);
    for (size_t t = 0; t < factor->pattern.term_count; t++) {
        if (t >= factor->terms.output_count && isnan(terms[t]))
            return NAN;
        sum += terms[t];
    }
    return isfinite(sum) ? sum : -INFINITY;
}

static double log_density_of_one(const void *call, double x) {
    return log_density(call, &x);
}

static void read_position(const factor_call *call, double *x) {
    for (size_t i = 0; i < call->factor->pattern.count; i++) {
        const case_unknown *own = &call->factor->unknowns[i];
        double u = call->work->registers[own->element];
        x[i] = is_bounded(own->support) ? own_unconstrain(own->support, u) : u;
    }
}

static double integrate_one(const factor_call *call, double *x, double *prior_width) {
    integrand f = {log_density_of_one, call, call->factor->pattern.is_quadratic};
    peak found = quadrature_integrate(&f, *x, *prior_width > 0 ? *prior_width / 2 : 1);
    peak range = *prior_width > 0 ? (peak){.centre = *x, .width = *prior_width} : found;
    if (call->work->scans && !isnan(found.log_integral))
        call->work->has_missed |= quadrature_misses_peak(&f, found, range);
    *x = found.centre;
    *prior_width = found.width;
    return found.log_integral;
}

/* Leaves the unknowns at their peak, where the next integral starts. */
static double integrate(case_workspace *work, const case_integral *own,
                        const integral_factor *factor, bool is_drawn_from) {
    factor_call call = {factor, work};
    term_sum f = {&factor->pattern, fill_terms, &call};
    double x[CUBATURE_MOST_VARIABLES] = {0}, result;
    read_position(&call, x);
    if (factor->pattern.count == 0)
        return log_density(&call, x);
    if (factor->pattern.count == 1) {
        size_t place = 0;
        while (own->unknowns.items[place].element != factor->unknowns->element)
            place++;
        result = integrate_one(&call, x, &work->prior_widths[place]);
    } else {
        result = is_drawn_from ? cubature_normalise(&f, x, work->scratch)
                               : cubature_integrate(&f, x, work->scratch, work->random);
    }
    for (size_t i = 0; i < factor->pattern.count; i++)
        set_unknown(&factor->unknowns[i], x[i], work->registers);
    return result;
}

static void run_fixed_parts(integral_factors factors, double *registers) {
    for (size_t k = 0; k < factors.count; k++)
        tape_run(factors.items[k].terms.code, factors.items[k].terms.fixed_count, registers);
}

static double total_at_draw(case_workspace *work, integral_factors factors) {
    double x[CUBATURE_MOST_VARIABLES] = {0}, total = 0;
    for (size_t k = 0; k < factors.count; k++) {
        factor_call call = {&factors.items[k], work};
        read_position(&call, x);
        total += log_density(&call, x);
    }
    return total;
}

static void restore(case_workspace *work, const case_integral *own) {
    for (size_t i = 0; i < own->unknowns.count; i++)
        work->registers[own->unknowns.items[i].element] = work->drawn[i];
}

/* With no blanks, the likelihood at the draw's own effects is an unbiased estimate too, and serves
 * where the other parameters leave the integrals out of reach. */
static double score(case_workspace *work, const case_integral *own) {
    const case_unknown *unknowns = own->unknowns.items;
    run_fixed_parts(own->without, work->registers);
    run_fixed_parts(own->with, work->registers);
    for (size_t i = 0; i < own->unknowns.count; i++) {
        work->drawn[i] = work->registers[unknowns[i].element];
        work->prior_widths[i] = 0;
    }
    double total = 0;
    bool has_blanks = work->has_missed = false;
    for (size_t k = 0; k < own->without.count; k++)
        total -= integrate(work, own, &own->without.items[k], true);
    for (size_t i = 0; i < own->unknowns.count; i++) {
        if (isnan(unknowns[i].observed))
            continue;
        work->registers[unknowns[i].element] = unknowns[i].observed;
        has_blanks = true;
    }
    for (size_t k = 0; !isnan(total) && k < own->with.count; k++)
        total += integrate(work, own, &own->with.items[k], false);
    restore(work, own);
    if (isnan(total) && !has_blanks) {
        total = total_at_draw(work, own->with) - total_at_draw(work, own->without);
        restore(work, own);
    }
    return work->has_missed ? NAN : total;
}

static run_status run(draw_workspace *held, double *row, uint64_t draw_key, random_stream *random,
                      double *values) {
    case_workspace *work = (case_workspace *)held;
    const case_integral_list *all = &work->code->integrals;
    for (size_t i = 0; i < all->state_size; i++)
        if (all->places[i] != SIZE_MAX)
            work->registers[i] = row[all->places[i]];
    work->random = random;
    work->scans = draw_key % DRAWS_FOR_A_SCAN == 0;
    const tape *closed = &all->closed_forms;
    if (closed->output_count < all->count)
        vector_fill(values, all->count, NAN);
    if (closed->count)
        tape_run(closed->code, closed->count, work->registers);
    for (size_t k = 0; k < closed->output_count; k++)
        values[all->closed_columns[k]] = work->registers[closed->outputs[k]];
    for (size_t k = 0; k < all->cases.count; k++)
        values[all->cases.items[k].column] = score(work, &all->cases.items[k]);
    return RUN_OK;
}

static void workspace_free(draw_workspace *held) {
    case_workspace *work = (case_workspace *)held;
    free(work->registers);
    free(work);
}

static draw_workspace *workspace_new(const draw_function *function) {
    const case_function *code = (const case_function *)function;
    case_workspace *work = calloc(1, sizeof *work);
    double *numbers = malloc((code->register_count + code->room) * sizeof *numbers);
    if (!work || !numbers) {
        free(work);
        free(numbers);
        return NULL;
    }
    work->code = code;
    work->registers = memcpy(numbers, code->registers, code->register_count * sizeof *numbers);
    work->scratch = numbers + code->register_count;
    return (draw_workspace *)work;
}

static size_t most_room(integral_factors factors, size_t so_far) {
    for (size_t k = 0; k < factors.count; k++)
        so_far = MAX(so_far, cubature_room(&factors.items[k].pattern));
    return so_far;
}

const draw_function *case_integrals_function(job *job, case_integral_list integrals,
                                             const tape_writer *writer) {
    /* No run fails, so there is nothing to explain. */
    case_function made = {
        {integrals.count, integrals.reads, workspace_new, workspace_free, run, NULL},
        integrals,
        writer->registers.items,
        writer->registers.count,
        1};
    for (size_t k = 0; k < integrals.cases.count; k++) {
        const case_integral *c = &integrals.cases.items[k];
        made.room = most_room(c->with, most_room(c->without, made.room));
    }
    return job_copy(job, &made, 1, sizeof made);
}
