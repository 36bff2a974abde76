#include "compiler/forms/priors/probe.h"

#include "compiler/forms/predict/distributions.h"
#include "compiler/forms/predict/query.h"
#include "compiler/forms/priors/density_statements.h"
#include "compiler/forms/priors/prior_statements.h"
#include "compiler/forms/priors/runner.h"

#include <math.h>
#include <string.h>

enum { ROWS_LISTED = 500, LIKELY_CALLS = 9 };
enum { FIELD_COUNT = sizeof(density_element) / sizeof(double) };
/* The arguments of a listing. */
enum { ROW, CAPACITY, COUNT, ELEMENTS, SHARE };

typedef struct {
    machine *machine;
    int64_t capacity; /* The most elements that it has listed. */
} element_lister;

typedef struct {
    prior_probe probe;
    const model_info *info;
    element_lister *listers; /* For each statement, and then for all the priors. */
    machine *tails;
    size_t *families; /* For each statement, the first with the same distribution. */
} prior_prober;

typedef struct {
    const prior_prober *prober;
    size_t current;
    ir_node *seen; /* For a list of rows, the cell that thins them. */
} probe_pass;

static size_t most_rows(const model_info *info) {
    size_t most = 1;
    for (size_t i = 0; i < info->outcomes.count; i++)
        most = MAX(most, model_info_row_count(info, info->outcomes.items[i]));
    return most;
}

/* Steps of the golden ratio round a circle follow no order or period that the rows may have. */
static ir_node *is_sampled(lowering *l, const probe_pass *p) {
    ir_builder *b = &l->b;
    ir_node *zero = ir_int(b, 0);
    ir_node *turn = ir_binary(b, IR_ADD, ir_load(b, p->seen, zero), ir_real(b, 0.6180339887498949));
    turn = ir_binary(b, IR_SUB, turn, ir_unary(b, IR_FLOOR, turn));
    ir_store(b, p->seen, zero, turn);
    return ir_binary(b, IR_LT, turn, ir_load(b, ir_argument_buffer(b, SHARE), zero));
}

/* A list of rows ends the function once it is full. A list of priors goes on counting. */
static void append(lowering *l, const probe_pass *p, ir_node *const *fields) {
    ir_builder *b = &l->b;
    ir_node *zero = ir_int(b, 0), *counter = ir_argument_buffer(b, COUNT);
    ir_node *count = ir_load(b, counter, zero);
    ir_node *fits = ir_binary(b, IR_ILT, count, ir_load(b, ir_argument_buffer(b, CAPACITY), zero));
    if (p->seen)
        message_require(l, fits, RUN_REJECT, NULL, "the list is full");
    ir_store(b, counter, zero, ir_binary(b, IR_IADD, count, ir_int(b, 1)));
    ir_begin_if(b, fits);
    ir_node *start = ir_binary(b, IR_IMUL, count, ir_int(b, FIELD_COUNT));
    for (int i = 0; i < FIELD_COUNT; i++)
        ir_store(b, ir_argument_buffer(b, ELEMENTS), ir_binary(b, IR_IADD, start, ir_int(b, i)),
                 fields[i] ? fields[i] : ir_real(b, NAN));
    ir_end(b);
}

/* The operands are the outcome and the distribution's arguments. One with no arguments is already
 * in its standard form. */
static void list_element(lowering *l, const probe_pass *p, ir_node *const *operands, size_t count,
                         ir_node *lower, ir_node *upper) {
    ir_builder *b = &l->b;
    const term *term = &p->prober->info->terms.items[p->current];
    location_scale_form form = statements_centring(l->job, term);
    ir_node *residual = count == 1 ? operands[0] : NULL, *standardised = residual;
    if (form.scale) {
        residual = form.is_on_log_scale ? ir_unary(b, IR_LOG, operands[0]) : operands[0];
        residual = ir_binary(b, IR_SUB, residual, operands[form.location]);
        standardised = ir_binary(b, IR_DIV, residual, operands[form.scale]);
    }
    ir_node *fields[FIELD_COUNT] = {
        ir_real(b, (double)p->current), operands[0], lower, upper, residual, standardised};
    for (size_t i = 1; i < count; i++)
        fields[FIELD_COUNT - DENSITY_MOST_ARGUMENTS + i - 1] = operands[i];
    ir_begin_if(b, p->seen ? is_sampled(l, p) : ir_bool(b, true));
    append(l, p, fields);
    ir_end(b);
}

static void list_piece(lowering *l, density_piece *part, void *context) {
    const probe_pass *p = context;
    const term *term = &p->prober->info->terms.items[p->current];
    ir_node *operands[DENSITY_MOST_ARGUMENTS + 1];
    ir_node *lower = ir_real(&l->b, -INFINITY), *upper = ir_real(&l->b, INFINITY);
    if (part->arguments[0]->rank) {
        int loops = density_begin_marginals(l, term->family, part->arguments, operands);
        if (loops)
            list_element(l, p, operands, 3, lower, upper);
        value_end_loops(l, loops);
        return;
    }
    size_t count = function_parts(part->call->function).end;
    for (size_t i = 0; i < count; i++)
        operands[i] = value_scalar(l, part->arguments[i], IR_REAL);
    distribution_truncate(l, (distribution_use){term, .piece = part}, &lower, &upper);
    list_element(l, p, operands, count, lower, upper);
}

static bool list_statement(lowering *l, const ast_statement *statement) {
    probe_pass *p = l->context;
    const term_list *terms = &p->prober->info->terms;
    const term *found = term_find(terms, statement);
    if (!found)
        return false;
    p->current = (size_t)(found - terms->items);
    pieces_visit(l, (density_piece){found->call, .count = found->call->operands.count}, NULL,
                 list_piece, p);
    return true;
}

static machine *lower_listing(const prior_prober *prober, const density_statement *observed) {
    const model_info *info = prober->info;
    const ir_argument arguments[] = {
        [ROW] = {"row", IR_REAL, IR_INPUT, (int64_t)info->unit->model->output_count},
        [CAPACITY] = {"capacity", IR_INT, IR_INPUT, 1},
        [COUNT] = {"count", IR_INT, IR_OUTPUT, 1},
        [ELEMENTS] = {"elements", IR_REAL, IR_OUTPUT, -1},
        [SHARE] = {"share", IR_REAL, IR_INPUT, 1}};
    query query = query_begin_with(info, arguments, COUNT_OF(arguments));
    ir_builder *b = &query.l->b;
    query.l->row = ir_argument_buffer(b, ROW);
    slice wanted = model_info_slice(info);
    for (size_t i = 0; i < info->terms.count; i++) {
        const density_statement *each = &prober->probe.statements[i];
        if (observed ? each == observed : !each->is_observed)
            LIST_PUSH(info->job, wanted.roots, info->terms.items[i]);
    }
    slice_cut(&wanted, info->body);
    probe_pass p = {
        prober, .seen = observed ? ir_alloc(b, IR_REAL, ir_int(b, 1), IR_FILL_ZERO, NULL) : NULL};
    query_lower(&query, &wanted, list_statement, &p);
    /* Most lists of rows end early, long before optimising would pay. */
    return runner_finish(query.l, observed ? 0 : LIKELY_CALLS);
}

static bool call(job *job, machine *machine, void *const *arguments) {
    if (machine_call(machine, 0, arguments) == RUN_OK)
        return true;
    job_require_memory(job, !machine_is_exhausted(machine));
    job_poll(job);
    return false;
}

static element_lister *lister_for(prior_prober *p, const density_statement *observed) {
    const prior_probe *probe = &p->probe;
    element_lister *own =
        &p->listers[observed ? (size_t)(observed - probe->statements) : probe->statement_count];
    if (!own->machine)
        own->machine = lower_listing(p, observed);
    return own;
}

static const density_element *list_priors(prior_probe *probe, double *row, size_t *count) {
    prior_prober *p = (prior_prober *)probe;
    job *job = p->info->job;
    element_lister *own = lister_for(p, NULL);
    for (;;) {
        density_element *elements = JOB_ARRAY(job, density_element, (size_t)own->capacity + 1);
        int64_t found = 0;
        if (!call(job, own->machine,
                  (void *[]){row, &own->capacity, &found, elements, &(double){1}}))
            found = 0;
        *count = (size_t)found;
        if (found <= own->capacity)
            return elements;
        own->capacity = found;
    }
}

static const density_element *list_rows(prior_probe *probe, const density_statement *observed,
                                        bool is_spread, double *row, size_t *count) {
    prior_prober *p = (prior_prober *)probe;
    job *job = p->info->job;
    size_t rows = most_rows(p->info);
    int64_t capacity = (int64_t)MIN(rows, ROWS_LISTED), found = 0;
    double share = is_spread ? (double)capacity / (double)rows : 1;
    density_element *elements = JOB_ARRAY(job, density_element, (size_t)capacity);
    bool is_whole = call(job, lister_for(p, observed)->machine,
                         (void *[]){row, &capacity, &found, elements, &share});
    *count = is_whole || found == capacity ? (size_t)found : 0;
    return elements;
}

/* One function for all the priors, with a branch for each distribution. */
static void lower_tails(prior_prober *p) {
    const model_info *info = p->info;
    const ir_argument arguments[] = {{"inputs", IR_REAL, IR_INPUT, DENSITY_MOST_ARGUMENTS + 2},
                                     {"result", IR_REAL, IR_OUTPUT, 1}};
    lowering *l = query_begin_with(info, arguments, COUNT_OF(arguments)).l;
    ir_builder *b = &l->b;
    const value *inputs[DENSITY_MOST_ARGUMENTS + 2];
    ast_type types[DENSITY_MOST_ARGUMENTS + 2];
    for (int i = 0; i < DENSITY_MOST_ARGUMENTS + 2; i++) {
        inputs[i] = value_of(l, ir_load(b, ir_argument_buffer(b, 0), ir_int(b, i)));
        types[i] = (ast_type){.base = TYPE_REAL};
    }
    const char **names = JOB_ARRAY(l->job, const char *, info->terms.count);
    p->families = JOB_ARRAY(l->job, size_t, info->terms.count);
    for (size_t i = 0; i < info->terms.count; i++) {
        const term *term = &info->terms.items[i];
        if (p->probe.statements[i].is_observed)
            continue;
        names[i] = statements_family(l->job, term);
        size_t *first = &p->families[i];
        while (!names[*first] || strcmp(names[*first], names[i]) != 0)
            ++*first;
        if (*first < i)
            continue;
        /* Those that stand for another have normal elements. */
        size_t count = names[i] == term->family ? term->parts.end : 3;
        ir_begin_if(b, ir_binary(b, IR_EQ, inputs[0]->scalar, ir_real(b, (double)i)));
        const value *result = call_library_named(l, job_format(l->job, "%s_lcdf", names[i]),
                                                 names[i], types, inputs + 1, count);
        ir_store(b, ir_argument_buffer(b, 1), ir_int(b, 0), value_scalar(l, result, IR_REAL));
        ir_end(b);
    }
    p->tails = runner_finish(l, 1);
}

static double log_below(prior_probe *probe, const density_element *element, double x) {
    prior_prober *p = (prior_prober *)probe;
    if (!p->tails)
        lower_tails(p);
    double inputs[DENSITY_MOST_ARGUMENTS + 2] = {(double)p->families[(size_t)element->statement],
                                                 x};
    memcpy(inputs + 2, element->arguments, sizeof element->arguments);
    double result = NAN;
    return call(p->info->job, p->tails, (void *[]){inputs, &result}) ? result : NAN;
}

prior_probe *probe_new(job *job, original_model original) {
    model_info *info = densities_model_info(job, original);
    const density_statement *statements = statements_describe(info);
    prior_prober *made = JOB_NEW(job, prior_prober);
    *made =
        (prior_prober){.probe = {statements, info->terms.count, list_priors, list_rows, log_below},
                       .info = info,
                       .listers = JOB_ARRAY(job, element_lister, info->terms.count + 1)};
    return &made->probe;
}
