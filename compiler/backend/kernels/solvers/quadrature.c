/* Integrals by the double exponential rules of Takahasi and Mori (1974). Unlike GSL's rules, they
 * know each node's distance from the nearer limit, which Stan's integrands take as xc, and they
 * integrate all the slopes on one set of nodes. */
#include "compiler/backend/kernels/solvers/callback.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { ADJOINT_LIMITS = ADJOINT_SOLVER_COUNT, ADJOINT_VALUE };

/* Each level halves the spacing of the nodes. Early levels may miss a narrow peak, so a sum of only
 * zeros needs more levels before it is accepted. */
enum { FEWEST_LEVELS = 4, FEWEST_LEVELS_OF_ZEROS = 10, MOST_LEVELS = 14 };

/* Past the first, nodes are within rounding of a finite limit, or beyond a million; past the
 * second, their distances leave the range of a double. */
static const double TAIL_START = 3, TAIL_END = 6;

typedef struct {
    callback function;
    bool has_slopes;
    size_t count; /* The integrand, and then any slopes. */
    double low, high;
    double *terms, *sums, *magnitudes, *previous, *totals;
} quadrature;

/* Sets the function's point to the node for t, and returns its weight. */
static double place_node(quadrature *quadrature, double t) {
    double low = quadrature->low, high = quadrature->high, *point = quadrature->function.point;
    double u = M_PI_2 * sinh(t), speed = M_PI_2 * cosh(t);
    if (isfinite(low) && isfinite(high)) {
        double small = exp(-2 * fabs(u)), distance = (high - low) * small / (1 + small);
        point[1] = t < 0 ? -distance : distance;
        point[0] = (t < 0 ? low : high) - point[1];
        return 2 * speed * distance / (1 + small);
    }
    point[1] = NAN;
    point[0] = isinf(high) ? low + exp(u) : high - exp(u);
    return speed * exp(u);
}

static run_status evaluate(quadrature *quadrature) {
    callback *function = &quadrature->function;
    double *terms = quadrature->terms;
    if (!quadrature->has_slopes)
        return callback_evaluate(function, terms, terms);
    run_status status = callback_differentiate(function, terms, terms);
    for (size_t k = 1; k < quadrature->count; k++) {
        double slope = function->slopes[k - 1];
        terms[k] = terms[0] == 0 && isnan(slope) ? 0 : slope;
    }
    return status;
}

/* Adds the nodes from first outwards, until they no longer matter. */
static run_status sweep(quadrature *quadrature, double first, double spacing) {
    for (int node = 0; fabs(first + node * spacing) <= TAIL_END; node++) {
        double t = first + node * spacing, weight = place_node(quadrature, t);
        run_status status = evaluate(quadrature);
        bool is_usable = status == RUN_OK && vector_is_finite(quadrature->terms, quadrature->count);
        bool is_in_tail = fabs(t) > TAIL_START, matters = false;
        if (!is_usable && is_in_tail && status != RUN_FATAL)
            break;
        if (status != RUN_OK)
            return status;
        if (!is_usable)
            return machine_fail(
                quadrature->function.machine, RUN_REJECT, "the integrand%s is not finite at %g",
                quadrature->has_slopes ? "'s derivative" : "", quadrature->function.point[0]);
        for (size_t k = 0; k < quadrature->count; k++) {
            double term = weight * quadrature->terms[k];
            quadrature->sums[k] += term;
            quadrature->magnitudes[k] += fabs(term);
            matters |= fabs(term) > DBL_EPSILON * quadrature->magnitudes[k];
        }
        if (is_in_tail && !matters && quadrature->magnitudes[0] > 0)
            break;
    }
    return RUN_OK;
}

static bool has_converged(const quadrature *quadrature, int level) {
    double tolerance = quadrature->function.operands[INTEGRAL_RELATIVE_TOLERANCE].real;
    for (size_t k = 0; k < quadrature->count; k++)
        if (!(fabs(quadrature->sums[k] - 2 * quadrature->previous[k]) <=
              tolerance * quadrature->magnitudes[k]))
            return false;
    return level >= (quadrature->magnitudes[0] > 0 ? FEWEST_LEVELS : FEWEST_LEVELS_OF_ZEROS);
}

static run_status add_interval(quadrature *quadrature, double low, double high) {
    size_t bytes = quadrature->count * sizeof(double);
    quadrature->low = low;
    quadrature->high = high;
    memset(quadrature->sums, 0, bytes);
    memset(quadrature->magnitudes, 0, bytes);
    for (int level = 0; level <= MOST_LEVELS; level++) {
        double spacing = ldexp(1, -level), stride = level == 0 ? 1 : 2 * spacing;
        memcpy(quadrature->previous, quadrature->sums, bytes);
        run_status status = sweep(quadrature, level == 0 ? 0 : spacing, stride);
        if (status == RUN_OK)
            status = sweep(quadrature, -spacing, -stride);
        if (status != RUN_OK)
            return status;
        if (has_converged(quadrature, level)) {
            for (size_t k = 0; k < quadrature->count; k++)
                quadrature->totals[k] += spacing * quadrature->sums[k];
            return RUN_OK;
        }
    }
    return machine_fail(quadrature->function.machine, RUN_REJECT,
                        "the integral from %g to %g did not reach its tolerance", low, high);
}

static run_status integrate(quadrature *quadrature, machine *machine,
                            const kernel_operand *operands, bool has_slopes) {
    size_t count = 1 + (has_slopes ? (size_t)operands[SOLVER_ACTIVE_COUNT].integer : 0);
    double *room = kernel_reals(machine, 5 * count);
    if (!room || !callback_start(&quadrature->function, machine, operands, 0, 1))
        return RUN_FATAL;
    quadrature->has_slopes = has_slopes;
    quadrature->count = count;
    quadrature->terms = room;
    quadrature->sums = room + count;
    quadrature->magnitudes = room + 2 * count;
    quadrature->previous = room + 3 * count;
    quadrature->totals = memset(room + 4 * count, 0, count * sizeof *room);
    double low = operands[INTEGRAL_LIMITS].reals[0], high = operands[INTEGRAL_LIMITS].reals[1];
    if (low == high)
        return RUN_OK;
    /* Zero becomes a limit, since an integrand is often singular or peaked there. */
    if (low < 0 && high > 0) {
        run_status status = add_interval(quadrature, low, 0);
        return status == RUN_OK ? add_interval(quadrature, 0, high) : status;
    }
    return add_interval(quadrature, low, high);
}

run_status kernel_integrate_1d(machine *machine, const kernel_operand *operands) {
    double low = operands[INTEGRAL_LIMITS].reals[0], high = operands[INTEGRAL_LIMITS].reals[1];
    if (!(low <= high) || (low == high && isinf(low)))
        return machine_fail(machine, RUN_REJECT,
                            "the limits must be in order, but they are %g and %g", low, high);
    quadrature quadrature;
    run_status status =
        callback_require_tolerance(machine, "relative", operands[INTEGRAL_RELATIVE_TOLERANCE].real);
    if (status == RUN_OK)
        status = integrate(&quadrature, machine, operands, false);
    if (status == RUN_OK)
        operands[INTEGRAL_VALUE].reals[0] = quadrature.totals[0];
    return status;
}

static run_status add_limit_slopes(machine *machine, const kernel_operand *operands, double weight,
                                   double *adjoints) {
    callback function;
    if (!callback_start(&function, machine, operands, 0, 1))
        return RUN_FATAL;
    for (int side = 0; side < 2; side++) {
        double height = 0;
        function.point[0] = operands[INTEGRAL_LIMITS].reals[side];
        if (isinf(function.point[0]))
            continue;
        run_status status = callback_evaluate(&function, &height, &height);
        if (status == RUN_FATAL)
            return status;
        /* The function may reject at a limit that is data, whose adjoint is never read. */
        adjoints[side] += status == RUN_OK ? (side ? weight : -weight) * height : NAN;
    }
    return RUN_OK;
}

run_status kernel_integrate_1d_adjoint(machine *machine, const kernel_operand *operands,
                                       double *const *adjoints) {
    double weight = adjoints[ADJOINT_VALUE][0];
    if (adjoints[ADJOINT_ACTIVE]) {
        quadrature quadrature;
        run_status status = integrate(&quadrature, machine, operands, true);
        if (status != RUN_OK)
            return status;
        for (size_t k = 1; k < quadrature.count; k++)
            adjoints[ADJOINT_ACTIVE][k - 1] += weight * quadrature.totals[k];
    }
    return adjoints[ADJOINT_LIMITS]
               ? add_limit_slopes(machine, operands, weight, adjoints[ADJOINT_LIMITS])
               : RUN_OK;
}
