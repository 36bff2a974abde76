/* What leaving rows out asks of each outcome. Most are only the subjects of their own terms, and a
 * count of their uses shows that. The rest are tested, as refit.c describes. */
#include "base/scratch.h"
#include "compiler/forms/loo/refit.h"
#include "compiler/forms/predict/replay.h"
#include "compiler/forms/predict/row_filter.h"

typedef struct {
    const ast_variable *variable;
    long count;
} read_counter;

static void count_read(void *context, const ast_expression *e) {
    read_counter *counter = context;
    counter->count += e->variable == counter->variable;
}

static long count_in(ast_statements statements, const ast_variable *variable) {
    read_counter counter = {variable, 0};
    for (size_t i = 0; i < statements.count; i++)
        walk_reads(statements.items[i], count_read, &counter);
    return counter.count;
}

static bool is_read_before_sampling(const model_info *info, const ast_variable *variable) {
    return count_in(info->unit->options.program->blocks[BLOCK_TRANSFORMED_DATA], variable) > 0;
}

/* Other than for its size, in a summary that skips blanks, or as the subject of a term. */
static bool is_read(const model_info *info, const ast_variable *variable) {
    long count = count_in(info->unit->options.program->blocks[BLOCK_PARAMETERS], variable) +
                 count_in(info->body, variable);
    for (size_t i = 0; i < info->terms.count; i++)
        count -= info->terms.items[i].subject == variable;
    return count > 0 || is_read_before_sampling(info, variable);
}

/* A function of the outcome, as in log(y) ~ ..., leaves it a density. */
static bool has_wrapper(job *job, const term *own) {
    return term_describe(job, ast_as_written(job, own->statement)).parts.wrapper != NULL;
}

static const char *find_obstacle(const outcome_tables *all, const ast_variable *outcome) {
    const model_info *info = all->info;
    if (outcome->role != VARIABLE_DATA || is_read_before_sampling(info, outcome))
        return "transformed data need them\nRead them in the likelihood instead. A summary may be "
               "mean, sd, variance, min or max of the outcome itself. For a series, try --future.";
    if (outcome->type.base == TYPE_INT)
        return "they are integers\nFor a series, try --future.";
    if (ast_rank(outcome->type) != 1 || outcome->layout->constraint != CONSTRAINT_NONE)
        return "the outcome is no plain list of numbers\nFor a series, try --future.";
    for (const term *t = info->terms.items; t < info->terms.items + info->terms.count; t++) {
        bool is_own = t->subject == outcome;
        if (is_own ? !t->is_distribution || has_wrapper(info->job, t) ||
                         row_filter_is_joint(info->job, t)
                   : !t->subject && t->is_likelihood && model_info_reads_of(info, t)[outcome->slot])
            return "their own term is no plain distribution of one row\nFor a series, try "
                   "--future.";
    }
    return NULL;
}

/* A source is taken to have the outcome's rows if it has as many. Were its rows in another order,
 * the rows that stay would read its blanks, and the refit's test would refuse it. */
static ast_variables find_sources(const outcome_tables *all, size_t number) {
    ast_variable **variable = &all->info->outcomes.items[number];
    if ((*variable)->role == VARIABLE_DATA)
        return (ast_variables){variable, 1, 1};
    size_t row_count = all->tables.items[all->table_of[number]].row_count;
    ast_variables sources = replay_sources(all->info, *variable);
    for (size_t i = 0; i < sources.count; i++)
        if (ast_rank(sources.items[i]->type) == 0 ||
            model_info_row_count(all->info, sources.items[i]) != row_count)
            span_fail(all->info->job, (*variable)->where,
                      "'%s' cannot be left out: it is made from '%s', which has other rows\nGive "
                      "the distribution to the data themselves.",
                      (*variable)->name, sources.items[i]->name);
    return sources;
}

typedef struct {
    job *job;
    refit_plan *plan;
} lag_search;

static void search_for_lags(void *argument) {
    const lag_search *search = argument;
    scratch_run(search->job, refit_find_lags, search->plan);
}

const refit_plan *refit_plan_new(const outcome_tables *fitted, const bool *const *is_observed) {
    const model_info *info = fitted->info;
    refit_plan *plan = JOB_KEEP(
        info->job, (refit_plan){fitted, JOB_ARRAY(info->job, refit_outcome, info->outcomes.count)});
    bool may_lag = false;
    for (size_t o = 0; o < info->outcomes.count; o++) {
        const ast_variable *variable = info->outcomes.items[o];
        refit_outcome *own = &plan->outcomes[o];
        *own =
            (refit_outcome){find_sources(fitted, o), is_observed[o],
                            .is_read = variable->role != VARIABLE_DATA || is_read(info, variable),
                            .obstacle = find_obstacle(fitted, variable)};
        may_lag |= own->is_read && (model_info_is_coupled(variable) || fitted->is_scored);
    }
    /* Half of a few rows may be too few for a summary. Each refit makes the test again. */
    if (may_lag)
        scratch_try(info->job, info->job, search_for_lags, &(lag_search){info->job, plan});
    return plan;
}

bool refit_plan_has_lags(const refit_plan *plan) {
    for (size_t o = 0; o < plan->fitted->outcomes.count; o++)
        if (plan->outcomes[o].is_lagged)
            return true;
    return false;
}

const char *refit_plan_refusal(const refit_plan *plan) {
    for (size_t o = 0; o < plan->fitted->outcomes.count; o++)
        if (plan->outcomes[o].is_lagged && plan->outcomes[o].obstacle)
            return refit_refusal(plan->fitted->info->job, plan, o);
    return NULL;
}
