/* Sufficient statistics for sums of squares, as in a normal likelihood. If a term is the square of
 * an expression that is linear in data columns, with coefficients that a group of rows shares, its
 * sum is |X b|^2 = |R b|^2 for the QR factorisation of X. Its cost then does not grow with the
 * rows. */
#include "compiler/ir/rows/affine_sum.h"
#include "compiler/ir/rows/row_view.h"
#include "compiler/ir/rows/term.h"
#include "compiler/ir/rows/triangle.h"
#include "compiler/passes/pass.h"

#include <float.h>
#include <math.h>

typedef struct {
    ir_copier c;
    optimiser *o;
    row_finder finder;
    bool *is_carried, *is_replaced;
} reducer;

/* The term is scale * (the sum of parts)^2. The parts that differ by group come first. */
typedef struct {
    const ir_node *term;
    affine_product scale;
    affine_sum parts;
    size_t local_count;
    const row_grouping *groups;
    ir_nodes seen;
    double sign;
} square;

static const ir_node *take_squared_sum(affine_product *product) {
    for (size_t i = 0; i + 1 < product->factor_count; i++) {
        const affine_factor *pair = &product->factors[i];
        const ir_node *value = pair->value;
        if (value != pair[1].value || pair[0].divides || pair[1].divides ||
            (value->op != IR_ADD && value->op != IR_SUB) || value->block->depth == 0)
            continue;
        for (product->factor_count -= 2; i < product->factor_count; i++)
            product->factors[i] = product->factors[i + 2];
        return value;
    }
    return NULL;
}

static const row_grouping *group_factors(grouper *g, const affine_product *product) {
    const row_grouping *groups = g->whole;
    for (size_t i = 0; i < product->factor_count; i++)
        groups = grouping_join(g, groups, grouping_of(g, product->factors[i].value));
    return groups;
}

static bool is_finite_column(const ir_column *c) {
    return c->data ? c->data->is_finite : isfinite(ir_column_at(c, 0).real);
}

static bool find_sign(square *s) {
    bool has_positive = false, has_negative = false;
    for (size_t row = 0; row < s->scale.data.count; row++) {
        has_positive |= ir_column_at(&s->scale.data, row).real > 0;
        has_negative |= ir_column_at(&s->scale.data, row).real < 0;
    }
    s->sign = has_negative ? -1 : 1;
    return has_positive != has_negative && is_finite_column(&s->scale.data);
}

static bool find_square(grouper *g, square *s) {
    s->scale = affine_one(g->rows);
    if (!affine_multiply(g->finder, g->rows, s->term->operands[2], false, &s->scale))
        return false;
    const ir_node *base = take_squared_sum(&s->scale);
    if (!base || !find_sign(s) || !affine_expand(g->finder, g->rows, base, &s->parts, &s->seen))
        return false;
    const row_grouping *of_scale = s->groups = group_factors(g, &s->scale);
    for (size_t i = 0; s->groups && i < s->parts.count; i++) {
        affine_product part = s->parts.items[i];
        const row_grouping *of_part = group_factors(g, &part);
        s->groups = is_finite_column(&part.data) ? grouping_join(g, s->groups, of_part) : NULL;
        if (of_part != g->whole || of_scale != g->whole) {
            s->parts.items[i] = s->parts.items[s->local_count];
            s->parts.items[s->local_count++] = part;
        }
    }
    if (!s->groups)
        return false;
    /* Rows that are simply equal are cheaper to merge. */
    const row_grouping *equal = grouping_of(g, base);
    size_t reduced = s->groups->count * s->local_count + s->parts.count - s->local_count;
    return 3 * reduced <= 2 * (equal ? equal->count : g->rows->count);
}

static ir_node *emit_product(row_view *view, const affine_product *product, ir_node *start) {
    ir_node *factor = ir_real(view->b, product->constant);
    for (size_t i = 0; i < product->factor_count; i++)
        factor = ir_binary(view->b, product->factors[i].divides ? IR_DIV : IR_MUL, factor,
                           view_value(view, product->factors[i].value));
    return ir_binary(view->b, IR_MUL, start, factor);
}

static void emit_rows(reducer *r, const rows *rows, const square *s, reduced_rows reduced,
                      size_t first_part) {
    ir_builder *b = &r->c.b;
    ir_column samples = ir_column_take(r->finder.store, IR_INT, reduced.samples, reduced.count);
    if (reduced.count > 0) {
        row_view view = view_begin(&r->finder, rows, samples, &r->c);
        ir_node *sum = ir_real(b, 0);
        for (size_t j = first_part; j < s->parts.count; j++) {
            ir_scalar *values = JOB_BLOCK(b->job, ir_scalar, reduced.count);
            for (size_t i = 0; i < reduced.count; i++)
                values[i].real = reduced.values[i * s->parts.count + j];
            ir_column data = ir_column_take(r->finder.store, IR_REAL, values, reduced.count);
            sum = ir_binary(b, IR_ADD, sum,
                            emit_product(&view, &s->parts.items[j], view_column(&view, &data)));
        }
        ir_node *term = emit_product(&view, &s->scale, ir_binary(b, IR_MUL, sum, sum));
        b->where = s->term->where;
        ir_accumulate(b, ir_copied(&r->c, s->term->operands[0]), ir_int(b, 0),
                      ir_binary(b, IR_MUL, term, ir_real(b, s->sign)));
        view_end(&view);
    }
    job_block_free(b->job, reduced.values);
}

static bool was_seen(const square *s, const ir_node *value) {
    for (size_t i = 0; i < s->seen.count; i++)
        if (s->seen.items[i] == value)
            return true;
    return false;
}

/* Evaluates a condition that asks only whether values of the square are finite, for the case that
 * they are. Any other condition gives false in *is_simple. */
static ir_scalar when_finite(const square *s, const ir_node *node, bool *is_simple) {
    if (ir_is_constant(node)) {
        *is_simple &= node->type != IR_REAL || fabs(node->detail.constant.real) >= DBL_MAX;
        return node->detail.constant;
    }
    if (was_seen(s, node))
        return (ir_scalar){.real = 0};
    bool compares_with_limit =
        node->operand_count == 2 &&
        (node->operands[0] == node->operands[1] || ir_is_constant(node->operands[0]) ||
         ir_is_constant(node->operands[1]));
    *is_simple &=
        node->op == IR_FABS || node->op == IR_AND || node->op == IR_OR || node->op == IR_NOT ||
        ((node->op == IR_LT || node->op == IR_LE || node->op == IR_EQ) && compares_with_limit);
    ir_scalar operands[2] = {0};
    for (size_t i = 0; *is_simple && i < node->operand_count; i++)
        operands[i] = when_finite(s, node->operands[i], is_simple);
    return *is_simple ? ir_fold(node->op, node->detail, operands, node->operand_count)
                      : operands[0];
}

static void reduce(reducer *r, const rows *rows, const square *s) {
    job *job = r->c.b.job;
    ir_column *columns = JOB_ARRAY(job, ir_column, s->parts.count);
    for (size_t j = 0; j < s->parts.count; j++)
        columns[j] = s->parts.items[j].data;
    reduced_rows grouped, pooled;
    triangle_reduce(job, columns, s->parts.count, s->local_count, &s->scale.data, s->groups,
                    &grouped, &pooled);
    emit_rows(r, rows, s, grouped, 0);
    emit_rows(r, rows, s, pooled, s->local_count);
    r->is_replaced[s->term->id] = true;
    /* Finiteness checks can go: a non-finite mean makes the term non-finite, which also rejects. */
    IR_EACH (node, rows->block) {
        bool is_simple = node->op == IR_CHECK;
        if (is_simple && when_finite(s, node->operands[0], &is_simple).integer && is_simple)
            r->is_replaced[node->id] = true;
    }
    pass_note_reduction(r->o, s->term->where, rows->count, s->groups->count, "group");
}

static void visit(ir_copier *c, const ir_node *node) {
    reducer *r = (reducer *)c;
    if (rows_is_flat_loop(node) && node->operands[0]->low > 1) {
        grouper g = grouping_begin(&r->finder, rows_of(&r->finder, node->body));
        term_mark_carried(node, r->is_carried);
        IR_EACH (term, node->body) {
            square s = {.term = term};
            if (term->op != IR_CHECK && term_is_movable(c->old, term, r->is_carried) &&
                find_square(&g, &s))
                reduce(r, g.rows, &s);
        }
    }
    if (!r->is_replaced[node->id])
        ir_copy_node(c, node);
}

const ir_function *pass_squares(optimiser *o, const ir_function *function) {
    reducer r = {
        .c = ir_copier_new(o->job, function, visit),
        .o = o,
        .finder = rows_begin(&o->columns, function),
        .is_carried = JOB_ARRAY(o->job, bool, function->node_count),
        .is_replaced = JOB_ARRAY(o->job, bool, function->node_count),
    };
    return pass_prune(o, ir_copy_function(&r.c));
}
