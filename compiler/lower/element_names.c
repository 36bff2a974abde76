/* Stan lists a variable's elements with the first index varying fastest, and a tuple's parts within
 * each element of the arrays around it. An output row keeps each part of a tuple together, so its
 * order differs. So does a position's, whose names Stan lists by the same rule all the same. */
#include "compiler/lower/lowering.h"
#include "compiler/lower/parts.h"

typedef struct {
    job *job;
    ast_role role;
    size_t at[SHAPE_MAX_RANK];
    named_elements found;
} namer;

static void name_number(namer *n, const char *name, const value *view) {
    size_t place = value_count_of(view->offset);
    for (int d = 0; d < view->rank; d++)
        place += n->at[d] * value_count_of(view->strides[d]);
    LIST_PUSH(n->job, n->found, (named_element){name, n->role, place});
}

/* The first dimensions are those of the arrays around outer tuples, and are already indexed. */
static void name_elements(namer *n, const char *outer, const value *v, int first) {
    size_t count = 1;
    for (int d = first; d < v->rank; d++)
        count *= value_count_of(v->extents[d]);
    for (size_t k = 0; k < count; k++) {
        const char *name = outer;
        size_t rest = k;
        for (int d = first; d < v->rank; rest /= value_count_of(v->extents[d++])) {
            n->at[d] = rest % value_count_of(v->extents[d]);
            name = job_format(n->job, "%s.%zu", name, n->at[d] + 1);
        }
        if (v->kind != VALUE_TUPLE)
            name_number(n, name, v);
        for (size_t i = 0; v->kind == VALUE_TUPLE && i < v->part_count; i++)
            if (v->is_complex)
                name_number(n, job_format(n->job, "%s.%s", name, complex_parts.labels[i]),
                            v->parts[i]);
            else
                name_elements(n, job_format(n->job, "%s:%zu", name, i + 1), v->parts[i], v->rank);
    }
}

named_elements lower_name_elements(const lowered *model, bool of_position) {
    unit *unit = model->unit;
    namer n = {.job = unit->job};
    lowering *l = evaluate_begin(unit, (span){0});
    ir_node *buffer = ir_alloc(&l->b, IR_REAL, ir_int(&l->b, 1), IR_FILL_NONE, NULL);
    ast_block last = of_position ? BLOCK_PARAMETERS : BLOCK_GENERATED_QUANTITIES;
    for (ast_block block = BLOCK_PARAMETERS; block <= last; block++)
        for (size_t i = 0; i < unit->declared[block].count; i++) {
            const ast_variable *variable = unit->declared[block].items[i];
            const global *g = &unit->globals[variable->slot];
            n.role = variable->role;
            name_elements(&n, variable->name,
                          of_position
                              ? transform_locate(l, variable->layout, g->shape, buffer, g->start)
                              : saved_locate(l, variable, buffer),
                          0);
        }
    function_end(l, false);
    return n.found;
}
