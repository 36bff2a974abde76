#include "base/document.h"
#include "runtime/markov/analysis.h"

#include <math.h>

/* A graph in many pieces would otherwise need the square of its size, nearly all in zeros. */
enum { MOST_STATIONARY_ENTRIES = 2 * 1000 * 1000 };

static void put_matrix(job *job, json_object *parent, const char *key, const double *values,
                       size_t count) {
    if (!values) {
        document_put_string(job, parent, key, NULL);
        return;
    }
    json_object *rows = document_put_array(job, parent, key);
    for (size_t i = 0; i < count; i++)
        document_put_reals(job, rows, NULL, values + i * count, count);
}

static void put_whole(job *job, json_object *parent, const char *key, double value) {
    if (isnan(value))
        document_put_string(job, parent, key, NULL);
    else
        document_put_count(job, parent, key, (uint64_t)value);
}

static void put_period(job *job, json_object *parent, const char *key, size_t period) {
    put_whole(job, parent, key, period ? (double)period : NAN);
}

static void put_classes(job *job, json_object *document, const markov_analysis *a) {
    json_object *classes = document_put_array(job, document, "classes");
    json_object *closed = document_put_array(job, document, "closed");
    json_object *periods = document_put_array(job, document, "periods");
    for (size_t c = 0; c < a->partition.count; c++) {
        const state_class *each = &a->partition.classes[c];
        json_object *names = document_put_array(job, classes, NULL);
        for (size_t i = 0; i < each->count; i++)
            document_put_string(job, names, NULL, a->chain.names[each->states[i]]);
        document_put_bool(job, closed, NULL, each->is_closed);
        put_period(job, periods, NULL, each->period);
    }
}

static void put_stationary(job *job, json_object *document, const markov_analysis *a) {
    const class_partition *partition = &a->partition;
    size_t count = a->chain.count;
    if (partition->closed_count > 1 && partition->closed_count * count > MOST_STATIONARY_ENTRIES) {
        document_put_string(job, document, "stationary", NULL);
        document_put_reals(job, document, "stationary_within_class", a->equilibrium.shares, count);
        return;
    }
    json_object *list = document_put_array(job, document, "stationary");
    for (size_t c = 0; c < partition->count; c++) {
        if (!partition->classes[c].is_closed)
            continue;
        json_object *shares = document_put_array(job, list, NULL);
        for (size_t state = 0; state < count; state++)
            document_put_real(job, shares, NULL,
                              partition->class_of[state] == c ? a->equilibrium.shares[state] : 0);
    }
}

const char *markov_as_json(job *job, const markov_analysis *a) {
    const mc_markov_options *options = a->options;
    size_t count = a->chain.count;
    json_object *document = document_new(job);
    document_put_strings(job, document, "states", a->chain.names, count);
    if (options->target_count)
        put_matrix(job, document, "matrix", a->matrix, count);
    document_put_bool(job, document, "irreducible", a->partition.count == 1);
    put_period(job, document, "period", a->partition.period);
    put_classes(job, document, a);
    put_stationary(job, document, a);
    document_put_bool(job, document, "reversible", a->equilibrium.is_reversible);
    document_put_real(job, document, "second_eigenvalue", a->second_eigenvalue);
    put_whole(job, document, "mixing_time", a->mixing_time);
    if (options->has_steps)
        put_matrix(job, document, "power", a->power, count);
    if (a->distribution)
        document_put_reals(job, document, "distribution", a->distribution, count);
    if (a->frequencies) {
        document_put_count(job, document, "seed", options->seed);
        document_put_reals(job, document, "frequencies", a->frequencies, count);
    }
    if (options->function_count) {
        document_put_real(job, document, "expectation", a->expectation);
        document_put_real(job, document, "asymptotic_variance", a->asymptotic_variance);
        if (a->frequencies)
            document_put_real(job, document, "path_average", a->path_average);
    }
    if (a->peskun)
        document_put_string(job, document, "peskun", a->peskun);
    document_put_strings(job, document, "notes", a->notes.items, a->notes.count);
    return document_text(job, document);
}
