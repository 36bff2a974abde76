/* `y[t] ~ normal(y[t - 1], s)` is a distribution and `y[t] ~ normal(y[t], s)` is not, but a slice
 * sees only that both read y, and the index may be worked out many statements earlier. So one
 * element at a time is changed, to see whether its own arguments change with it. */
#include "compiler/forms/predict/own_value.h"

#include "compiler/backend/engine/engine.h"
#include "compiler/forms/predict/drawing.h"
#include "compiler/forms/predict/replay.h"
#include "compiler/ir/cost.h"
#include "compiler/pipeline/passes.h"

#include <math.h>

enum { POSITION, DISCRETE, OUTCOME, CHECKSUMS };
enum { MOST_ELEMENTS = 200, FEWEST_ELEMENTS = 4, MOST_POSITIONS = 20 };
#define MOST_OPERATIONS 2e7

typedef struct {
    machine *machine;
    void *arguments[CHECKSUMS + 1];
    size_t count; /* Of the outcome's elements. */
    double cost;
} argument_probe;

/* If the rows are not coupled, a read that the twins do not make is one of a summary. */
static bool reads_own_row(const outcome_tables *all, const ast_variable *outcome,
                          const ast_variable *source) {
    const model_info *info = all->info;
    const row_table *rows =
        &all->tables.items[all->table_of[outcome_tables_find_outcome(info, outcome)]];
    if (!rows->column || model_info_is_coupled(source))
        return true;
    term_list terms = clones_terms(info->job, &rows->clones);
    drawn twin = drawn_new(info->job, clones_variable(&rows->clones, outcome), &terms);
    slice reads = drawing_slice(info, &twin, 1, rows->clones.body);
    slice_cut(&reads, rows->clones.preparation);
    return reads.poison || reads.needs[info->first_clone + source->slot];
}

static argument_probe probe_new(const model_info *info, drawn outcome, const ast_variable *source,
                                ast_statements body) {
    const lowered *model = info->unit->model;
    job *job = info->job;
    const ir_argument arguments[] = {
        [POSITION] = {"position", IR_REAL, IR_INPUT, (int64_t)model->dimension},
        [DISCRETE] = {"discrete", IR_INT, IR_INPUT, (int64_t)model->discrete_count},
        [OUTCOME] = {"outcome", IR_REAL, IR_INPUT, -1},
        [CHECKSUMS] = {"checksums", IR_REAL, IR_OUTPUT, -1}};
    query query = query_begin_with(info, arguments, COUNT_OF(arguments));
    lowering *l = query.l;
    l->position = ir_argument_buffer(&l->b, POSITION);
    l->discrete = ir_argument_buffer(&l->b, DISCRETE);
    const value *shape = model_info_shape(info, source);
    query_bind_copy(&query, source, shape,
                    saved_place(l, shape, ir_argument_buffer(&l->b, OUTCOME), 0));
    value *reals = value_shape(l, outcome.shape = model_info_shape(info, outcome.variable));
    reals->type = IR_REAL;
    outcome.place = value_new(l, reals, IR_FILL_NAN, NULL);
    drawing_replicate(&query, (drawn_list){&outcome, 1, 1}, body, GOAL_CHECKSUM);
    value_store(l, saved_place(l, reals, ir_argument_buffer(&l->b, CHECKSUMS), 0), outcome.place);
    function_end(l, false);
    const ir_program *program = passes_run(job, &l->assembly->program, &(pass_session){0});
    size_t count = value_count_of(value_size(l, shape));
    argument_probe made = {machine_in_job(job, engine_new(job, program)),
                           {JOB_BLOCK(job, double, model->dimension + 1), model->discrete_start,
                            outcome_tables_values(job, shape, NULL),
                            JOB_BLOCK(job, double, count + 1)},
                           count,
                           ir_function_cost(program, program->entries.items->function)};
    machine_set_muted(made.machine, true);
    return made;
}

static bool probe_runs(const argument_probe *p) {
    return machine_call(p->machine, 0, p->arguments) == RUN_OK;
}

/* No parameter is left at 0, where it would hide what it multiplies. */
static bool find_position(const argument_probe *p, size_t dimension, random_stream *random) {
    double *position = p->arguments[POSITION];
    for (int tries = 0; tries < MOST_POSITIONS; tries++) {
        for (size_t i = 0; i < dimension; i++)
            position[i] = random_uniform(random) - (tries % 2 ? 0.5 : 0);
        if (probe_runs(p))
            return true;
    }
    return false;
}

/* The stand-ins are the least and the greatest of the values, which the model is likely to take. */
static bool changes_own_arguments(job *job, const argument_probe *p, random_stream *random) {
    double *values = p->arguments[OUTCOME], *checksums = p->arguments[CHECKSUMS];
    const double *before = job_copy(job, checksums, p->count, sizeof *checksums);
    double ends[] = {INFINITY, -INFINITY};
    for (size_t i = 0; i < p->count; i++) {
        ends[0] = fmin(ends[0], values[i]);
        ends[1] = fmax(ends[1], values[i]);
    }
    ends[1] += ends[0] == ends[1];
    size_t most = (size_t)fmin(fmax(MOST_OPERATIONS / p->cost, FEWEST_ELEMENTS), MOST_ELEMENTS);
    for (size_t tried = 0; tried < MIN(p->count, most); tried++) {
        size_t i = p->count <= most ? tried : random_bits(random) % p->count;
        double own = values[i];
        for (size_t end = 0; end < COUNT_OF(ends); end++) {
            values[i] = ends[end];
            if (probe_runs(p) && islessgreater(checksums[i], before[i]))
                return true;
        }
        values[i] = own;
    }
    return false;
}

/* Gives the place of the first statement that reads the source. */
static span find_through(const outcome_tables *all, drawn outcome, ast_variable *source) {
    const model_info *info = all->info;
    ast_statements body = replay_body(all, (ast_variables){&source, 1, 1});
    span where = {0};
    for (size_t i = outcome.distributions.count; i-- > 0;) {
        drawn part = {outcome.variable, .distributions = {&outcome.distributions.items[i], 1, 1}};
        const bool *needs = drawing_slice(info, &part, 1, body).needs;
        if (model_info_lacks_any(info, needs))
            return (span){0};
        where = needs[source->slot] ? part.distributions.items[0].statement->where : where;
    }
    if (!where.source || !reads_own_row(all, outcome.variable, source))
        return (span){0};
    argument_probe probe = probe_new(info, outcome, source, body);
    random_stream random = random_seeded(0, 0, RANDOM_DATA);
    bool reads_own = find_position(&probe, info->unit->model->dimension, &random) &&
                     changes_own_arguments(info->job, &probe, &random);
    return reads_own ? where : (span){0};
}

static bool have_same_extents(const value *a, const value *b) {
    for (int d = 0; d < MIN(a->rank, b->rank); d++)
        if (value_count_of(a->extents[d]) != value_count_of(b->extents[d]))
            return false;
    return a->rank == b->rank;
}

span own_value_find(const outcome_tables *all, const ast_variable *variable) {
    const model_info *info = all->info;
    drawn outcome = drawn_new(info->job, variable, &info->terms);
    span where = find_through(all, outcome, (ast_variable *)variable);
    /* An outcome such as log(y) can also be read as y. */
    ast_variables sources = replay_sources(info, variable);
    if (where.source || sources.count != 1 ||
        !have_same_extents(model_info_shape(info, variable),
                           model_info_shape(info, sources.items[0])))
        return where;
    return find_through(all, outcome, sources.items[0]);
}
