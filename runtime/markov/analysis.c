#include "runtime/markov/analysis.h"

#include "base/printable.h"
#include "base/text.h"
#include "runtime/data/cell.h"
#include "runtime/data/labels.h"
#include "runtime/markov/matrix_powers.h"
#include "runtime/markov/reading.h"

#include <math.h>

#define MOST_ARC_VISITS 1e10

static transitions read_chain(job *job, const mc_markov_options *options,
                              const data_options *reading) {
    if (!options->is_edge_list)
        return reading_matrix(job, options->path, reading);
    transitions chain = reading_edges(job, options->path, reading, options->is_directed);
    if (options->damping > 0) {
        transitions_damp(job, &chain, options->damping);
        return chain;
    }
    for (size_t state = 0; state < chain.count; state++)
        if (chain.starts[state] == chain.starts[state + 1])
            job_fail(job,
                     "%s: error: no edge leaves the node %s\nTo jump from it to any node, add "
                     "--damping 0.85. To stay there, give it an edge to itself.",
                     options->path, cell_quoted(job, chain.names[state]));
    return chain;
}

static void check_length(job *job, const markov_analysis *a, const char *option, size_t length) {
    if (length && length != a->chain.count)
        job_fail(job, "%s: error: %s has %s, but the chain has %s", a->options->path, option,
                 printable_amount(job, length, "value"),
                 printable_amount(job, a->chain.count, "state"));
}

static size_t find_start(job *job, const markov_analysis *a) {
    size_t state =
        a->options->start ? text_place(a->options->start, a->chain.names, a->chain.count) : 0;
    if (state < a->chain.count)
        return state;
    job_fail(job, "%s: error: there is no state %s to start from; the states are %s",
             a->options->path, cell_quoted(job, a->options->start),
             labels_list(job, (label_set){a->chain.count, a->chain.names}));
}

static void take_steps(job *job, markov_analysis *a) {
    size_t count = a->chain.count;
    uint64_t steps = a->options->steps;
    if (count <= MOST_DENSE_STATES) {
        a->power = powers_raise(job, &a->chain, steps);
        a->distribution = a->options->start ? a->power + a->start * count : NULL;
        return;
    }
    size_t most_steps = (size_t)(MOST_ARC_VISITS / (double)(a->chain.starts[count] + count));
    if (!a->options->start || steps > most_steps)
        job_fail(job,
                 "%s: error: with more than %s states, --steps needs --start; for this chain it "
                 "may then be at most %s",
                 a->options->path, printable_count(job, MOST_DENSE_STATES),
                 printable_count(job, most_steps));
    double *turns[] = {JOB_ARRAY(job, double, count), JOB_ARRAY(job, double, count)};
    turns[0][a->start] = 1;
    for (uint64_t step = 0; step < steps; step++)
        transitions_advance(&a->chain, turns[step % 2], turns[1 - step % 2]);
    a->distribution = turns[steps % 2];
}

/* The other file's chain, with its states in this one's order. */
static transitions read_rival(job *job, const markov_analysis *a, const data_options *reading) {
    const char *path = a->options->versus_path;
    transitions rival = reading_matrix(job, path, reading);
    check_length(job, a, "each row of --versus", rival.count);
    if (!rival.is_named || !a->chain.is_named)
        return rival;
    label_dictionary names = {0};
    for (size_t state = 0; state < rival.count; state++)
        labels_add(job, &names, a->chain.names[state]);
    uint32_t *places = JOB_ARRAY(job, uint32_t, rival.count);
    for (size_t state = 0; state < rival.count; state++) {
        int64_t place = labels_find(&names, rival.names[state]);
        if (place < 0)
            job_fail(job, "%s: error: %s has no state %s", path, a->options->path,
                     cell_quoted(job, rival.names[state]));
        places[state] = (uint32_t)place;
    }
    size_t arc_count = rival.starts[rival.count];
    for (arc *each = rival.arcs; each < rival.arcs + arc_count; each++)
        *each = (arc){places[each->from], places[each->to], each->weight};
    return transitions_from_arcs(job, (label_set){rival.count, a->chain.names}, rival.arcs,
                                 arc_count);
}

static bool keeps(job *job, const transitions *chain, const double *shares) {
    double *after = JOB_ARRAY(job, double, chain->count), change = 0, flow = 0;
    transitions_advance(chain, shares, after);
    for (size_t state = 0; state < chain->count; state++) {
        change += fabs(after[state] - shares[state]);
        flow += shares[state] * (1 - transitions_between(chain, state, state));
    }
    return change <= 10 * TYPED_TOLERANCE * flow + 1e-14;
}

static bool has_likelier_move(const transitions *chain, const transitions *other) {
    for (size_t state = 0; state < chain->count; state++)
        EACH_ARC (each, chain, state)
            if (each->to != state && each->weight * (1 - 2 * TYPED_TOLERANCE) >
                                         transitions_between(other, state, each->to))
                return true;
    return false;
}

static const char *peskun_order(job *job, markov_analysis *a, const transitions *rival) {
    class_partition classes = partition_find(job, rival);
    equilibrium other = equilibrium_find(job, rival, &classes);
    if (!keeps(job, rival, a->equilibrium.shares) && !keeps(job, &a->chain, other.shares)) {
        LIST_PUSH(job, a->notes,
                  "Peskun's order needs one stationary distribution, but the two chains differ.");
        return "incomparable";
    }
    if (!a->equilibrium.is_reversible || !other.is_reversible)
        LIST_PUSH(job, a->notes, "Peskun's order ranks variances only among reversible chains.");
    bool gains = has_likelier_move(&a->chain, rival), loses = has_likelier_move(rival, &a->chain);
    return gains ? (loses ? "incomparable" : "better") : (loses ? "worse" : "equal");
}

static void measure_convergence(job *job, markov_analysis *a) {
    bool converges = a->partition.closed_count == 1 && a->partition.period == 1;
    a->second_eigenvalue = converges ? NAN : 1;
    a->mixing_time = NAN;
    if (!converges || a->chain.count > MOST_DENSE_STATES || !a->equilibrium.is_found)
        return;
    a->second_eigenvalue = powers_second_eigenvalue(
        job, &a->chain, a->equilibrium.is_reversible && a->partition.count == 1);
    a->mixing_time = powers_mixing_time(job, &a->chain, a->equilibrium.shares);
    if (isnan(a->mixing_time))
        LIST_PUSH(job, a->notes, "The mixing time is more than 2^50 steps.");
}

static double average(const double *function, const double *shares, size_t count) {
    long double sum = 0;
    for (size_t state = 0; state < count; state++)
        sum += function[state] * shares[state];
    return (double)sum;
}

static void measure_function(job *job, markov_analysis *a) {
    const double *function = a->options->function, *shares = a->equilibrium.shares;
    a->expectation = a->asymptotic_variance = NAN;
    if (a->frequencies)
        a->path_average = average(function, a->frequencies, a->chain.count);
    if (a->partition.closed_count > 1) {
        LIST_PUSH(job, a->notes,
                  "With several closed classes, a path's average depends on the class it enters.");
        return;
    }
    a->expectation = average(function, shares, a->chain.count);
    if (a->chain.count <= MOST_DENSE_STATES)
        a->asymptotic_variance =
            powers_asymptotic_variance(job, &a->chain, shares, function, a->expectation);
}

markov_analysis *markov_analyse(job *job, const mc_markov_options *options,
                                const data_options *reading, acceptance_rule rule) {
    markov_analysis *a = JOB_NEW(job, markov_analysis);
    *a = (markov_analysis){.options = options, .chain = read_chain(job, options, reading)};
    check_length(job, a, "--target", options->target_count);
    check_length(job, a, "--function", options->function_count);
    a->start = find_start(job, a);
    transitions rival = options->versus_path ? read_rival(job, a, reading) : (transitions){0};
    if (options->target_count)
        transitions_accept(job, &a->chain, options->target, rule);
    if (a->chain.count > MOST_DENSE_STATES)
        text_push(job, &a->notes,
                  "With more than %s states, no matrix, eigenvalue, mixing time or "
                  "variance is computed.",
                  printable_count(job, MOST_DENSE_STATES));
    else if (options->target_count)
        a->matrix = transitions_as_dense(job, &a->chain);
    if (options->has_steps)
        take_steps(job, a);
    a->partition = partition_find(job, &a->chain);
    a->equilibrium = equilibrium_find(job, &a->chain, &a->partition);
    if (!a->equilibrium.is_found)
        LIST_PUSH(job, a->notes,
                  "Not trusted: the chain mixes too slowly for its stationary distribution to be "
                  "found.");
    measure_convergence(job, a);
    if (options->simulated_steps)
        a->frequencies =
            transitions_simulate(job, &a->chain, a->start, options->simulated_steps, options->seed);
    if (options->function_count)
        measure_function(job, a);
    if (options->versus_path)
        a->peskun = peskun_order(job, a, &rival);
    return a;
}
