/* Values laid end to end in three buffers. Each leaf's extents go among the integers, before it. */
#include "compiler/lower/lowering.h"

typedef enum { STEP_MEASURE, STEP_PACK, STEP_UNPACK } packing_step;

static bool is_constant(const value *v) {
    if (v->kind == VALUE_SCALAR)
        return ir_is_constant(v->scalar);
    bool is_known = v->kind == VALUE_VIEW && v->buffer->op == IR_DATA &&
                    ir_is_constant(v->offset) && value_has_constant_extents(v);
    for (int d = 0; is_known && d < v->rank; d++)
        is_known = ir_is_constant(v->strides[d]);
    return is_known;
}

static ir_node *advance(lowering *l, pack *cursor, pack_kind kind, ir_node *count) {
    ir_node *start = cursor->sizes[kind];
    cursor->sizes[kind] = ir_binary(&l->b, IR_IADD, start, count);
    return start;
}

static const value *visit_leaf(lowering *l, const pack_request *load, const value *v,
                               pack_kind kind, packing_step what, pack *cursor) {
    value *shape = value_shape(l, v);
    for (int d = 0; d < v->rank; d++) {
        if (load->shares_constants && ir_is_constant(v->extents[d]))
            continue;
        ir_node *at = advance(l, cursor, PACK_INTEGERS, ir_int(&l->b, 1));
        if (what == STEP_PACK)
            ir_store(&l->b, cursor->buffers[PACK_INTEGERS], at, v->extents[d]);
        if (what == STEP_UNPACK)
            shape->extents[d] = ir_load(&l->b, cursor->buffers[PACK_INTEGERS], at);
    }
    ir_node *start = advance(l, cursor, kind, value_size(l, shape));
    if (what == STEP_MEASURE)
        return v;
    const value *place = value_view(l, shape, cursor->buffers[kind], start);
    if (what == STEP_PACK)
        value_store(l, place, v);
    return what == STEP_PACK ? v : value_read(l, place);
}

static const value **visit(lowering *l, const pack_request *load, packing_step what, pack *cursor) {
    const value **results = JOB_ARRAY(l->job, const value *, load->count);
    for (pack_kind kind = 0; kind < PACK_COUNT; kind++)
        cursor->sizes[kind] = ir_int(&l->b, 0);
    for (size_t i = 0; i < load->count; i++) {
        value_list leaves = value_leaves(l, load->values[i]);
        for (size_t k = 0; k < leaves.count; k++) {
            const value *v = leaves.items[k];
            if (load->shares_constants && is_constant(v))
                continue;
            bool is_passive = load->is_passive && (load->is_passive[i] || value_is_known(v));
            pack_kind kind = is_passive ? PACK_PASSIVE : PACK_ACTIVE;
            leaves.items[k] =
                visit_leaf(l, load, v, v->type == IR_INT ? PACK_INTEGERS : kind, what, cursor);
        }
        results[i] = value_with_leaves(l, load->values[i], leaves.items);
    }
    return results;
}

pack packing_pack(lowering *l, const pack_request *load) {
    pack packed = {0};
    visit(l, load, STEP_MEASURE, &packed);
    for (pack_kind kind = 0; kind < PACK_COUNT; kind++)
        packed.buffers[kind] = ir_alloc(&l->b, kind == PACK_INTEGERS ? IR_INT : IR_REAL,
                                        packed.sizes[kind], IR_FILL_NONE, NULL);
    visit(l, load, STEP_PACK, &packed);
    return packed;
}

const value **packing_unpack(lowering *l, const pack_request *load, ir_node *const *buffers) {
    pack cursor = {
        .buffers = {buffers[PACK_ACTIVE], buffers[PACK_PASSIVE], buffers[PACK_INTEGERS]}};
    return visit(l, load, STEP_UNPACK, &cursor);
}
