/* Declarations and assignments. */
#include "compiler/lower/lowering.h"

/* Marks memory as belonging to a variable that this frame may still change. */
static const value *as_writable(lowering *l, const value *v) {
    value *marked = value_clone(l, v);
    for (size_t i = 0; i < v->part_count; i++)
        marked->parts[i] = as_writable(l, v->parts[i]);
    if (v->kind == VALUE_VIEW)
        marked->writer = l->frame->number;
    return marked;
}

/* The value as one that stays the same and is cheap to read. */
static const value *as_fixed(lowering *l, const value *v, const char *name) {
    if (v->kind == VALUE_TUPLE) {
        value *tuple = value_clone(l, v);
        for (size_t i = 0; i < v->part_count; i++)
            tuple->parts[i] = as_fixed(l, v->parts[i], name);
        return tuple;
    }
    if (v->kind == VALUE_SCALAR) {
        if (!ir_is_leaf(v->scalar) && !v->scalar->name)
            v->scalar->name = name;
        return v;
    }
    return v->kind == VALUE_VIEW && v->writer != l->frame->number ? v : value_copy(l, v, name);
}

/* The same elements under the declared extents, which are equal and more often constant. */
static const value *with_extents(lowering *l, const value *v, const value *shape) {
    if (v->rank == 0 && v->kind != VALUE_TUPLE)
        return v;
    value *resized = value_clone(l, v);
    for (int d = 0; d < v->rank; d++)
        if (ir_is_constant(shape->extents[d]) || !ir_is_constant(v->extents[d]))
            resized->extents[d] = shape->extents[d];
    for (size_t i = 0; v->kind == VALUE_TUPLE && i < v->part_count; i++)
        resized->parts[i] = with_extents(l, v->parts[i], shape->parts[i]);
    return resized;
}

static const char *quoted(lowering *l, const ast_variable *variable) {
    return l->callee ? "the result" : job_format(l->job, "'%s'", variable->name);
}

static bool makes_unset_memory(const ast_expression *expression) {
    return expression->kind == EXPRESSION_BUILTIN && ast_rank(expression->type) > 0 &&
           (expression->builtin == BUILTIN_LIKE || expression->builtin == BUILTIN_ARRAY_OF);
}

/* As in Stan, a container with no elements takes the size of what it is given. A saved variable
 * cannot, since its size is that of its columns. */
static bool may_grow(lowering *l, const ast_variable *variable, const value *v) {
    if (l->callee || !l->unit->options.program->is_stan || v->rank == 0 ||
        variable->role >= VARIABLE_PARAMETER)
        return false;
    return ir_is_integer(variable->type.depth ? v->extents[0] : value_size(l, v), 0);
}

static const value *declare(lowering *l, const ast_variable *variable) {
    bool is_saved = variable->role == VARIABLE_DERIVED || variable->role == VARIABLE_GENERATED;
    const value *shape = variable->layout && !is_saved ? layout_shape(l, variable, false) : NULL;
    const value *initial = variable->value ? lower_expression(l, variable->value) : NULL;
    const char *name = l->callee ? NULL : variable->name;
    if (is_saved)
        shape = saved_shape(l, variable, initial);
    if (!initial)
        return as_writable(l, value_new(l, shape, IR_FILL_NAN, name));
    if (shape && !ast_is_scalar(variable->type) && !may_grow(l, variable, shape)) {
        value_match_all(l, shape, initial, quoted(l, variable), "its initial value");
        initial = with_extents(l, initial, shape);
    }
    if (!variable->is_reassigned)
        return as_fixed(l, initial, name);
    return as_writable(l, makes_unset_memory(variable->value) ? initial
                                                              : value_copy(l, initial, name));
}

void lower_declaration(lowering *l, const ast_variable *variable) {
    bool is_parameter = variable->role == VARIABLE_PARAMETER;
    function_bind(l, variable,
                  is_parameter ? saved_declare_parameter(l, variable) : declare(l, variable));
}

static bool is_same_place(const ast_expression *x, const ast_expression *y) {
    return x == y || (x->kind == EXPRESSION_VARIABLE && y->kind == EXPRESSION_VARIABLE &&
                      x->variable == y->variable);
}

/* Whether the statement is `x += y` or `x -= y`, on reals. */
static bool accumulates(const ast_statement *statement) {
    const ast_expression *sum = statement->value;
    return sum->kind == EXPRESSION_OPERATOR && sum->type.base != TYPE_INT &&
           (sum->operation == OPERATOR_ADD || sum->operation == OPERATOR_SUBTRACT) &&
           is_same_place(statement->target, sum->operands.items[0]);
}

static void accumulate(lowering *l, const value *place, const value *added, bool is_negated) {
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, place, place->rank, at);
    ir_node *term = value_element(l, added, at);
    ir_accumulate(&l->b, place->buffer, value_at(l, place, at, place->rank)->offset,
                  is_negated ? ir_unary(&l->b, IR_NEG, term) : term);
    value_end_loops(l, place->rank);
}

/* An assignment must not change the indices that it stores through, which have been checked. */
static const value *with_own_lists(lowering *l, const value *place) {
    if (place->kind == VALUE_VIEW)
        return place;
    value *own = value_clone(l, place);
    for (size_t i = 0; i < place->part_count; i++)
        own->parts[i] = with_own_lists(l, place->parts[i]);
    if (place->kind == VALUE_TUPLE)
        return own;
    selector *selectors = job_copy(l->job, place->selectors, place->base->rank, sizeof *selectors);
    for (int d = 0; d < place->base->rank; d++)
        if (selectors[d].list && !value_is_known(selectors[d].list))
            selectors[d].list = value_copy(l, selectors[d].list, NULL);
    own->selectors = selectors;
    own->base = with_own_lists(l, place->base);
    return own;
}

/* The variable gets new memory, which is right only if this runs just as often as its declaration.
 */
static bool grow(lowering *l, const ast_statement *statement, const value *place) {
    const ast_variable *variable = statement->target->variable;
    if (statement->target->kind != EXPRESSION_VARIABLE || !may_grow(l, variable, place) ||
        value_leaves(l, place).items[0]->buffer->block != l->b.block)
        return false;
    const value *v = lower_expression(l, statement->value);
    function_bind(l, variable, as_writable(l, value_copy(l, v, variable->name)));
    return true;
}

void lower_assignment(lowering *l, const ast_statement *statement) {
    const value *place = with_own_lists(l, lower_place(l, statement->target));
    if (grow(l, statement, place))
        return;
    /* With repeated indices the last store wins, so an indexed place is never accumulated into. */
    bool is_sum = place->kind == VALUE_VIEW && accumulates(statement);
    const value *v =
        lower_expression(l, is_sum ? statement->value->operands.items[1] : statement->value);
    if (v->kind != VALUE_SCALAR) {
        const ast_expression *target = statement->target;
        value_match_all(l, place, v,
                        target->kind == EXPRESSION_VARIABLE ? quoted(l, target->variable)
                                                            : "the left side",
                        "the right side");
        if (value_overlaps(v, place))
            v = value_copy(l, v, NULL);
    }
    if (is_sum)
        accumulate(l, place, v, statement->value->operation == OPERATOR_SUBTRACT);
    else
        value_store(l, place, v);
}
