/* Finds what to integrate out of a left-out case, and the terms that read it. The density is traced
 * on the actual data, as in own_effects.c. A case's unknowns are its blanks that parameters stand
 * for, and the effects that it reads and no given row does: a new level's, or a row's own. A refit
 * draws those from their prior, which seldom comes near the case's data. Any such choice is right,
 * as long as every term that reads an unknown is in the integral. */
#include "compiler/forms/conditionals/trace.h"
#include "compiler/forms/loo/case_integrals.h"
#include "compiler/forms/loo/normal_conditionals.h"
#include "compiler/forms/loo/own_effects.h"
#include "compiler/forms/loo/refit.h"
#include "compiler/forms/predict/pointwise.h"
#include "compiler/pipeline/passes.h"

#include <stdlib.h>

/* Rough counts of the evaluations that an integral takes. */
enum { QUADRATIC_CALLS = 4, OTHER_CALLS = 40 };

__extension__ typedef unsigned __int128 unknown_set;
_Static_assert(CUBATURE_MOST_VARIABLES <= 128, "a set has a bit for each unknown");

typedef struct {
    node_id node, coefficient;
} scaled_node;

typedef struct {
    node_id node;
    unknown_set reads;
    int degree;
} summand;

typedef LIST(summand) summands;
typedef LIST(case_unknown) unknown_list;

typedef struct {
    job *job;
    const refit *refit;
    const lowered *model;
    bool is_exact;          /* Every other case is given, and no estimate may be random. */
    const bool *is_skipped; /* NULL, or by case. */
    graph *g;
    const node_id *sums; /* Of the cases, and then of the given rows. */
    tape_writer writer;
    double operations;

    /* These are by traced node. */
    uint32_t *given_counts; /* How many given rows it is the sum of. */
    bool *is_given;         /* Some given row needs it. */
    uint32_t *visits;       /* The last case whose search for effects reached it, from 1. */
    uint8_t *degrees;
    unknown_set *reads;
    const model_variable **holders; /* For an element that may be integrated out. */
} case_finder;

static unknown_set only(size_t place) {
    return (unknown_set)1 << place;
}

static const bool *parameters_of(job *job, const lowered *model) {
    bool *flags = JOB_ARRAY(job, bool, model->variables.count);
    for (size_t v = 0; v < model->variables.count; v++)
        flags[v] = model->variables.items[v].role == ROLE_PARAMETER;
    return flags;
}

static void trace(case_finder *f, const row_filter *filter, size_t case_count) {
    graph *g = f->g = own_effects_graph(f->job, f->model, parameters_of(f->job, f->model));
    const ir_function *density = pointwise_with_prior(f->refit->tables, filter);
    f->sums = trace_sums(g, passes_stage(f->job, density), filter->width);
    f->given_counts = JOB_ZEROED_BLOCK(f->job, uint32_t, g->count);
    f->is_given = JOB_ZEROED_BLOCK(f->job, bool, g->count);
    f->visits = JOB_ZEROED_BLOCK(f->job, uint32_t, g->count);
    f->degrees = JOB_BLOCK(f->job, uint8_t, g->count);
    f->reads = JOB_BLOCK(f->job, unknown_set, g->count);
    for (size_t k = f->is_exact ? 0 : case_count; k < filter->width; k++) {
        f->given_counts[f->sums[k]]++;
        f->is_given[f->sums[k]] = true;
    }
    for (size_t id = g->count; id-- > 0;)
        for (size_t i = 0; f->is_given[id] && i < g->nodes[id].count; i++)
            f->is_given[g->nodes[id].operands[i]] = true;
    f->holders = JOB_ARRAY(f->job, const model_variable *, f->model->output_count);
    /* The traced density lacks the user's Jacobian. */
    const model_info *info = f->refit->tables->info;
    own_candidates effects =
        f->is_exact || info->jacobian.source ? (own_candidates){0} : own_effects_candidates(info);
    for (size_t i = 0; i < effects.count; i++)
        f->holders[effects.items[i].element] =
            &f->model->variables.items[effects.items[i].variable];
    f->writer = tape_begin(f->job, g, f->model->output_count);
}

static case_unknown unknown_at(const model_variable *holder, size_t element, double observed) {
    return (case_unknown){element, {holder->lower, holder->upper}, observed};
}

static const model_variable *imputing_variable(const model_info *info, size_t outcome) {
    const ast_variable *parameter = model_info_global(info, info->outcomes.items[outcome])->imputed;
    return parameter
               ? &info->unit->model->variables.items[model_info_global(info, parameter)->first_part]
               : NULL;
}

/* For each case, the parameters that stand for its scored cells. */
static unknown_list *find_blanks(const case_finder *f, const int64_t *columns, size_t case_count) {
    const outcome_tables *all = f->refit->tables;
    unknown_list *found = JOB_ARRAY(f->job, unknown_list, case_count);
    for (size_t o = 0; o < all->outcomes.count; o++) {
        if (!f->refit->is_imputed[o] || (all->is_scored && !all->is_scored[o]))
            continue;
        const outcome *fitted = &f->refit->plan->fitted->outcomes.items[o];
        const model_variable *holder = imputing_variable(all->info, o);
        const value *rows = model_info_global(all->info, all->info->outcomes.items[o])->blank_rows;
        for (size_t i = 0; holder && i < shape_size(&holder->shape); i++) {
            size_t row = (size_t)evaluate_element(rows, i).integer - 1;
            int64_t column = columns[fitted->first_unit + row];
            if (column != FILTER_SKIPS && (size_t)column < case_count &&
                !isnan(fitted->observed[row]))
                LIST_PUSH(f->job, found[column],
                          unknown_at(holder, holder->offset + i, fitted->observed[row]));
        }
    }
    return found;
}

static void focus_on(const case_finder *f, unknown_list unknowns) {
    size_t elements[CUBATURE_MOST_VARIABLES];
    for (size_t i = 0; i < unknowns.count; i++)
        elements[i] = unknowns.items[i].element;
    graph_focus(f->g, elements, unknowns.count);
}

typedef struct {
    size_t siblings;
    node_id element;
} ranked_effect;

static int compare_effects(const void *left, const void *right) {
    const ranked_effect *a = left, *b = right;
    return a->siblings != b->siblings ? (a->siblings > b->siblings) - (a->siblings < b->siblings)
                                      : (a->element > b->element) - (a->element < b->element);
}

/* If there are too many, those of the smaller variables are taken, as they reach more rows. */
static void add_effects(const case_finder *f, size_t number, unknown_list *unknowns) {
    const graph *g = f->g;
    focus_on(f, *unknowns);
    node_ids waiting = {0};
    LIST_PUSH(f->job, waiting, f->sums[number]);
    LIST_PUSH_ALL(f->job, waiting, g->terms.items, g->terms.count);
    LIST(ranked_effect) found = {0};
    while (waiting.count) {
        node_id id = waiting.items[--waiting.count];
        if (f->is_given[id] || f->visits[id] == number + 1)
            continue;
        f->visits[id] = (uint32_t)number + 1;
        LIST_PUSH_ALL(f->job, waiting, g->nodes[id].operands, g->nodes[id].count);
        if (id < f->model->output_count && f->holders[id])
            LIST_PUSH(f->job, found, ((ranked_effect){shape_size(&f->holders[id]->shape), id}));
    }
    if (found.count)
        qsort(found.items, found.count, sizeof *found.items, compare_effects);
    for (size_t i = 0; i < found.count && unknowns->count < CUBATURE_MOST_VARIABLES; i++) {
        node_id element = found.items[i].element;
        LIST_PUSH(f->job, *unknowns, unknown_at(f->holders[element], element, NAN));
    }
}

static void describe_focus(const case_finder *f, unknown_list unknowns) {
    graph *g = f->g;
    focus_on(f, unknowns);
    graph_sort(g->focused);
    for (size_t i = 0; i < unknowns.count; i++)
        f->reads[unknowns.items[i].element] = only(i);
    for (size_t k = 0; k < g->focused.count; k++) {
        node_id id = g->focused.items[k];
        const graph_node *node = &g->nodes[id];
        f->degrees[id] = (uint8_t)own_effects_degree(g, f->degrees, node);
        f->reads[id] = node->count ? 0 : f->reads[id];
        for (size_t i = 0; i < node->count; i++)
            f->reads[id] |= graph_varies(g, node->operands[i]) ? f->reads[node->operands[i]] : 0;
    }
}

/* Takes a multiple of a sum apart, so that a sum over all the groups gives up this one's terms.
 * Those that do not vary are dropped, unless they are wanted. */
static void add_summands(const case_finder *f, scaled_node whole, bool wants_fixed, summands *to) {
    graph *g = f->g;
    LIST(scaled_node) waiting = {0};
    LIST_PUSH(f->job, waiting, whole);
    while (waiting.count) {
        graph_spend(g, 4);
        scaled_node next = waiting.items[--waiting.count];
        graph_node node = g->nodes[next.node];
        node_id times = next.coefficient, x = node.operands[0], y = node.operands[1];
        bool varies = graph_varies(g, next.node), splits = varies && f->degrees[next.node] > 1;
        bool is_scaled = splits && (node.op == IR_MUL || node.op == IR_DIV);
        if (splits && (node.op == IR_ADD || node.op == IR_SUB)) {
            LIST_PUSH(f->job, waiting, ((scaled_node){x, times}));
            times = node.op == IR_SUB ? graph_unary(g, IR_NEG, times) : times;
            LIST_PUSH(f->job, waiting, ((scaled_node){y, times}));
        } else if (splits && node.op == IR_NEG) {
            LIST_PUSH(f->job, waiting, ((scaled_node){x, graph_unary(g, IR_NEG, times)}));
        } else if (is_scaled && !graph_varies(g, y)) {
            LIST_PUSH(f->job, waiting, ((scaled_node){x, graph_binary(g, node.op, times, y)}));
        } else if (is_scaled && node.op == IR_MUL && !graph_varies(g, x)) {
            LIST_PUSH(f->job, waiting, ((scaled_node){y, graph_binary(g, IR_MUL, times, x)}));
        } else if (varies || wants_fixed) {
            LIST_PUSH(
                f->job, *to,
                ((summand){graph_binary(g, IR_MUL, times, next.node),
                           varies ? f->reads[next.node] : 0, varies ? f->degrees[next.node] : 0}));
        }
    }
}

/* The factor for these unknowns, or for none. Its tape is written later, from the nodes. */
static bool add_factor(case_finder *f, unknown_list unknowns, summands terms, unknown_set free,
                       unknown_set members, integral_factors *to, node_ids *nodes) {
    LIST(case_unknown) own = {0};
    LIST(uint8_t) reads = {0};
    LIST(size_t) starts = {0};
    uint8_t numbers[CUBATURE_MOST_VARIABLES];
    term_pattern pattern = {.is_quadratic = true};
    for (size_t i = 0; i < unknowns.count; i++) {
        numbers[i] = (uint8_t)own.count;
        if (members & only(i))
            LIST_PUSH(f->job, own, unknowns.items[i]);
    }
    for (const summand *t = terms.items; t < terms.items + terms.count; t++) {
        if (members ? !(t->reads & members) : (t->reads & free) != 0)
            continue;
        if (f->g->nodes[t->node].is_opaque)
            return false;
        LIST_PUSH(f->job, *nodes, t->node);
        LIST_PUSH(f->job, starts, reads.count);
        pattern.is_quadratic &= t->degree < DEGREE_OTHER;
        for (size_t i = 0; i < unknowns.count; i++)
            if (t->reads & members & only(i))
                LIST_PUSH(f->job, reads, numbers[i]);
    }
    for (size_t i = 0; i < own.count; i++) {
        LIST_PUSH(f->job, starts, reads.count);
        LIST_PUSH(f->job, reads, (uint8_t)i);
        pattern.is_quadratic &= isinf(own.items[i].support.low) && isinf(own.items[i].support.high);
    }
    LIST_PUSH(f->job, starts, reads.count);
    pattern.count = own.count;
    pattern.term_count = starts.count - 1;
    pattern.starts = starts.items;
    pattern.reads = reads.items;
    if (!cubature_colour(f->job, &pattern) ||
        (f->is_exact && own.count > 1 && !pattern.is_quadratic))
        return false;
    LIST_PUSH(f->job, *to, ((integral_factor){own.items, .pattern = pattern}));
    return true;
}

typedef LIST(node_ids) node_lists;

/* Divides the integral over the free unknowns into factors. */
static bool add_factors(case_finder *f, unknown_list unknowns, summands terms, unknown_set free,
                        integral_factors *to, node_lists *outputs) {
    for (unknown_set left = free, members = 0;; members = left & -left) {
        for (unknown_set before = 0; before != members;) {
            before = members;
            for (size_t t = 0; t < terms.count; t++)
                members |= terms.items[t].reads & members ? terms.items[t].reads & free : 0;
        }
        node_ids nodes = {0};
        if (!add_factor(f, unknowns, terms, free, members, to, &nodes))
            return false;
        LIST_PUSH(f->job, *outputs, nodes);
        left &= ~members;
        if (!left)
            return true;
    }
}

static void write_tapes(case_finder *f, integral_factors factors, const node_ids *outputs) {
    for (size_t k = 0; k < factors.count; k++) {
        integral_factor *own = &factors.items[k];
        own->terms = tape_write(&f->writer, outputs[k].items, outputs[k].count);
        size_t colours = own->pattern.colour_count;
        size_t calls =
            colours * colours * (own->pattern.is_quadratic ? QUADRATIC_CALLS : OTHER_CALLS);
        f->operations +=
            (double)(own->terms.count + calls * (own->terms.count - own->terms.fixed_count));
    }
}

/* How often a node is a term of the density without the case. */
static double times_without(const case_finder *f, size_t number, node_id id) {
    double times = f->g->nodes[id].weight + f->given_counts[id];
    return times - (f->is_exact && id == f->sums[number]);
}

static case_integral integral_of(case_finder *f, size_t number, unknown_list unknowns) {
    graph *g = f->g;
    size_t blank_count = unknowns.count;
    if (blank_count > CUBATURE_MOST_VARIABLES)
        return (case_integral){0};
    add_effects(f, number, &unknowns);
    if (unknowns.count == 0 && !f->refit->imputes)
        return (case_integral){0};
    describe_focus(f, unknowns);
    summands terms = {0};
    for (size_t k = 0; k < g->focused.count; k++) {
        node_id id = g->focused.items[k];
        double times = times_without(f, number, id);
        if (times > 0)
            add_summands(f, (scaled_node){id, graph_constant(g, times)}, false, &terms);
    }
    unknown_set all = 0, effects = 0;
    for (size_t i = 0; i < unknowns.count; i++) {
        all |= only(i);
        effects |= i < blank_count ? 0 : only(i);
    }
    case_integral made = {true, number, .unknowns = {unknowns.items, unknowns.count}};
    node_lists outputs = {0};
    if (!add_factors(f, unknowns, terms, all, &made.without, &outputs))
        return (case_integral){0};
    add_summands(f, (scaled_node){f->sums[number], g->one}, true, &terms);
    if (!add_factors(f, unknowns, terms, effects, &made.with, &outputs))
        return (case_integral){0};
    write_tapes(f, made.without, outputs.items);
    write_tapes(f, made.with, outputs.items + made.without.count);
    return made;
}

/* Writes one tape for the cases whose blanks are normal given all else, and marks them as done. */
static void add_closed_forms(case_finder *f, const unknown_list *blanks, bool *is_done,
                             case_integral_list *to) {
    graph *g = f->g;
    normal_finder *normals = normal_finder_new(g);
    size_t *columns = JOB_ARRAY(f->job, size_t, to->count);
    node_ids outputs = {0};
    counted_terms terms = {0};
    for (size_t c = 0; c < to->count; c++) {
        if (is_done[c] || blanks[c].count > CUBATURE_MOST_VARIABLES ||
            g->nodes[f->sums[c]].is_opaque)
            continue;
        focus_on(f, blanks[c]);
        graph_sort(g->focused);
        terms.count = 0;
        for (size_t k = 0; k < g->focused.count; k++) {
            counted_term term = {g->focused.items[k], times_without(f, c, g->focused.items[k])};
            if (term.times > 0)
                LIST_PUSH(f->job, terms, term);
        }
        node_id density;
        if (!normal_conditional(normals, blanks[c].items, blanks[c].count, terms, &density))
            continue;
        is_done[c] = true;
        columns[outputs.count] = c;
        LIST_PUSH(f->job, outputs, graph_binary(g, IR_ADD, density, f->sums[c]));
    }
    if (outputs.count == 0)
        return;
    focus_on(f, (unknown_list){0});
    to->closed_forms = tape_write(&f->writer, outputs.items, outputs.count);
    to->closed_columns = columns;
    f->operations += (double)to->closed_forms.count;
}

/* The columns are those of the cases, with FILTER_SKIPS for the other units. */
static case_integral_list find_integrals(case_finder *f, int64_t *columns, size_t count) {
    const fold *fold = &f->refit->fold;
    size_t unit_count = f->refit->tables->unit_count;
    row_filter filter = {columns, count, fold->cases, .blanks_others = fold->takes_whole_rows};
    for (size_t unit = 0; unit < unit_count; unit++) {
        bool is_given = fold->cases[unit] == UNIT_GIVEN;
        if (is_given && columns[unit] == FILTER_SKIPS)
            columns[unit] = (int64_t)filter.width++;
        columns[unit_count + unit] = is_given ? columns[unit] : FILTER_SKIPS;
    }
    trace(f, &filter, count);
    const unknown_list *blanks = find_blanks(f, columns, count);
    case_integral_list found = {count, .state_size = f->model->output_count};
    bool *is_done = JOB_ARRAY(f->job, bool, count);
    for (size_t c = 0; f->is_skipped && c < count; c++)
        is_done[c] = f->is_skipped[c];
    if (f->is_exact && f->refit->imputes)
        add_closed_forms(f, blanks, is_done, &found);
    for (size_t c = 0; c < count; c++) {
        if (is_done[c])
            continue;
        case_integral own = integral_of(f, c, blanks[c]);
        if (own.is_known)
            LIST_PUSH(f->job, found.cases, own);
        else if (f->is_exact)
            job_fail(f->job, "the integral is too hard");
    }
    for (size_t c = 0; f->is_exact && c < count; c++)
        for (size_t i = 0; i < blanks[c].count; i++)
            f->writer.registers.items[blanks[c].items[i].element] = blanks[c].items[i].observed;
    return found;
}

static case_finder finder_of(const refit *refit, bool is_exact) {
    const model_info *info = refit->tables->info;
    if (info->unit->model->discrete_count)
        job_fail(info->job, "the model has discrete parameters");
    return (case_finder){info->job, refit, info->unit->model, .is_exact = is_exact};
}

static size_t *same_places(const case_finder *f) {
    size_t *places = JOB_ARRAY(f->job, size_t, f->model->output_count);
    for (size_t i = 0; i < f->model->output_count; i++)
        places[i] = i;
    return places;
}

case_integrals refit_integrals(const refit *refit, const size_t *cases, size_t count) {
    case_finder f = finder_of(refit, false);
    size_t unit_count = refit->tables->unit_count;
    size_t *successors = JOB_ARRAY(f.job, size_t, refit->fold.case_count + 1);
    for (size_t c = 0; c < count; c++)
        successors[cases[c] + 1] = c + 1;
    int64_t *columns = JOB_ARRAY(f.job, int64_t, 2 * unit_count);
    for (size_t unit = 0; unit < unit_count; unit++)
        columns[unit] = (int64_t)successors[MAX(refit->fold.cases[unit], 0)] + FILTER_SKIPS;
    case_integral_list found = find_integrals(&f, columns, count);
    found.places = same_places(&f);
    found.reads = parameters_of(f.job, f.model);
    return (case_integrals){
        f.operations > 0 ? case_integrals_function(f.job, found, &f.writer) : NULL, f.operations};
}

/* The two rows are alike up to the parameters for blanks, of which the fit has fewer. */
static const size_t *places_in_fit(const case_finder *f) {
    const model_info *own = f->refit->tables->info, *fitted = f->refit->plan->fitted->info;
    size_t *places = same_places(f);
    for (size_t o = 0; o < own->outcomes.count; o++) {
        const model_variable *all = imputing_variable(own, o), *few = imputing_variable(fitted, o);
        const value *rows = model_info_global(own, own->outcomes.items[o])->blank_rows;
        const double *observed = f->refit->plan->fitted->outcomes.items[o].observed;
        for (size_t i = 0, next = 0; all && i < shape_size(&all->shape); i++)
            places[all->offset + i] = few && isnan(observed[evaluate_element(rows, i).integer - 1])
                                          ? few->offset + next++
                                          : SIZE_MAX;
    }
    return places;
}

case_integrals refit_conditionals(const refit *refit, const bool *is_skipped) {
    case_finder f = finder_of(refit, true);
    f.is_skipped = is_skipped;
    size_t unit_count = refit->tables->unit_count;
    int64_t *columns = JOB_ARRAY(f.job, int64_t, 2 * unit_count);
    for (size_t unit = 0; unit < unit_count; unit++)
        columns[unit] = (int64_t)unit;
    case_integral_list found = find_integrals(&f, columns, unit_count);
    found.places = places_in_fit(&f);
    found.reads = parameters_of(f.job, refit->plan->fitted->info->unit->model);
    return (case_integrals){case_integrals_function(f.job, found, &f.writer), f.operations};
}
