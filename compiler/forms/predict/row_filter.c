/* A row that is not taken is not evaluated, so its checks constrain nothing. The rows of a
 * multivariate normal are no separate terms: the library's multivariate/left_out.functions gives
 * the marginal density of some, and the conditional densities of others. */
#include "compiler/forms/predict/row_filter.h"

#include "runtime/predict/fold.h"

#include <string.h>

static ir_node *known_halves(lowering *l, const int64_t *first, const int64_t *second,
                             size_t count) {
    int64_t *both = JOB_BLOCK(l->job, int64_t, 2 * count + 1);
    memcpy(both, first, count * sizeof *both);
    memcpy(both + count, second, count * sizeof *both);
    return ir_data_buffer(&l->b, ir_data_new(l->job, IR_INT, both, 2 * count, NULL));
}

lowered_filter row_filter_lower(lowering *l, const row_filter *filter, size_t unit_count) {
    if (!filter)
        return (lowered_filter){0};
    return (lowered_filter){
        filter, known_halves(l, filter->columns, filter->columns + unit_count, unit_count),
        known_halves(l, filter->cases, filter->cases, unit_count)};
}

ir_node *row_filter_begin(lowering *l, const lowered_filter *f, ir_node *unit) {
    if (!f->filter)
        return unit;
    ir_builder *b = &l->b;
    ir_node *zero = ir_int(b, 0), *column = ir_load(b, f->columns, unit);
    ir_begin_if(b, ir_binary(b, IR_ILE, zero, column));
    return f->filter->is_total ? zero : ir_binary(b, IR_IMAX, column, zero);
}

void row_filter_end(lowering *l, const lowered_filter *f, ir_node *values, ir_node *column,
                    ir_node *value) {
    ir_builder *b = &l->b;
    if (f->filter && f->filter->is_total && f->filter->weight != 1)
        value = ir_binary(b, IR_MUL, ir_real(b, f->filter->weight), value);
    ir_accumulate(b, values, column, value);
    if (f->filter)
        ir_end(b);
}

bool row_filter_scores(const outcome_tables *all, const term *term) {
    if (!all->is_scored)
        return true;
    const model_info *info = all->info;
    size_t own = outcome_tables_find_outcome(info, term->subject);
    if (own != SIZE_MAX)
        return all->is_scored[own];
    const bool *needs = model_info_reads_of(info, term);
    bool reads[2] = {false, false};
    for (size_t i = 0; i < info->outcomes.count; i++)
        reads[all->is_scored[i]] |= needs[info->outcomes.items[i]->slot];
    if (reads[false] && reads[true])
        span_fail(info->job, term->statement->where,
                  "--outcome cannot divide this term, which reads several outcomes");
    return !reads[false];
}

static const char *scale_matrix_name(job *job, const term *term) {
    return job_format(job, "_%s_scale_matrix", term->family);
}

bool row_filter_is_joint(job *job, const term *term) {
    if (!term->is_plain || !term->is_distribution || ast_rank(term->subject->type) != 1 ||
        !library_facts(scale_matrix_name(job, term)))
        return false;
    const ast_expressions *operands = &term->call->operands;
    return ast_rank(operands->items[0]->type) == 1 &&
           ast_rank(operands->items[operands->count - 2]->type) == 1;
}

static ir_node *unit_at(lowering *l, const value *units, size_t first_unit, ir_node *const *at) {
    return ir_binary(&l->b, IR_IADD, value_element(l, units, at),
                     ir_int(&l->b, (int64_t)first_unit));
}

/* The parameters that stand for blanks keep their place in a refit's density. */
static const value *cases_of(lowering *l, const lowered_filter *f, const value *units,
                             size_t first_unit, const value *blanks) {
    ir_builder *b = &l->b;
    const value *cases = value_new(l, value_shape(l, units), IR_FILL_NONE, NULL);
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, cases, 1, at);
    ir_node *own =
        f->filter ? ir_load(b, f->cases, unit_at(l, units, first_unit, at)) : ir_int(b, UNIT_GIVEN);
    bool keeps_blanks = f->filter && f->filter->takes_given;
    if (blanks)
        own = ir_select(b, ir_convert(b, value_element(l, blanks, at), IR_BOOL),
                        ir_int(b, keeps_blanks ? UNIT_GIVEN : UNIT_BLANK), own);
    value_put(l, cases, at, own);
    value_end_loops(l, 1);
    return cases;
}

static const value *call_on_rows(lowering *l, const char *name, const term *term,
                                 const value *cases) {
    const ast_expression *call = term->call;
    const value **given = lower_operands(l, call);
    size_t last = call->operands.count - 1;
    const ast_type vector = {.base = TYPE_VECTOR}, matrix = {.base = TYPE_MATRIX};
    const value *arguments[] = {value_as_reals(l, given[0]),
                                last == 3 ? given[1] : value_of(l, ir_real(&l->b, 0)),
                                given[last - 1],
                                call_library_named(l, scale_matrix_name(l->job, term), call->text,
                                                   &matrix, &given[last], 1),
                                cases};
    const ast_type types[] = {
        vector, {.base = TYPE_REAL}, vector, matrix, {.base = TYPE_INT, .depth = 1}};
    return call_library_named(l, name, call->text, types, arguments, COUNT_OF(arguments));
}

void row_filter_add_joint(lowering *l, const lowered_filter *f, const term *term, ir_node *values,
                          const value *units, size_t first_unit, const value *blanks,
                          bool only_counts) {
    ir_builder *b = &l->b;
    const value *cases = cases_of(l, f, units, first_unit, blanks);
    if (f->filter && f->filter->takes_given) {
        ir_accumulate(b, values, ir_int(b, 0),
                      value_scalar(l, call_on_rows(l, "_density_of_given", term, cases), IR_REAL));
        return;
    }
    const char *name = f->filter ? "_densities_of_cases" : "_densities_given_others";
    const value *densities = only_counts ? NULL : call_on_rows(l, name, term, cases);
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, units, 1, at);
    ir_begin_if(b, ir_binary(b, IR_ILE, ir_int(b, UNIT_GIVEN), value_element(l, cases, at)));
    ir_node *column = row_filter_begin(l, f, unit_at(l, units, first_unit, at));
    row_filter_end(l, f, values, column,
                   densities ? value_element(l, densities, at) : ir_real(b, 1));
    value_end_loops(l, 2);
}
