/* A fit to simulated outcomes recovers their parameters only if it has the density that they were
 * drawn from. The simulation keeps the given data in its summaries, and so does that fit where the
 * summary is plain, as mean(y) is. Any other difference between the two is refused. */
#include "compiler/forms/predict/drawing.h"
#include "compiler/forms/predict/predict.h"
#include "compiler/forms/predict/simulated.h"

#include <math.h>

typedef struct {
    const model_info *info;
    ast_role role; /* Of the outcomes to look for. */
    const ast_expression *found;
} outcome_search;

static void note_outcome(void *context, const ast_expression *e) {
    outcome_search *search = context;
    if (e->variable->role == search->role &&
        outcome_tables_find_outcome(search->info, e->variable) != SIZE_MAX)
        search->found = e;
}

/* A place where the statements read the values of an outcome, or NULL. */
static const ast_expression *find_reading(const model_info *info, ast_statements statements,
                                          ast_role role) {
    outcome_search search = {info, role, NULL};
    for (size_t i = 0; i < statements.count; i++)
        walk_reads(statements.items[i], note_outcome, &search);
    return search.found;
}

static void refuse_reading(job *job, const ast_expression *reading, const ast_variable *reader) {
    if (reading)
        span_fail(job, reading->where,
                  "this model cannot be calibrated: '%s' depends on the outcome '%s', so each "
                  "simulated data set would have another model\nWrite a plain number in its place.",
                  reader->name, reading->variable->name);
}

static void note_stores(void *is_stored, const ast_statement *s) {
    WALK_STORED (variable, s->target)
        ((bool *)is_stored)[variable->slot] = true;
    if (s->kind == STATEMENT_DECLARE)
        ((bool *)is_stored)[s->variable->slot] = true;
}

static void want_read(void *slice, const ast_expression *e) {
    slice_want(slice, e);
}

/* A slice leaves this out, though its bounds are part of the prior. */
static ast_statement *declaration_of(job *job, ast_variable *parameter) {
    return JOB_KEEP(job, (ast_statement){.kind = STATEMENT_DECLARE, .variable = parameter});
}

/* The fit computes transformed data from the simulated data, and only then replaces the outcomes
 * among them. The simulation computes again just those that follow the outcomes row by row. */
static void check_transformed_data(const model_info *info, ast_statements body) {
    bool *is_replayed = JOB_ARRAY(info->job, bool, info->unit->slot_count + 1);
    for (size_t i = 0; i < body.count; i++)
        walk_statements(body.items[i], note_stores, is_replayed);
    slice density = model_info_slice(info);
    density.roots = info->terms;
    ast_variables saved = model_info_saved(info, BLOCK_PRIORS);
    for (size_t i = 0; i < saved.count; i++)
        if (saved.items[i]->role == VARIABLE_PARAMETER)
            walk_reads(declaration_of(info->job, saved.items[i]), want_read, &density);
    slice_cut(&density, body);
    const ast_variables *prepared = &info->unit->declared[BLOCK_TRANSFORMED_DATA];
    for (size_t i = 0; i < prepared->count; i++) {
        const ast_variable *variable = prepared->items[i];
        if (!density.needs[variable->slot] ||
            outcome_tables_find_outcome(info, variable) != SIZE_MAX)
            continue;
        slice own = model_info_slice(info);
        own.needs[variable->slot] = true;
        slice_cut(&own, info->unit->options.program->blocks[BLOCK_TRANSFORMED_DATA]);
        ast_role role = is_replayed[variable->slot] ? VARIABLE_TRANSFORMED_DATA : VARIABLE_DATA;
        refuse_reading(info->job, find_reading(info, own.statements, role), variable);
    }
}

static void check_priors(const model_info *info, simulation_order order) {
    bool *is_late = JOB_ARRAY(info->job, bool, info->unit->slot_count + 1);
    for (size_t i = 0; i < order.late.count; i++)
        is_late[order.late.items[i]->slot] = true;
    ast_variables saved = model_info_saved(info, BLOCK_PRIORS);
    for (size_t i = 0; i < saved.count; i++) {
        if (saved.items[i]->role != VARIABLE_PARAMETER || is_late[saved.items[i]->slot])
            continue;
        drawn own = drawn_own(info, saved.items[i]);
        ast_statements statements = drawing_slice(info, &own, 1, order.body).statements;
        LIST_PUSH(info->job, statements, declaration_of(info->job, saved.items[i]));
        refuse_reading(info->job, find_reading(info, statements, VARIABLE_DATA), own.variable);
        refuse_reading(info->job, find_reading(info, statements, VARIABLE_TRANSFORMED_DATA),
                       own.variable);
    }
}

void predict_require_refittable(const outcome_tables *all) {
    const model_info *info = all->info;
    for (size_t i = 0; i < all->outcomes.count; i++)
        if (all->outcomes.items[i].refusal)
            job_fail(info->job, "%s", all->outcomes.items[i].refusal);
    for (const term *t = info->terms.items; t < info->terms.items + info->terms.count; t++)
        if (t->is_distribution && t->parts.wrapper != t->parts.drawn)
            span_fail(info->job, t->statement->where,
                      "this model cannot be calibrated: it does not say how censoring or weights "
                      "arise, so simulated data would have none\nCalibrate it with the inner "
                      "distribution alone.");
    simulation_order order = simulated_order(all);
    check_transformed_data(info, order.body);
    check_priors(info, order);
}

/* A cell that was blank stays blank, as it is part of the design. */
static const void *dense_elements(job *job, const global *g, const outcome *described,
                                  const double *values) {
    size_t count = shape_size(&described->shape);
    ir_scalar *elements = JOB_BLOCK(job, ir_scalar, count + 1);
    for (size_t i = 0; i < count; i++) {
        size_t place = outcome_tables_dense_place(g->known, i);
        if (g->data && g->data->blank && g->data->blank[place])
            elements[place] = evaluate_element(g->known, place);
        else if (!isfinite(values[i]))
            job_fail(job, "the simulated '%s' is too extreme to compute.", described->name);
        else if (described->is_integer)
            elements[place].integer = (int64_t)values[i];
        else
            elements[place].real = values[i];
    }
    return elements;
}

const simulated_data *predict_simulated_data(job *job, const outcome_tables *all,
                                             const double *values) {
    const model_info *info = all->info;
    const void **elements = JOB_ARRAY(job, const void *, info->first_clone + 1);
    for (size_t i = 0; i < all->outcomes.count; i++) {
        const ast_variable *variable = info->outcomes.items[i];
        const outcome *described = &all->outcomes.items[i];
        elements[variable->slot] = dense_elements(job, model_info_global(info, variable), described,
                                                  values + described->offset);
    }
    return JOB_KEEP(job, ((simulated_data){info->original.plain, elements}));
}
