/* Leaving a row out means that its outcome is blank. The refit's density drops the row's terms, and
 * summaries such as standardize(y) see only the other rows. That is all that it takes if no term
 * that remains reads the blank cells. Where one does, as with a lag, parameters stand for them and
 * their own terms stay, which integrates them out.
 *
 * Whether the cells are read depends on the indices, so it is tested: they are given the least and
 * then the greatest value of their column, and the density must not change at several points. */
#include "compiler/forms/loo/refit.h"

#include "compiler/backend/engine/engine.h"
#include "compiler/forms/predict/pointwise.h"
#include "compiler/forms/predict/predict.h"
#include "compiler/pipeline/passes.h"

#include "base/scratch.h"

#include <math.h>

enum { TEST_POINTS = 4, MOST_TEST_POINTS = 40 };

typedef enum { FILL_OBSERVED, FILL_LEAST, FILL_GREATEST } blank_fill;

typedef struct {
    job *job;
    lower_options options;
    refit *refit;
} refit_builder;

static bool is_scored(const refit_plan *plan, size_t outcome) {
    return !plan->fitted->is_scored || plan->fitted->is_scored[outcome];
}

bool refit_blanks(const refit *refit, size_t outcome, size_t unit) {
    return refit->fold.cases[unit] != UNIT_GIVEN &&
           refit->plan->outcomes[outcome].is_observed[unit] &&
           (refit->fold.takes_whole_rows || is_scored(refit->plan, outcome));
}

static ir_scalar extreme_of(const data_value *data, blank_fill fill) {
    const ir_scalar *cells = (const ir_scalar *)data->reals, *best = NULL;
    for (size_t i = 0; i < shape_size(&data->shape); i++) {
        if (data->blank && data->blank[i])
            continue;
        const ir_scalar *low = fill == FILL_LEAST ? &cells[i] : best;
        const ir_scalar *high = fill == FILL_LEAST ? best : &cells[i];
        if (!best || (data->is_integer ? low->integer < high->integer : low->real < high->real))
            best = &cells[i];
    }
    return best ? *best : (ir_scalar){0};
}

static const data_value *blanked(const refit_builder *b, size_t outcome, const ast_variable *source,
                                 blank_fill fill) {
    const outcome_tables *fitted = b->refit->plan->fitted;
    const global *g = model_info_global(fitted->info, source);
    data_value *data = job_copy(b->job, g->data, 1, sizeof *data);
    size_t count = shape_size(&data->shape), rows = model_info_row_count(fitted->info, source);
    size_t stride = g->known->rank ? value_count_of(g->known->strides[0]) : 1;
    bool imputes = b->refit->is_imputed[outcome], has_changed = false;
    ir_scalar *cells = JOB_BLOCK(b->job, ir_scalar, count + 1);
    ir_scalar *present = JOB_BLOCK(b->job, ir_scalar, count + 1);
    ir_scalar filler = imputes ? (ir_scalar){.real = NAN} : extreme_of(data, fill);
    bool *is_blank = JOB_ARRAY(b->job, bool, count + 1);
    data->summarised_count = data->blank_count = 0;
    for (size_t i = 0; i < count; i++) {
        size_t unit = fitted->outcomes.items[outcome].first_unit + i / stride % rows;
        bool was_blank = data->blank && data->blank[i];
        bool is_left_out = !was_blank && refit_blanks(b->refit, outcome, unit);
        cells[i] = evaluate_element(g->known, i);
        has_changed |= is_left_out;
        if (!was_blank && (!is_left_out || b->refit->keeps_summaries))
            present[data->summarised_count++] = cells[i];
        if (is_left_out && (imputes || fill != FILL_OBSERVED))
            cells[i] = filler;
        data->blank_count += is_blank[i] = was_blank || (is_left_out && imputes);
    }
    if (!has_changed)
        return NULL;
    data->reals = &cells->real;
    data->blank = data->blank_count ? is_blank : NULL;
    data->summarised = data->shape.rank ? present : NULL;
    return data;
}

static row_filter total_filter(job *job, const refit *refit, bool takes_given) {
    size_t count = refit->tables->unit_count;
    int64_t *columns = JOB_ARRAY(job, int64_t, 2 * count);
    for (size_t unit = 0; unit < count; unit++) {
        int64_t own = refit->fold.cases[unit];
        columns[unit] = (takes_given ? own == UNIT_GIVEN : own > UNIT_GIVEN) ? 0 : FILTER_SKIPS;
    }
    return (row_filter){columns,           1,
                        refit->fold.cases, .takes_given = takes_given,
                        .is_total = true,  .weight = takes_given ? 1 : refit->fold.power};
}

typedef struct {
    const refit *refit;
    const outcome_tables *tables;
    row_filter given, scored;
} row_dropper;

/* A call whose terms have been restated before it now only gives its value. */
static bool silence_written_out(lowering *l, const model_info *info,
                                const ast_statement *statement) {
    for (size_t i = 0; i < info->written_out.count; i++) {
        if (info->written_out.items[i] != statement)
            continue;
        ir_node *target = l->target;
        l->target = NULL;
        lower_statement(l, info->written_out.items[i]);
        l->target = target;
        return true;
    }
    return false;
}

/* While a term is being split by row, the lowering has a context. */
static bool drop_rows(lowering *l, const ast_statement *statement, const void *context) {
    const row_dropper *d = context;
    if (silence_written_out(l, d->tables->info, statement))
        return true;
    const term *own = l->context ? NULL : term_find(&d->tables->info->terms, statement);
    if (!own || !own->is_likelihood)
        return false;
    size_t outcome = outcome_tables_find_outcome(d->tables->info, own->subject);
    bool scores = row_filter_scores(d->tables, own);
    if ((outcome != SIZE_MAX && d->refit->is_imputed[outcome]) ||
        (!scores && !d->refit->fold.takes_whole_rows))
        return false;
    pointwise_add_to_target(l, d->tables, own, d->given);
    if (scores && d->refit->fold.is_rung && d->refit->fold.power > 0)
        pointwise_add_to_target(l, d->tables, own, d->scored);
    return true;
}

static void note_saved(void *is_saved, const ast_statement *s) {
    *(bool *)is_saved |= s->kind == STATEMENT_DECLARE && s->variable->role != VARIABLE_LOCAL;
    WALK_STORED (variable, s->target)
        *(bool *)is_saved |= variable->role != VARIABLE_LOCAL;
}

/* The rows are those of the restated terms, so the refit's density is made of them. What follows
 * the last statement that a draw's output needs is its model block. */
static const ast_program *restate_blocks(const refit_builder *b) {
    const model_info *info = b->refit->tables->info;
    ast_program *program = job_copy(b->job, b->options.program, 1, sizeof *program);
    program->slot_count = info->first_clone;
    size_t end = info->body.count;
    for (bool is_saved = false; end > 0; end--) {
        walk_statements(info->body.items[end - 1], note_saved, &is_saved);
        if (is_saved)
            break;
    }
    program->blocks[BLOCK_TRANSFORMED_PARAMETERS] = program->blocks[BLOCK_LIKELIHOOD] =
        (ast_statements){0};
    program->blocks[BLOCK_PRIORS] = (ast_statements){info->body.items, end, end};
    program->blocks[BLOCK_MODEL] =
        (ast_statements){info->body.items + end, info->body.count - end, info->body.count - end};
    /* The Jacobian of log(y) ~ ... is no constant once parameters stand for blanks. */
    for (const term *t = info->terms.items; t < info->terms.items + info->terms.count; t++) {
        size_t outcome = outcome_tables_find_outcome(info, t->subject);
        if (outcome != SIZE_MAX && b->refit->is_imputed[outcome] && t->statement->tilde)
            t->statement->tilde->written = NULL;
    }
    return program;
}

/* The fill is for one outcome. */
static const lowered *lower_blanked(const refit_builder *b, bool drops_rows, size_t filled,
                                    blank_fill fill) {
    const refit *refit = b->refit;
    const model_info *fitted = refit->plan->fitted->info;
    const data_value **replaced = JOB_ARRAY(b->job, const data_value *, fitted->first_clone + 1);
    for (size_t k = 0; k <= fitted->outcomes.count; k++) {
        size_t o = k < fitted->outcomes.count ? k : filled;
        ast_variables sources = refit->plan->outcomes[o].sources;
        for (size_t i = 0; (o == k || fill != FILL_OBSERVED) && i < sources.count; i++) {
            const data_value *own = blanked(b, o, sources.items[i], o == k ? FILL_OBSERVED : fill);
            replaced[sources.items[i]->slot] = own ? own : replaced[sources.items[i]->slot];
        }
    }
    refit_data data = {fitted->original.plain, replaced, drops_rows ? drop_rows : NULL, NULL};
    if (drops_rows)
        data.context =
            JOB_KEEP(b->job, (row_dropper){refit, refit->tables, total_filter(b->job, refit, true),
                                           total_filter(b->job, refit, false)});
    lower_options options = b->options;
    options.program = drops_rows ? restate_blocks(b) : options.program;
    options.refit = JOB_KEEP(b->job, data);
    return lower_program(b->job, &options);
}

static void make_tables(const refit_builder *b) {
    const outcome_tables *fitted = b->refit->plan->fitted;
    original_model whole = fitted->info->original;
    whole.plain = lower_blanked(b, false, 0, FILL_OBSERVED);
    outcome_tables *tables = predict_tables(b->job, whole);
    tables->is_scored = fitted->is_scored;
    b->refit->tables = tables;
}

typedef struct {
    const refit_builder *builder;
    size_t outcome;
    blank_fill fill;
    uint64_t hash; /* Of the densities at the test points; zero if none was finite. */
} density_test;

static void choose_discrete(const lowered *model, random_stream *random, int64_t *discrete) {
    for (size_t v = 0; v < model->variables.count; v++) {
        const model_variable *own = &model->variables.items[v];
        for (size_t i = 0; variable_is_discrete(own) && i < own->position_count; i++) {
            size_t place = own->position_offset + i;
            double choices = isfinite(own->upper - own->lower) ? own->upper - own->lower + 1 : 1;
            discrete[place] =
                model->discrete_start[place] + (int64_t)random_below(random, (uint64_t)choices);
        }
    }
}

static void test_density(void *argument) {
    density_test *test = argument;
    job *job = test->builder->job;
    const lowered *model = lower_blanked(test->builder, true, test->outcome, test->fill);
    const ir_program *program = &model->program;
    const ir_program *optimised =
        program->entries.count > 2 ? passes_run(job, program, &(pass_session){0}) : NULL;
    machine *machine =
        machine_for_program(job, lower_with_callbacks(job, program, optimised), NULL);
    double *position = JOB_BLOCK(job, double, model->dimension + 1);
    int64_t *discrete = JOB_BLOCK(job, int64_t, model->discrete_count + 1);
    random_stream random = random_seeded(0, 0, RANDOM_START);
    for (int tries = 0, found = 0; tries < MOST_TEST_POINTS && found < TEST_POINTS; tries++) {
        for (size_t i = 0; i < model->dimension; i++)
            position[i] = (2 * random_uniform(&random) - 1) * (tries % 2 ? 2 : 0.5);
        choose_discrete(model, &random, discrete);
        ir_scalar target = {.real = 0};
        void *arguments[] = {position, discrete, &target.real, &(double){0}};
        if (machine_call(machine, model->density, arguments) != RUN_OK || !isfinite(target.real))
            continue;
        test->hash = hash_mix(test->hash, (uint64_t)target.integer + (uint64_t)tries) | 1;
        found++;
    }
    job_release(job, machine);
}

/* A fill that the data's own checks refuse shows nothing. */
static bool reads_blanks(const refit_builder *b, size_t outcome) {
    density_test observed = {b, outcome, FILL_OBSERVED, 0};
    test_density(&observed);
    bool is_tested = false;
    for (blank_fill fill = FILL_LEAST; observed.hash && fill <= FILL_GREATEST; fill++) {
        density_test changed = {b, outcome, fill, 0};
        if (!scratch_try(b->job, b->job, test_density, &changed))
            continue;
        if (changed.hash != observed.hash)
            return true;
        is_tested = true;
    }
    return !is_tested;
}

const char *refit_refusal(job *job, const refit_plan *plan, size_t number) {
    const outcome *described = &plan->fitted->outcomes.items[number];
    return span_message(
        job, described->where, "error",
        job_format(job,
                   "'%s' cannot be left out: other terms read the values that would be blank, and "
                   "those cannot be integrated out, since %s",
                   described->name, plan->outcomes[number].obstacle));
}

static void impute(const refit_builder *b, size_t outcome) {
    if (b->refit->plan->outcomes[outcome].obstacle)
        job_fail(b->job, "%s", refit_refusal(b->job, b->refit->plan, outcome));
    ast_variable *column = b->refit->tables->info->outcomes.items[outcome];
    column->is_outcome = column->is_read_as_a_value = true;
    column->has_point_masses = false;
    b->refit->is_imputed[outcome] = b->refit->imputes = true;
}

static refit_builder begin(job *job, const lower_options *options, refit *refit) {
    ast_program *program = job_copy(job, options->program, 1, sizeof *program);
    program->blocks[BLOCK_GENERATED_QUANTITIES] = (ast_statements){0};
    refit_builder b = {job, *options, refit};
    b.options.program = program;
    refit->is_imputed = JOB_ARRAY(job, bool, refit->plan->fitted->outcomes.count);
    make_tables(&b);
    return b;
}

static refit_builder begin_own_tree(job *job, refit *refit) {
    lower_options options = refit->plan->fitted->info->unit->options;
    options.checker = check_new(job);
    options.program = check_program_again(options.checker, options.program);
    return begin(job, &options, refit);
}

static void impute_lags(const refit_builder *b) {
    const refit_plan *plan = b->refit->plan;
    for (size_t o = 0; !b->refit->fold.takes_whole_rows && o < plan->fitted->outcomes.count; o++)
        if (plan->outcomes[o].is_lagged)
            impute(b, o);
}

/* The terms of one outcome's blanks may read another's. */
const lowered *refit_lower(job *job, const lower_options *options, refit *refit) {
    refit_builder b = begin(job, options, refit);
    impute_lags(&b);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t o = 0; o < refit->plan->fitted->outcomes.count; o++) {
            if (refit->is_imputed[o] || !refit->plan->outcomes[o].is_read || !reads_blanks(&b, o))
                continue;
            impute(&b, o);
            has_grown = true;
        }
    }
    if (refit->imputes)
        make_tables(&b);
    return lower_blanked(&b, true, 0, FILL_OBSERVED);
}

void refit_prepare(job *job, refit *refit) {
    refit_builder b = begin_own_tree(job, refit);
    impute_lags(&b);
    make_tables(&b);
}

const draw_function *refit_likelihoods(const refit *refit, size_t call_count) {
    size_t count = refit->tables->unit_count;
    int64_t *columns = JOB_ARRAY(refit->tables->info->job, int64_t, 2 * count);
    row_filter filter = {columns, .cases = refit->fold.cases,
                         .blanks_others = refit->fold.takes_whole_rows};
    for (size_t unit = 0; unit < count; unit++)
        columns[unit] =
            refit->fold.cases[unit] > UNIT_GIVEN ? (int64_t)filter.width++ : FILTER_SKIPS;
    for (size_t unit = 0; unit < count; unit++)
        columns[count + unit] =
            columns[unit] == FILTER_SKIPS ? FILTER_SKIPS : columns[unit] + (int64_t)filter.width;
    /* The cost of a call is counted as if it took every row. */
    return pointwise_filtered(refit->tables, &filter, !refit->fold.is_rung,
                              MAX(call_count * filter.width / MAX(count, 1), 2));
}

/* Half of the rows are left out at random, and then the other half. */
void refit_find_lags(job *scratch, void *context) {
    refit_plan *plan = context;
    size_t count = plan->fitted->unit_count;
    int64_t *cases = JOB_ARRAY(scratch, int64_t, count);
    random_stream random = random_seeded(0, 0, RANDOM_DATA);
    for (size_t unit = 0; unit < count; unit++)
        cases[unit] = unit < 2 ? (int64_t)unit : (int64_t)random_below(&random, 2);
    for (int half = 0; half < 2; half++) {
        refit trial = {plan, .fold = {cases, .case_count = 1}};
        refit_builder b = begin_own_tree(scratch, &trial);
        for (size_t o = 0; o < plan->fitted->outcomes.count; o++) {
            refit_outcome *own = &plan->outcomes[o];
            own->is_lagged = own->is_lagged || (own->is_read && reads_blanks(&b, o));
        }
        for (size_t unit = 0; unit < count; unit++)
            cases[unit] = !cases[unit];
    }
}
