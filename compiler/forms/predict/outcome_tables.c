#include "compiler/forms/predict/outcome_tables.h"

#include "compiler/forms/predict/distributions.h"
#include "compiler/forms/predict/own_value.h"
#include "compiler/forms/predict/predict.h"

#include <math.h>

size_t outcome_tables_find_outcome(const model_info *info, const ast_variable *variable) {
    for (size_t i = 0; i < info->outcomes.count; i++)
        if (info->outcomes.items[i] == variable)
            return i;
    return SIZE_MAX;
}

bool outcome_tables_has_rows(const outcome_tables *all, const ast_variable *variable) {
    for (size_t i = 0; i < all->tables.count; i++)
        if (all->tables.items[i].column && clones_have_rows(&all->tables.items[i].clones, variable))
            return true;
    return false;
}

size_t outcome_tables_dense_place(const value *known, size_t element) {
    size_t dense = 0;
    for (int d = 0; d < known->rank; element /= value_count_of(known->extents[d++]))
        dense += element % value_count_of(known->extents[d]) * value_count_of(known->strides[d]);
    return dense;
}

double *outcome_tables_values(job *job, const value *known, const bool *blank) {
    size_t count = 1;
    for (int d = 0; d < known->rank; d++)
        count *= value_count_of(known->extents[d]);
    double *values = JOB_BLOCK(job, double, count + 1);
    for (size_t i = 0; i < count; i++) {
        size_t dense = outcome_tables_dense_place(known, i);
        ir_scalar x = evaluate_element(known, dense);
        bool is_open = known->type == IR_INT && x.integer == DATA_OPEN_END;
        values[i] = is_open || (blank && blank[dense]) ? NAN
                    : known->type == IR_REAL           ? x.real
                                                       : (double)x.integer;
    }
    return values;
}

/* A term that is no distribution changes those of the outcomes that it reads. If it reads none, it
 * may change any. One with no parameters is nothing to the fit, but can still rule out values of an
 * outcome. If that outcome is transformed data, the term is taken for the Jacobian. */
static bool may_change(const model_info *info, const term *other, const ast_variable *outcome) {
    if (!other->is_likelihood || other->is_distribution || other->counts_censored)
        return false;
    const bool *needs = model_info_reads_of(info, other);
    if (!other->reads_parameters)
        return needs[outcome->slot] && outcome->role == VARIABLE_DATA;
    return needs[outcome->slot] || !model_info_has_outcome(info, needs);
}

static void refuse(job *job, outcome *described, const char *reason) {
    described->refusal =
        span_message(job, described->where, "error",
                     job_format(job, "'%s' cannot be predicted: %s", described->name, reason));
}

static void judge(const model_info *info, const ast_variable *variable, outcome *described) {
    const char *reason = "no statement gives it a distribution";
    bool has_distribution = false;
    for (size_t i = 0; i < info->terms.count; i++) {
        const term *each = &info->terms.items[i];
        bool is_own = each->is_distribution && each->subject == variable;
        const char *fault = is_own ? distribution_refusal(info, each) : NULL;
        if (!is_own && may_change(info, each, variable))
            fault = "this adds to the likelihood, but is not a distribution that can be drawn "
                    "from\nWrite the likelihood with ~, or draw in generated quantities.";
        if (fault || (is_own && !has_distribution))
            described->where = each->statement->where;
        has_distribution = (has_distribution || is_own) && !fault;
        reason = fault ? fault : reason;
        if (fault)
            break;
    }
    if (!has_distribution)
        refuse(info->job, described, reason);
}

const bool *outcome_tables_reads(const model_info *info, const ast_variable *outcome) {
    slice drawn = model_info_slice(info);
    drawn.roots = info->distributions[outcome->slot];
    drawn.draws_roots = true;
    slice_cut(&drawn, info->body);
    drawn.roots = (term_list){0};
    slice_cut(&drawn, info->unit->options.program->blocks[BLOCK_TRANSFORMED_DATA]);
    return drawn.needs;
}

/* The work grows as the square of the outcomes, and only plots need it. */
static const bool *outcomes_read_by(const model_info *info, const ast_variable *variable) {
    enum { MOST_COMPARED = 100 };
    if (info->outcomes.count == 1 || info->outcomes.count > MOST_COMPARED)
        return NULL;
    const bool *needs = outcome_tables_reads(info, variable);
    bool *reads = JOB_ARRAY(info->job, bool, info->outcomes.count);
    for (size_t i = 0; i < info->outcomes.count; i++)
        reads[i] = needs[info->outcomes.items[i]->slot];
    return reads;
}

static outcome describe(lowering *l, const model_info *info, const ast_variable *variable) {
    const global *g = model_info_global(info, variable);
    const ast_variable *factor = variable->type.factor;
    outcome described = {
        .name = variable->name,
        .where = variable->where,
        .shape = layout_describe(l, variable, g->known),
        .is_integer = g->known->type == IR_INT,
        .is_ordered = variable->rows_coupled_at.source != NULL,
        .levels = factor ? binding_labels(info->unit, factor) : NULL,
        .observed = g->absence
                        ? NULL
                        : outcome_tables_values(l->job, g->known, g->data ? g->data->blank : NULL),
        .reads = outcomes_read_by(info, variable),
    };
    judge(info, variable, &described);
    return described;
}

static size_t find_table(outcome_tables *all, const ast_variable *variable) {
    const model_info *info = all->info;
    for (size_t i = 0; i < all->tables.count; i++) {
        const row_table *known = &all->tables.items[i];
        if (known->column && clones_axis(&known->clones, variable, 0) == AXIS_ROWS)
            return i;
    }
    row_table made = {.column = clones_find_column(info, variable),
                      .first_unit = all->unit_count,
                      .row_count = model_info_row_count(info, variable)};
    if (made.column)
        made.clones = clones_make(info, (clone_request){made.column, made.row_count, NULL});
    all->unit_count += made.row_count;
    LIST_PUSH(info->job, all->tables, made);
    return all->tables.count - 1;
}

/* A term such as dot_self(phi[left] - phi[right]) is a prior: its data only pick parameters, and
 * are neither outcomes nor columns beside one. */
static bool is_prior_on_picks(const outcome_tables *all, const term *term) {
    const model_info *info = all->info;
    if (!term->only_picks || !info->outcomes.count)
        return false;
    const bool *needs = model_info_reads_of(info, term);
    for (ast_block block = BLOCK_DATA; block < BLOCK_PARAMETERS; block++)
        for (size_t i = 0; i < info->unit->declared[block].count; i++) {
            const ast_variable *datum = info->unit->declared[block].items[i];
            if (needs[datum->slot] && outcome_tables_has_rows(all, datum))
                return false;
        }
    return !model_info_has_outcome(info, needs);
}

outcome_tables *predict_tables(job *job, original_model original) {
    outcome_tables *all = JOB_NEW(job, outcome_tables);
    const model_info *info = all->info = model_info_restated(job, original);
    all->table_of = JOB_ARRAY(job, size_t, info->outcomes.count + 1);
    for (size_t i = 0; i < info->outcomes.count; i++)
        all->table_of[i] = find_table(all, info->outcomes.items[i]);
    for (term *each = info->terms.items; each < info->terms.items + info->terms.count; each++)
        each->is_likelihood &= !is_prior_on_picks(all, each);
    lowering *l = evaluate_begin(info->unit, (span){0});
    for (size_t i = 0; i < info->outcomes.count; i++) {
        outcome described = describe(l, info, info->outcomes.items[i]);
        described.first_unit = all->tables.items[all->table_of[i]].first_unit;
        LIST_PUSH(job, all->outcomes, described);
    }
    for (size_t i = 0; i < info->outcomes.count; i++) {
        outcome *described = &all->outcomes.items[i];
        span where = described->refusal ? (span){0} : own_value_find(all, info->outcomes.items[i]);
        if (where.source) {
            described->where = where;
            refuse(job, described,
                   "these arguments read the value that they predict\nWrite them in terms of its "
                   "mean or of earlier values. If a summary of the data is meant, make it a single "
                   "number in transformed data.");
        }
        described->offset = all->width;
        all->width += described->refusal ? 0 : shape_size(&described->shape);
    }
    return all;
}

outcome_list predict_outcomes(const outcome_tables *all) {
    return all->outcomes;
}

static size_t find_outcome_with_rows_of(const outcome_tables *all, const ast_variable *variable) {
    for (size_t i = 0; i < all->outcomes.count; i++) {
        const row_table *rows = &all->tables.items[all->table_of[i]];
        if (rows->column && clones_axis(&rows->clones, variable, 0) == AXIS_ROWS)
            return i;
    }
    return SIZE_MAX;
}

constant_data predict_constant_data(const outcome_tables *all) {
    const model_info *info = all->info;
    lowering *l = evaluate_begin(info->unit, (span){0});
    slice drawn = model_info_slice(info);
    drawn.roots = info->terms;
    drawn.draws_roots = true;
    slice_cut(&drawn, info->body);
    slice_cut(&drawn, info->unit->options.program->blocks[BLOCK_TRANSFORMED_DATA]);
    constant_data found = {0};
    for (size_t i = 0; i < info->unit->declared[BLOCK_DATA].count; i++) {
        const ast_variable *variable = info->unit->declared[BLOCK_DATA].items[i];
        const global *g = model_info_global(info, variable);
        if (!variable->is_used || g->absence ||
            outcome_tables_find_outcome(info, variable) != SIZE_MAX)
            continue;
        leaf_list leaves = layout_real_leaves(l, variable, g->known);
        for (const leaf *part = leaves.items; part < leaves.items + leaves.count; part++)
            LIST_PUSH(info->job, found,
                      (constant_datum){.name = part->name,
                                       .shape = layout_describe(l, variable, part->value),
                                       .is_integer = part->value->type == IR_INT,
                                       .is_factor = variable->column == COLUMN_FACTOR,
                                       .is_date = variable->column == COLUMN_DATE,
                                       .is_predictor = drawn.needs[variable->slot],
                                       .levels = g->data->levels,
                                       .values = outcome_tables_values(
                                           info->job, part->value, g->data ? g->data->blank : NULL),
                                       .outcome = find_outcome_with_rows_of(all, variable)});
    }
    return found;
}

bool predict_share_rows(const outcome_tables *all, size_t outcome, size_t other) {
    return all->table_of[outcome] == all->table_of[other];
}

const char *predict_locate_unit(job *job, const void *context, size_t unit) {
    const outcome_tables *all = context;
    const row_table *rows = all->tables.items;
    while (unit - rows->first_unit >= rows->row_count)
        rows++;
    size_t first = 0, row = unit - rows->first_unit;
    while (all->outcomes.items[first].first_unit != rows->first_unit)
        first++;
    const data_value *data = rows->column ? model_info_global(all->info, rows->column)->data : NULL;
    if (data && data->table >= 0)
        return data_locate(job, data, row);
    return job_format(job, "%s[%zu]", all->outcomes.items[first].name, row + 1);
}
