#include "runtime/markov/transition_matrix.h"

#include "base/random.h"
#include "base/vector.h"
#include "runtime/diagnostics/ranking.h"

#include <math.h>
#include <stdlib.h>

static int compare_ends(const void *a, const void *b) {
    uint32_t first = ((const arc *)a)->to, second = ((const arc *)b)->to;
    return (first > second) - (first < second);
}

/* Moves one state's arcs to an earlier or the same place, merged and scaled. Returns their count.
 */
static size_t settle_row(arc *row, size_t length, arc *kept) {
    qsort(row, length, sizeof *row, compare_ends);
    size_t count = 0;
    long double total = 0;
    for (size_t i = 0; i < length; i++)
        total += row[i].weight;
    for (size_t i = 0; i < length; i++) {
        arc next = {row[i].from, row[i].to, (double)(row[i].weight / total)};
        if (!(next.weight > 0))
            continue;
        if (count && kept[count - 1].to == next.to)
            kept[count - 1].weight += next.weight;
        else
            kept[count++] = next;
    }
    return count;
}

transitions transitions_from_arcs(job *job, label_set states, arc *arcs, size_t arc_count) {
    transitions chain = {.count = states.count,
                         .names = states.labels,
                         .is_named = true,
                         .starts = JOB_ARRAY(job, size_t, states.count + 1),
                         .arcs = JOB_BLOCK(job, arc, arc_count + 1)};
    size_t *places = JOB_ARRAY(job, size_t, states.count + 1);
    for (size_t i = 0; i < arc_count; i++)
        places[arcs[i].from + 1]++;
    for (size_t state = 0; state < states.count; state++)
        places[state + 1] += places[state];
    for (size_t i = 0; i < arc_count; i++)
        chain.arcs[places[arcs[i].from]++] = arcs[i];
    job_block_free(job, arcs);
    for (size_t state = 0, begin = 0; state < states.count; begin = places[state++])
        chain.starts[state + 1] =
            chain.starts[state] +
            settle_row(chain.arcs + begin, places[state] - begin, chain.arcs + chain.starts[state]);
    return chain;
}

static void replace_arcs(job *job, transitions *chain, arc *arcs, size_t arc_count) {
    job_block_free(job, chain->arcs);
    transitions made =
        transitions_from_arcs(job, (label_set){chain->count, chain->names}, arcs, arc_count);
    made.is_named = chain->is_named;
    *chain = made;
}

double transitions_between(const transitions *chain, size_t from, size_t to) {
    const arc *found =
        bsearch(&(arc){.to = (uint32_t)to}, chain->arcs + chain->starts[from],
                chain->starts[from + 1] - chain->starts[from], sizeof(arc), compare_ends);
    return found ? found->weight : 0;
}

void transitions_advance(const transitions *chain, const double *before, double *after) {
    long double jumping = 0;
    for (size_t state = 0; chain->jumps && state < chain->count; state++)
        jumping += before[state] * chain->jumps[state];
    double landing = (double)(jumping / chain->count);
    vector_fill(after, chain->count, landing);
    for (const arc *each = chain->arcs; each < chain->arcs + chain->starts[chain->count]; each++)
        after[each->to] += before[each->from] * each->weight;
}

double *transitions_as_dense(job *job, const transitions *chain) {
    size_t count = chain->count;
    double *matrix = JOB_ZEROED_BLOCK(job, double, (count * count));
    for (size_t state = 0; state < count; state++)
        EACH_ARC (each, chain, state)
            matrix[state * count + each->to] = each->weight;
    return matrix;
}

void transitions_damp(job *job, transitions *chain, double damping) {
    size_t count = chain->count;
    double *jumps = JOB_ARRAY(job, double, count);
    for (size_t state = 0; state < count; state++)
        jumps[state] = chain->starts[state] == chain->starts[state + 1] ? 1 : 1 - damping;
    for (size_t i = 0; i < chain->starts[count]; i++)
        chain->arcs[i].weight *= damping;
    if (count > MOST_DENSE_STATES) {
        chain->jumps = jumps;
        return;
    }
    arc *arcs = JOB_BLOCK(job, arc, count * count);
    for (uint32_t from = 0; from < count; from++)
        for (uint32_t to = 0; to < count; to++)
            arcs[from * count + to] =
                (arc){from, to, transitions_between(chain, from, to) + jumps[from] / (double)count};
    replace_arcs(job, chain, arcs, count * count);
}

/* A ratio that misses 1 only by rounding must not reject, or it would change the period. */
static double acceptance(double ratio, acceptance_rule rule) {
    if (rule == ACCEPT_BARKER)
        return isinf(ratio) ? 1 : ratio / (1 + ratio);
    return ratio > 1 - 1e-14 ? 1 : ratio;
}

void transitions_accept(job *job, transitions *chain, const double *target, acceptance_rule rule) {
    arc *arcs = JOB_BLOCK(job, arc, chain->starts[chain->count] + chain->count);
    size_t count = 0;
    for (uint32_t state = 0; state < chain->count; state++) {
        double rejected = 0;
        EACH_ARC (each, chain, state) {
            long double back = transitions_between(chain, each->to, state);
            double ratio = (double)(back * target[each->to] / target[state] / each->weight);
            double accepted = acceptance(ratio, rule);
            arcs[count++] = (arc){state, each->to, each->weight * accepted};
            rejected += each->weight * (1 - accepted);
        }
        arcs[count++] = (arc){state, state, rejected};
    }
    replace_arcs(job, chain, arcs, count);
}

/* `sums` holds each state's cumulative arc probabilities. The remainder up to 1 is a jump. */
static size_t draw_next(const transitions *chain, const double *sums, size_t state,
                        random_stream *random) {
    size_t first = chain->starts[state], end = chain->starts[state + 1];
    size_t low = first + order_count_below(sums + first, end - first, random_uniform(random));
    if (low == end && chain->jumps)
        return random_below(random, chain->count);
    return chain->arcs[MIN(low, end - 1)].to;
}

double *transitions_simulate(job *job, const transitions *chain, size_t start, uint64_t steps,
                             uint64_t seed) {
    double *sums = JOB_ARRAY(job, double, chain->starts[chain->count] + 1);
    for (size_t state = 0; state < chain->count; state++) {
        double sum = 0;
        EACH_ARC (each, chain, state)
            sums[each - chain->arcs] = sum += each->weight;
    }
    double *shares = JOB_ARRAY(job, double, chain->count);
    random_stream random = random_seeded(seed, 0, RANDOM_SAMPLER);
    for (uint64_t step = 0, state = start; step < steps; step++)
        shares[state = draw_next(chain, sums, state, &random)]++;
    for (size_t state = 0; state < chain->count; state++)
        shares[state] /= (double)steps;
    return shares;
}
