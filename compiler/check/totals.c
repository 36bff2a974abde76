/* Finds a density that adds up a whole column where the writer wanted one term for each row.
 *
 * PyMC's logp gives a value for each row, and Stan's _lpdf gives their sum. A line carried over
 * from the first often still has the right types, and then means something else: w * normal_lpdf(y
 * | ...) counts every row once for each weight. Such a total is followed through arithmetic,
 * variables and functions until it meets a column or a mixture. A slice, such as one subject's
 * rows, is no whole column, so its sum is not followed. */
#include "compiler/check/totals.h"

#include "base/text.h"

#include <stdlib.h>

static bool is_whole_column(const ast_expression *call, const row_form *parts,
                            ast_variable *const *data) {
    const ast_expression *outcome = call->operands.items[0];
    const ast_variable *labelled = outcome->labels ? outcome->labels->of[0] : NULL;
    if (call->is_mapped && !call->is_mapped[0])
        labelled = NULL;
    if (labelled && labelled->column == COLUMN_FACTOR)
        return true;
    for (size_t i = 0; i < call->operands.count; i++) {
        row_axis rows = parts[i].axes[0] & ~(row_axis)AXIS_FLAT;
        if (rows && (!call->is_mapped || call->is_mapped[i]) &&
            (data[rows - AXIS_ROWS]->column || (i == 0 && outcome->is_data)))
            return true;
    }
    return false;
}

static bool is_literal(const ast_expression *e) {
    while (e->kind == EXPRESSION_CONVERT ||
           (e->kind == EXPRESSION_BUILTIN && e->builtin == BUILTIN_TRANSPOSE))
        e = e->operands.items[0];
    return e->kind == EXPRESSION_ROW || e->kind == EXPRESSION_ARRAY;
}

static bool is_same(const ast_expression *e, const void *other) {
    return e == other;
}

static bool calls(const ast_expression *e, const char *name) {
    return e->kind == EXPRESSION_CALL && !function_is_users(e->function) &&
           same_text(e->text, name);
}

/* Whether it is a multiple of the probability of all the rows, and not of the log of that. */
static bool is_probability(const ast_expression *e, const ast_expression *total) {
    if (e->kind == EXPRESSION_OPERATOR && e->operation == OPERATOR_MULTIPLY)
        return is_probability(e->operands.items[0], total) ||
               is_probability(e->operands.items[1], total);
    return e == total ? e->map == MAP_PRODUCT : calls(e, "exp") && walk_find(e, is_same, total);
}

/* A mixture, or the probability of an interval, that is written out. */
static bool adds_probabilities(const ast_expression *e, const row_form *parts) {
    bool is_sum = e->kind == EXPRESSION_OPERATOR &&
                  (e->operation == OPERATOR_ADD || e->operation == OPERATOR_SUBTRACT);
    return calls(e, "log_diff_exp") ||
           (is_sum && is_probability(e->operands.items[0], parts[0].total) &&
            is_probability(e->operands.items[1], parts[1].total));
}

/* log_sum_exp of a list that a loop filled is left alone: that is how a discrete unknown which all
 * the rows share, such as a change point, is summed out. */
static bool is_mixture(const ast_expression *e) {
    return calls(e, "log_mix") || (calls(e, "log_sum_exp") &&
                                   (e->operands.count == 2 || is_literal(e->operands.items[0])));
}

const ast_expression *totals_step(totals *t, const ast_expression *e, const row_form *parts,
                                  const row_step *step) {
    const ast_expression *total = NULL;
    for (size_t i = 0; i < e->operands.count && !total; i++)
        total = parts[i].total;
    if (walk_is_size(e))
        return NULL;
    bool meets_column = false;
    for (size_t i = 0; total && e->kind != EXPRESSION_INDEX && i < e->operands.count; i++)
        meets_column |= !parts[i].total && rows_have_axis(&parts[i]);
    if (total && (meets_column || is_mixture(e) || adds_probabilities(e, parts))) {
        if (!t->misused) {
            t->misused = total;
            t->mixture = meets_column ? NULL : e;
        }
        return NULL;
    }
    bool combines = step->summed || e->map == MAP_SUM || e->map == MAP_PRODUCT;
    return combines && is_whole_column(e, parts, t->data) ? e : total;
}

static bool is_within(span part, span whole) {
    return part.source == whole.source && part.begin >= whole.begin && part.end <= whole.end;
}

static int compare_ends(const void *a, const void *b) {
    uint32_t first = (*(const ast_expression *const *)a)->where.end;
    uint32_t second = (*(const ast_expression *const *)b)->where.end;
    return (first > second) - (first < second);
}

/* The statement as a loop, with an index after each column that it reads. NULL if the total comes
 * from another statement, or if this one does not add to the target. */
static const char *as_loop(job *job, const totals *t, const ast_statement *s) {
    if ((s->kind != STATEMENT_TARGET && s->kind != STATEMENT_TILDE) || t->columns.count == 0 ||
        !is_within(t->misused->where, s->where))
        return NULL;
    const ast_expression **columns = t->columns.items;
    qsort(columns, t->columns.count, sizeof(const ast_expression *), compare_ends);
    const char *characters = s->where.source->text;
    text body = {0};
    const char *counted = NULL;
    uint32_t at = s->where.begin;
    for (size_t i = 0; i < t->columns.count; i++) {
        if (!is_within(columns[i]->where, s->where) || columns[i]->where.end <= at)
            continue;
        text_append(job, &body, "%.*s[n]", (int)(columns[i]->where.end - at), characters + at);
        at = columns[i]->where.end;
        if (!counted && ast_rank(columns[i]->type) == 1)
            counted = columns[i]->variable->name;
    }
    return counted ? job_format(job, "for (n in 1:size(%s)) %s%.*s", counted, text_string(&body),
                                (int)(s->where.end - at), characters + at)
                   : NULL;
}

void totals_end_statement(checker *checker, totals *t, const ast_statement *s) {
    job *job = checker->job;
    if (t->misused) {
        const char *name = t->misused->text, *loop = as_loop(job, t, s);
        bool is_product = t->misused->map == MAP_PRODUCT;
        const char *use = t->mixture ? "is then treated as the probability of one row"
                                     : "is then used again for every row";
        if (t->mixture && is_mixture(t->mixture))
            use = job_format(job, "'%s' then mixes as if all came from one component",
                             t->mixture->text);
        const char *message = job_format(
            job, "'%s' %s all the rows into one number, which %s\nFor a value from each row, %s%s",
            name, is_product ? "multiplies" : "adds", use,
            loop ? "write: " : "loop over the rows, as in: ",
            loop ? loop : job_format(job, "for (n in 1:size(y)) ... %s(y[n] | ...)", name));
        if (!checker->program->is_stan)
            check_fail(checker, t->misused->where, "%s\nIf one number is meant, write %s(%s(...)).",
                       message, is_product ? "prod" : "sum", name);
        span_warn(job, t->misused->where, "%s", message);
    }
    t->misused = t->mixture = NULL;
    t->columns.count = 0;
}
