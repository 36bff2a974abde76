/* Complex values. Each is a tuple of two real values of one shape, so indexing, assigning, passing
 * and returning need nothing new, and the IR stays real.
 *
 * A function f that is linear over the reals gives f(a + ib) = f(a) + i f(b). One that is linear in
 * each of two arguments gives f(a + ib, c + id) = f(a, c) - f(b, d) + i (f(a, d) + f(b, c)). So the
 * library's real definitions serve for those, with their kernels and their derivatives. */
#include "compiler/lower/lowering.h"

#include <assert.h>

enum { REAL_PART, IMAGINARY_PART, PART_COUNT };

const value *complex_promote(lowering *l, const value *real) {
    return complex_join(l, real, value_of(l, ir_real(&l->b, 0)));
}

const value *complex_join(lowering *l, const value *real, const value *imaginary) {
    if (real->rank == 0)
        real = value_spread(l, real, imaginary);
    else if (imaginary->rank == 0)
        imaginary = value_spread(l, imaginary, real);
    else
        value_match(l, real, imaginary, real->rank, "the real part", "the imaginary part");
    return value_complex(l, real, imaginary);
}

static const value *call_on_part(lowering *l, const ast_expression *call, const value **arguments,
                                 int first_part, int other_parts) {
    const value **parts = JOB_ARRAY(l->job, const value *, call->operands.count);
    for (size_t i = 0; i < call->operands.count; i++)
        parts[i] = arguments[i]->is_complex ? arguments[i]->parts[i ? other_parts : first_part]
                                            : arguments[i];
    return call_mapped(l, call, parts);
}

static ir_node *add(lowering *l, const ast_expression *call, ir_node *const *x) {
    (void)call;
    return ir_binary(&l->b, IR_ADD, x[0], x[1]);
}

static ir_node *subtract(lowering *l, const ast_expression *call, ir_node *const *x) {
    (void)call;
    return ir_binary(&l->b, IR_SUB, x[0], x[1]);
}

static const value *combine(lowering *l, const ast_expression *call, element_function *how,
                            const value *x, const value *y) {
    return value_map(l, call, how, job_copy(l->job, (const value *[]){x, y}, 2, sizeof(value *)));
}

/* A real matrix or vector takes half the work. An element keeps its zero, for the sake of signs. */
static bool is_real_factor(const ast_expression *call, size_t number) {
    return !ast_is_scalar(call->function->parameters.items[number]->type) &&
           !ast_is_complex(walk_unconverted(call->operands.items[number])->type.base);
}

static const value *call_bilinear(lowering *l, const ast_expression *call, const value **both) {
    both[0] = value_settle(l, both[0]);
    both[1] = value_settle(l, both[1]);
    const value *ac = call_on_part(l, call, both, REAL_PART, REAL_PART);
    if (is_real_factor(call, 0))
        return value_complex(l, ac, call_on_part(l, call, both, REAL_PART, IMAGINARY_PART));
    const value *bc = call_on_part(l, call, both, IMAGINARY_PART, REAL_PART);
    if (is_real_factor(call, 1))
        return value_complex(l, ac, bc);
    const value *ad = call_on_part(l, call, both, REAL_PART, IMAGINARY_PART);
    const value *bd = call_on_part(l, call, both, IMAGINARY_PART, IMAGINARY_PART);
    const value *real = combine(l, call, subtract, ac, bd);
    return value_complex(l, real, combine(l, call, add, ad, bc));
}

const value *complex_call_by_parts(lowering *l, const ast_expression *call,
                                   const value **arguments) {
    if (function_fact(call, FACT_BILINEAR))
        return call_bilinear(l, call, arguments);
    const value *real = call_on_part(l, call, arguments, REAL_PART, REAL_PART);
    return value_complex(l, real, call_on_part(l, call, arguments, IMAGINARY_PART, IMAGINARY_PART));
}

/* A lazy map gives one real at a time, and would do the work of both parts for each. */
const value *complex_call_by_element(lowering *l, const ast_expression *call,
                                     const value **arguments) {
    value *shape = NULL;
    for (size_t i = 0; i < call->operands.count; i++) {
        if (!call->is_mapped[i])
            continue;
        if (shape)
            value_match(l, shape, arguments[i], shape->rank, "one operand", "another");
        if (!shape || !value_has_constant_extents(shape))
            shape = value_shape(l, arguments[i]);
    }
    assert(shape);
    shape->type = value_type_of(call->type);
    shape->is_matrix = ast_real_base(call->type.base) == TYPE_MATRIX;
    const value *result =
        value_new(l, ast_is_complex(call->type.base) ? value_complex(l, shape, shape) : shape,
                  IR_FILL_NONE, NULL);
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, result, result->rank, at);
    for (size_t i = 0; i < call->operands.count; i++)
        if (call->is_mapped[i])
            arguments[i] = value_read(l, value_at(l, arguments[i], at, result->rank));
    const value *element = call_once(l, call, arguments);
    value_store(l, value_at(l, result, at, result->rank), element);
    value_end_loops(l, result->rank);
    return result;
}

void complex_require_room(lowering *l, const value *shape, span where) {
    if (shape->is_complex && shape->rank == SHAPE_MAX_RANK)
        span_fail(l->job, where, "complex data and draws may have at most %d dimensions",
                  SHAPE_MAX_RANK - 1);
}

const value *complex_from_pairs(lowering *l, const value *shape, const double *pairs,
                                const char *name) {
    size_t count = value_count_of(value_size(l, shape));
    size_t height = shape->is_matrix ? value_count_of(shape->extents[shape->rank - 2]) : 1;
    size_t width = shape->is_matrix ? value_count_of(shape->extents[shape->rank - 1]) : 1;
    const value *parts[PART_COUNT];
    for (size_t part = 0; part < PART_COUNT; part++) {
        double *contents = JOB_ZEROED_BLOCK(l->job, double, count + 1);
        /* A matrix is given row by row, and held column by column. */
        for (size_t i = 0; i < count; i++) {
            size_t within = i % (height * width);
            contents[i - within + within % width * height + within / width] =
                pairs[PART_COUNT * i + part];
        }
        parts[part] = evaluate_contents(l, shape->parts[part], contents, name);
    }
    return value_complex(l, parts[REAL_PART], parts[IMAGINARY_PART]);
}
