#include "compiler/forms/predict/tables.h"

#include "compiler/forms/predict/laws.h"
#include "compiler/forms/predict/predict.h"

#include <math.h>

size_t tables_find_outcome(const study *study, const ast_variable *variable) {
    for (size_t i = 0; i < study->outcomes.count; i++)
        if (study->outcomes.items[i] == variable)
            return i;
    return SIZE_MAX;
}

/* A known value's elements as reals, with the first index varying fastest, and NaN for blanks. */
static const double *tables_observed(job *job, const value *known, const bool *blank) {
    size_t count = 1;
    for (int d = 0; d < known->rank; d++)
        count *= value_count_of(known->extents[d]);
    double *values = JOB_BLOCK(job, double, count + 1);
    for (size_t i = 0; i < count; i++) {
        size_t dense = 0, rest = i;
        for (int d = 0; d < known->rank; rest /= value_count_of(known->extents[d++]))
            dense += rest % value_count_of(known->extents[d]) * value_count_of(known->strides[d]);
        ir_scalar x = evaluate_element(known, dense);
        values[i] = blank && blank[dense]    ? NAN
                    : known->type == IR_REAL ? x.real
                                             : (double)x.integer;
    }
    return values;
}

/* A term that is no distribution changes those of the outcomes that it reads. If it reads none, it
 * may change any. */
static bool may_change(const study *study, const term *other, const ast_variable *outcome) {
    if (!other->is_likelihood || other->is_law || !other->reads_parameters)
        return false;
    const bool *needs = study_reads_of(study, other);
    return needs[outcome->slot] || !study_has_outcome(study, needs);
}

static void judge(const study *study, const ast_variable *variable, outcome *described) {
    const char *reason = "no statement gives it a distribution";
    bool has_law = false;
    for (size_t i = 0; i < study->terms.count; i++) {
        const term *each = &study->terms.items[i];
        bool is_own = each->is_law && each->subject == variable;
        const char *fault = is_own ? law_refusal(study, each) : NULL;
        if (!is_own && may_change(study, each, variable))
            fault = "this adds to the likelihood, but is not a distribution that can be drawn "
                    "from\nWrite the likelihood with ~, or draw in generated quantities.";
        if (fault || (is_own && !has_law))
            described->where = each->statement->where;
        has_law = (has_law || is_own) && !fault;
        reason = fault ? fault : reason;
        if (fault)
            break;
    }
    if (!has_law)
        described->refusal = span_message(
            study->job, described->where, "error",
            job_format(study->job, "'%s' cannot be predicted: %s", variable->name, reason));
}

static outcome describe(lowering *l, const study *study, const ast_variable *variable) {
    const global *g = study_global(study, variable);
    const ast_variable *factor = variable->type.factor;
    outcome described = {
        .name = variable->name,
        .where = variable->where,
        .shape = layout_describe(l, variable, g->known),
        .is_integer = g->known->type == IR_INT,
        .levels = factor ? binding_labels(study->unit, factor) : NULL,
        .observed =
            g->absence ? NULL : tables_observed(l->job, g->known, g->data ? g->data->blank : NULL),
    };
    judge(study, variable, &described);
    return described;
}

static size_t find_table(tables *all, const ast_variable *variable) {
    const study *study = all->study;
    for (size_t i = 0; i < all->tables.count; i++) {
        const row_table *known = &all->tables.items[i];
        if (known->column && twins_axis(&known->twins, variable, 0) == AXIS_ROWS)
            return i;
    }
    row_table made = {.column = twins_find_column(study, variable),
                      .first_unit = all->unit_count,
                      .row_count = study_row_count(study, variable)};
    if (made.column)
        made.twins = twins_make(study, (twin_request){made.column, made.row_count, NULL});
    all->unit_count += made.row_count;
    LIST_PUSH(study->job, all->tables, made);
    return all->tables.count - 1;
}

tables *predict_tables(job *job, original_model original) {
    tables *all = JOB_NEW(job, tables);
    const study *study = all->study = study_new(job, original);
    all->table_of = JOB_ARRAY(job, size_t, study->outcomes.count + 1);
    lowering *l = evaluate_begin(study->unit, (span){0});
    for (size_t i = 0; i < study->outcomes.count; i++) {
        outcome described = describe(l, study, study->outcomes.items[i]);
        all->table_of[i] = find_table(all, study->outcomes.items[i]);
        described.first_unit = all->tables.items[all->table_of[i]].first_unit;
        described.offset = all->width;
        all->width += described.refusal ? 0 : shape_size(&described.shape);
        LIST_PUSH(job, all->outcomes, described);
    }
    return all;
}

outcome_list predict_outcomes(const tables *all) {
    return all->outcomes;
}

bool predict_share_rows(const tables *all, size_t outcome, size_t other) {
    return all->table_of[outcome] == all->table_of[other];
}

const char *predict_locate_unit(job *job, const void *context, size_t unit) {
    const tables *all = context;
    const row_table *rows = all->tables.items;
    while (unit - rows->first_unit >= rows->row_count)
        rows++;
    size_t first = 0, row = unit - rows->first_unit;
    while (all->outcomes.items[first].first_unit != rows->first_unit)
        first++;
    const data_value *data = rows->column ? study_global(all->study, rows->column)->data : NULL;
    if (data && data->table >= 0)
        return data_locate(job, data, row);
    return job_format(job, "%s[%zu]", all->outcomes.items[first].name, row + 1);
}
