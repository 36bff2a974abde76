/* Stationary distributions. Each closed class has exactly one. If the class is reversible, detailed
 * balance along a spanning tree gives it, and the other arcs verify that. Otherwise a small class
 * is solved by Gaussian elimination, and a large one by power iteration. */
#include "runtime/markov/classes.h"

#include <cblas.h>
#include <math.h>

#define EXACT_BALANCE 1e-11
#define SETTLED_CHANGE 1e-13
#define MOST_ARC_VISITS 3e9
/* A lazy chain is aperiodic, so it converges, and it has the same stationary distribution. */
#define LAZINESS 0.1

typedef struct {
    job *job;
    const transitions *chain;
    double *shares;
    long double *logs;
    bool *is_reached;
    uint32_t *queue, *places;
} solver;

static void normalise(double *shares, const state_class *subject) {
    long double total = 0;
    for (size_t i = 0; i < subject->count; i++)
        total += shares[subject->states[i]];
    for (size_t i = 0; i < subject->count; i++)
        shares[subject->states[i]] = (double)(shares[subject->states[i]] / total);
}

/* Sets the shares that balance a spanning tree, and returns the worst log ratio of the two flows
 * along any other arc. */
static double balance(solver *s, const state_class *subject) {
    long double highest = 0;
    double worst = 0;
    s->is_reached[s->queue[0] = subject->states[0]] = true;
    for (size_t done = 0, queued = 1; done < queued; done++) {
        uint32_t state = s->queue[done];
        EACH_ARC (each, s->chain, state) {
            double back = transitions_between(s->chain, each->to, state);
            if (back == 0)
                return INFINITY;
            long double implied = s->logs[state] + (log(each->weight) - log(back));
            if (!s->is_reached[each->to]) {
                s->is_reached[s->queue[queued++] = each->to] = true;
                s->logs[each->to] = implied;
                highest = MAX(highest, implied);
            }
            worst = fmax(worst, fabs((double)(implied - s->logs[each->to])));
        }
    }
    for (size_t i = 0; i < subject->count; i++)
        s->shares[subject->states[i]] = exp((double)(s->logs[subject->states[i]] - highest));
    normalise(s->shares, subject);
    return worst;
}

/* The elimination of Grassmann, Taksar and Heyman never subtracts, so it is accurate however
 * weakly the states are joined. */
static void eliminate(solver *s, const state_class *subject) {
    size_t count = subject->count;
    double *matrix = JOB_ZEROED_BLOCK(s->job, double, (count * count));
    for (uint32_t i = 0; i < count; i++)
        s->places[subject->states[i]] = i;
    for (size_t i = 0; i < count; i++)
        EACH_ARC (each, s->chain, subject->states[i])
            matrix[i * count + s->places[each->to]] = each->weight;
    for (size_t last = count - 1; last > 0; last--) {
        double *row = matrix + last * count, leaving = cblas_dasum((int)last, row, 1);
        for (size_t i = 0; i < last; i++)
            cblas_daxpy((int)last, matrix[i * count + last] /= leaving, row, 1, matrix + i * count,
                        1);
    }
    s->shares[subject->states[0]] = 1;
    for (size_t next = 1; next < count; next++) {
        double share = 0;
        for (size_t i = 0; i < next; i++)
            share += s->shares[subject->states[i]] * matrix[i * count + next];
        s->shares[subject->states[next]] = share;
        /* The shares may span more than a double's range. */
        normalise(s->shares, &(state_class){.states = subject->states, .count = next + 1});
    }
    job_block_free(s->job, matrix);
}

/* Classes that are already solved stay as they are. */
static bool iterate(solver *s, size_t closed_count) {
    size_t count = s->chain->count;
    double *next = JOB_ARRAY(s->job, double, count);
    size_t most_steps = (size_t)(MOST_ARC_VISITS / (double)(s->chain->starts[count] + 2 * count));
    for (size_t step = 0; step < most_steps; step++) {
        transitions_advance(s->chain, s->shares, next);
        double change = 0;
        for (size_t state = 0; state < count; state++) {
            change += fabs(next[state] - s->shares[state]);
            s->shares[state] += (1 - LAZINESS) * (next[state] - s->shares[state]);
        }
        if (change < SETTLED_CHANGE * (double)closed_count)
            return true;
    }
    return false;
}

static bool is_near(double a, double b) {
    return fabs(a - b) <= TYPED_TOLERANCE * fmax(a, b);
}

/* The jumps balance among themselves, and so do the arcs. */
static bool jumps_are_balanced(const transitions *chain, const double *shares) {
    for (size_t state = 0; state < chain->count; state++) {
        if (!is_near(shares[state] * chain->jumps[state], shares[0] * chain->jumps[0]))
            return false;
        EACH_ARC (each, chain, state)
            if (!is_near(shares[state] * each->weight,
                         shares[each->to] * transitions_between(chain, each->to, state)))
                return false;
    }
    return true;
}

equilibrium equilibrium_find(job *job, const transitions *chain, const class_partition *partition) {
    size_t count = chain->count;
    solver s = {job,
                chain,
                JOB_ARRAY(job, double, count),
                JOB_ARRAY(job, long double, count),
                JOB_ARRAY(job, bool, count),
                JOB_ARRAY(job, uint32_t, count),
                JOB_ARRAY(job, uint32_t, count)};
    equilibrium found = {s.shares, true, true};
    bool must_iterate = false;
    const state_class *end = partition->classes + partition->count;
    for (const state_class *each = partition->classes; each < end; each++) {
        if (!each->is_closed)
            continue;
        double imbalance = chain->jumps ? INFINITY : balance(&s, each);
        found.is_reversible &= imbalance <= TYPED_TOLERANCE;
        if (imbalance <= EXACT_BALANCE)
            continue;
        if (each->count <= MOST_DENSE_STATES) {
            eliminate(&s, each);
            continue;
        }
        must_iterate = true;
        for (size_t i = 0; i < each->count; i++)
            s.shares[each->states[i]] = 1 / (double)each->count;
    }
    bool has_settled = !must_iterate || iterate(&s, partition->closed_count);
    for (size_t state = 0; state < count; state++) {
        const state_class *own = &partition->classes[partition->class_of[state]];
        if (!has_settled && own->is_closed && own->count > MOST_DENSE_STATES)
            s.shares[state] = NAN;
        found.is_found &= !isnan(s.shares[state]);
    }
    if (chain->jumps)
        found.is_reversible = jumps_are_balanced(chain, s.shares);
    return found;
}
