/* The forward algorithm for a hidden Markov model. The state probabilities are normalised at each
 * step, so they cannot underflow, and the normalisers multiply to the likelihood. Exponentials and
 * logs stay in the library, where they run as vector code. */
#include "compiler/backend/kernels/kernel_functions.h"

/* The values of a chain's operands, or their adjoints. */
typedef struct {
    double *filtered, *evidence, *likelihoods, *transitions, *initial;
} hmm_arrays;

enum { STATE_COUNT = 5, STEP_COUNT };

static hmm_arrays chain_of(const kernel_operand *operands) {
    return (hmm_arrays){operands[0].reals, operands[1].reals, operands[2].reals, operands[3].reals,
                        operands[4].reals};
}

/* The probability of a state at a step, before that step's outcome is seen. */
KERNEL_INLINE double predict(hmm_arrays at, size_t step, size_t state, size_t count) {
    return step == 0 ? at.initial[state]
                     : kernel_dot(at.transitions + state * count, at.filtered + (step - 1) * count,
                                  count);
}

/* After an impossible outcome, every state has a probability of zero. */
static double normalizer(double evidence) {
    return evidence > 0 ? 1 / evidence : 0;
}

KERNEL_INLINE void filter(size_t count, size_t step_count, hmm_arrays at) {
    for (size_t step = 0; step < step_count; step++) {
        double *filtered = at.filtered + step * count, evidence = 0;
        for (size_t state = 0; state < count; state++) {
            filtered[state] =
                predict(at, step, state, count) * at.likelihoods[step * count + state];
            evidence += filtered[state];
        }
        double scale = normalizer(evidence);
        for (size_t state = 0; state < count; state++)
            filtered[state] *= scale;
        at.evidence[step] = evidence;
    }
}

run_status kernel_forward_filter(machine *machine, const kernel_operand *operands) {
    (void)machine;
    KERNEL_SPECIALIZE(filter, (size_t)operands[STATE_COUNT].integer,
                      (size_t)operands[STEP_COUNT].integer, chain_of(operands));
    return RUN_OK;
}

KERNEL_INLINE void add_scaled(double *restrict to, double scale, const double *from, size_t count) {
    for (size_t i = 0; i < count; i++)
        to[i] += scale * from[i];
}

KERNEL_INLINE void reverse(size_t count, size_t step_count, hmm_arrays at, hmm_arrays adjoint) {
    for (size_t step = step_count; step-- > 0;) {
        size_t first = step * count, before = first - count;
        const double *pulls = adjoint.filtered + first;
        double scale = normalizer(at.evidence[step]);
        double shared =
            adjoint.evidence[step] - scale * kernel_dot(pulls, at.filtered + first, count);
        for (size_t state = 0; state < count; state++) {
            double joint = shared + scale * pulls[state];
            double predicted = joint * at.likelihoods[first + state];
            if (adjoint.likelihoods)
                adjoint.likelihoods[first + state] += joint * predict(at, step, state, count);
            if (step == 0 && adjoint.initial)
                adjoint.initial[state] += predicted;
            if (step > 0)
                add_scaled(adjoint.filtered + before, predicted, at.transitions + state * count,
                           count);
            if (step > 0 && adjoint.transitions)
                add_scaled(adjoint.transitions + state * count, predicted, at.filtered + before,
                           count);
        }
    }
}

run_status kernel_forward_filter_adjoint(machine *machine, const kernel_operand *operands,
                                         double *const *adjoints) {
    (void)machine;
    hmm_arrays adjoint = {adjoints[0], adjoints[1], adjoints[2], adjoints[3], adjoints[4]};
    KERNEL_SPECIALIZE(reverse, (size_t)operands[STATE_COUNT].integer,
                      (size_t)operands[STEP_COUNT].integer, chain_of(operands), adjoint);
    return RUN_OK;
}
