/* A density of z is one of y once it is multiplied by |dz / dy|. The slopes are central
 * differences of the transformed data, with summaries such as mean(y) held fixed. The even rows
 * move and then the odd ones, and the others must stay still, so that each z is of its own row's y.
 */
#include "compiler/forms/loo/outcome_scales.h"

#include "base/scratch.h"
#include "compiler/forms/loo/score_scales.h"
#include "compiler/forms/predict/replay.h"

#include <math.h>

#define RELATIVE_STEP 1e-6

typedef struct {
    const model_info *info;
    const ast_variable *outcome, *column;
    const double *values; /* Of the column. */
    size_t count;
    double *slopes;
    bool is_one_to_one;
} slope_finder;

static double step_at(const slope_finder *f, size_t row) {
    return RELATIVE_STEP * (f->values[row] != 0 ? fabs(f->values[row]) : 1);
}

static const value *outcome_after_move(const slope_finder *f, size_t parity, double sign) {
    unit moved = *f->info->unit;
    moved.globals = job_copy(moved.job, moved.globals, moved.slot_count, sizeof *moved.globals);
    moved.random = random_seeded(moved.options.seed, 0, RANDOM_DATA);
    global *g = &moved.globals[f->column->slot];
    double *cells = JOB_BLOCK(moved.job, double, f->count + 1);
    for (size_t row = 0; row < f->count; row++)
        cells[row] = f->values[row] + (row % 2 == parity ? sign * step_at(f, row) : 0);
    lowering *l = evaluate_begin(&moved, (span){0});
    g->present = g->present ? g->present : g->known;
    g->known = evaluate_contents(l, g->known, cells, NULL);
    const ast_statements *block = &moved.options.program->blocks[BLOCK_TRANSFORMED_DATA];
    for (size_t i = 0; i < block->count; i++)
        lower_statement(l, block->items[i]);
    const value *result = function_look_up(l, f->outcome);
    evaluate_values(l, &result, 1);
    return result;
}

static void find_slopes(void *argument) {
    slope_finder *f = argument;
    for (size_t parity = 0; parity < 2; parity++) {
        const value *above = outcome_after_move(f, parity, 1);
        const value *below = outcome_after_move(f, parity, -1);
        for (size_t row = 0; row < f->count; row++) {
            double rise = evaluate_element(above, row).real - evaluate_element(below, row).real;
            if (row % 2 == parity)
                f->slopes[row] = rise / (2 * step_at(f, row));
            else if (rise != 0)
                return;
        }
    }
    f->is_one_to_one = true;
    for (size_t row = 0; row < f->count; row++)
        f->is_one_to_one &= isfinite(f->slopes[row]) && f->slopes[row] * f->slopes[0] > 0;
}

static bool is_real_list(const model_info *info, const ast_variable *variable, size_t count) {
    const value *known = model_info_global(info, variable)->known;
    return known->kind != VALUE_TUPLE && known->type == IR_REAL && known->rank == 1 &&
           value_count_of(known->extents[0]) == count;
}

outcome_scales outcome_scales_find(const outcome_tables *all, bool may_shift) {
    const model_info *info = all->info;
    job *job = info->job;
    outcome_scales found = {.columns = JOB_ARRAY(job, const double *, info->outcomes.count + 1)};
    for (size_t o = 0; o < info->outcomes.count; o++) {
        const ast_variable *outcome = info->outcomes.items[o];
        if (outcome->role == VARIABLE_DATA || (all->is_scored && !all->is_scored[o]))
            continue;
        ast_variables sources = replay_sources(info, outcome);
        size_t count = model_info_row_count(info, outcome);
        if (sources.count != 1 || !is_real_list(info, outcome, count) ||
            !is_real_list(info, sources.items[0], count) ||
            outcome_tables_find_outcome(info, sources.items[0]) != SIZE_MAX)
            continue;
        slope_finder f = {
            info,
            outcome,
            sources.items[0],
            outcome_tables_values(job, model_info_global(info, sources.items[0])->known, NULL),
            count,
            .slopes = JOB_ARRAY(job, double, count + 1)};
        if (!scratch_try(job, job, find_slopes, &f) || !f.is_one_to_one)
            continue;
        scaling_kind kind = score_scales_kind(info, outcome, f.column);
        found.is_uneven |= kind == SCALES_UNEVENLY;
        if (kind == SCALES_UNEVENLY || (kind == SCALES_AS_DENSITY && !may_shift))
            continue;
        found.columns[o] = f.values;
        found.shifts = found.shifts ? found.shifts : JOB_ARRAY(job, double, all->unit_count);
        for (size_t row = 0; row < count && kind == SCALES_AS_DENSITY; row++)
            found.shifts[all->outcomes.items[o].first_unit + row] += log(fabs(f.slopes[row]));
    }
    return found;
}
