/* The user's indices, which are checked here, once, before anything is read through them. */
#include "compiler/lower/lowering.h"

#include <string.h>

typedef struct {
    ir_node *extent;
    const ast_variable *variable; /* NULL when the user would not know the name. */
    const value *base;
    int number;
} indexed_dimension;

static const char *describe(lowering *l, const indexed_dimension *d) {
    const char *name = d->variable ? job_format(l->job, "'%s'", d->variable->name) : "the value";
    if (d->base->is_matrix && d->number >= d->base->rank - 2)
        return job_format(l->job, "%s has {} %s", name,
                          d->number == d->base->rank - 2 ? "rows" : "columns");
    if (d->base->rank == 1)
        return job_format(l->job, "%s has {} elements", name);
    return job_format(l->job, "%s has {} elements in dimension %d", name, d->number + 1);
}

static ir_node *lies_within(lowering *l, ir_node *first, ir_node *last, ir_node *extent) {
    ir_node *starts_inside = ir_binary(&l->b, IR_ILE, ir_int(&l->b, 1), first);
    return ir_binary(&l->b, IR_AND, starts_inside, ir_binary(&l->b, IR_ILE, last, extent));
}

static void check_index(lowering *l, const indexed_dimension *d, ir_node *index) {
    ir_node *is_inside = lies_within(l, index, index, d->extent);
    if (!ir_is_integer(is_inside, true))
        message_require(l, is_inside, RUN_FATAL, VALUES(index, d->extent),
                        "index {} is out of range: %s", describe(l, d));
}

static const value *checked_list(lowering *l, const indexed_dimension *d,
                                 const ast_expression *indices) {
    const value *list = value_settle(l, lower_expression(l, indices));
    if (list->kind == VALUE_VIEW && list->buffer->op == IR_DATA) {
        const ir_data *data = list->buffer->detail.data;
        if (data->low >= 1 && data->high <= d->extent->low)
            return list;
    }
    ir_node *at = ir_begin_for(&l->b, list->extents[0]);
    check_index(l, d, ir_convert(&l->b, value_element(l, list, &at), IR_INT));
    ir_end(&l->b);
    return list;
}

/* As in Stan, a range that ends before it starts is empty wherever it lies. */
static ir_node *checked_range(lowering *l, const indexed_dimension *d, ast_index range,
                              ir_node **start) {
    ir_builder *b = &l->b;
    ir_node *first = range.first ? lower_scalar(l, range.first, IR_INT) : ir_int(b, 1);
    ir_node *last = range.last ? lower_scalar(l, range.last, IR_INT) : d->extent;
    *start = ir_binary(b, IR_ISUB, first, ir_int(b, 1));
    if (!range.first && !range.last)
        return d->extent;
    ir_node *count = ir_binary(b, IR_IMAX, ir_binary(b, IR_ISUB, last, *start), ir_int(b, 0));
    ir_node *is_inside = lies_within(l, first, last, d->extent);
    /* Far outside the range the count may have wrapped. */
    if (!ir_is_integer(ir_binary(b, IR_ISUB_FITS, last, *start), true))
        is_inside = ir_binary(b, IR_AND, is_inside, ir_binary(b, IR_ILE, first, last));
    ir_node *is_valid = ir_binary(b, IR_OR, ir_binary(b, IR_IEQ, count, ir_int(b, 0)), is_inside);
    if (!ir_is_integer(is_valid, true))
        message_require(l, is_valid, RUN_FATAL, VALUES(first, last, d->extent),
                        "the range {}:{} is out of bounds: %s", describe(l, d));
    return ir_is_integer(is_valid, false) ? ir_int(b, 0) : count;
}

/* With levels such as 0, 1 and 2, b[2] is easily taken for b["2"]. */
static void warn_of_label(lowering *l, const ast_expression *indexed, int number,
                          const ast_expression *index) {
    const ast_variable *labelled = indexed->labels ? indexed->labels->of[number] : NULL;
    if (!labelled || index->kind != EXPRESSION_INTEGER)
        return;
    const label_set *set = binding_labels(l->unit, labelled);
    const char *digits = job_format(l->job, "%lld", (long long)index->integer);
    size_t place = (size_t)index->integer - 1;
    for (size_t i = 0; place < set->count && i < set->count; i++)
        if (i != place && strcmp(set->labels[i], digits) == 0)
            span_warn(l->job, index->where,
                      "this is a position, where '%s' has the label \"%s\"\nFor the label %s, "
                      "write \"%s\" in quotes.",
                      labelled->name, set->labels[place], digits, digits);
}

const value *lower_indices(lowering *l, const value *base, const ast_expression *expression) {
    selection chosen = {.count = (int)expression->indices.count};
    const ast_expression *indexed = expression->operands.items[0];
    indexed_dimension d = {.base = base};
    if (indexed->kind == EXPRESSION_VARIABLE && !l->callee)
        d.variable = indexed->variable;
    const selector *leader = NULL;
    for (; d.number < chosen.count; d.number++) {
        ast_index index = expression->indices.items[d.number];
        selector *s = &chosen.of[d.number];
        d.extent = base->extents[d.number];
        s->from = chosen.rank;
        if (index.kind == INDEX_SINGLE) {
            ir_node *single = lower_scalar(l, index.first, IR_INT);
            check_index(l, &d, single);
            warn_of_label(l, indexed, d.number, index.first);
            *s = (selector){-1, ir_binary(&l->b, IR_ISUB, single, ir_int(&l->b, 1)), NULL};
        } else if (index.kind == INDEX_RANGE) {
            chosen.extents[chosen.rank++] = checked_range(l, &d, index, &s->start);
        } else if (index.kind == INDEX_PAIRED && leader) {
            s->from = leader->from;
            s->list = checked_list(l, &d, index.first);
            value_match(l, leader->list, s->list, 1, "one factor", "the other");
        } else {
            s->list = checked_list(l, &d, index.first);
            chosen.extents[chosen.rank++] = s->list->extents[0];
            leader = s;
        }
    }
    return value_select(l, base, &chosen);
}

ir_node *lower_extent(lowering *l, ir_node *extent, const char *name) {
    ir_builder *b = &l->b;
    ir_node *is_valid = ir_binary(b, IR_AND, ir_binary(b, IR_ILE, ir_int(b, 0), extent),
                                  ir_binary(b, IR_ILE, extent, ir_int(b, VALUE_MOST_ELEMENTS)));
    if (!ir_is_integer(is_valid, true))
        message_require(
            l, is_valid, RUN_FATAL, VALUES(extent), "%s is {}, but it must be between 0 and %d",
            l->callee ? "a size" : job_format(l->job, "a size of '%s'", name), VALUE_MOST_ELEMENTS);
    return ir_is_integer(is_valid, false) ? ir_int(b, 0) : extent;
}
