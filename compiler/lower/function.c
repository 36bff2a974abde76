/* The IR function that is being built, and the variables that it can see. */
#include "compiler/lower/lowering.h"
#include "compiler/passes/distances.h"

/* Inlining can multiply a program's size, and it recurses on the C stack. */
enum { MOST_INLINED_CALLS = 200000, MOST_DEPTH = 2000 };

lowering *function_begin(unit *unit, assembly *assembly, purpose purpose, const char *name,
                         const ir_argument *arguments, size_t argument_count) {
    lowering *l = JOB_NEW(unit->job, lowering);
    *l = (lowering){
        .b = ir_begin_function(unit->job, name, arguments, argument_count),
        .job = unit->job,
        .unit = unit,
        .assembly = assembly ? assembly : job_alloc(unit->job, 1, sizeof *assembly),
        .purpose = purpose,
    };
    l->number = l->assembly->program.entries.count;
    LIST_PUSH(l->job, l->assembly->program.entries, (ir_entry){0});
    function_push_frame(l, NULL, 0);
    return l;
}

void function_end(lowering *l, bool needs_derivative) {
    const ir_function *function =
        distances_apply(l->job, ir_end_function(&l->b), l->unit->forms != NULL);
    l->assembly->program.entries.items[l->number] =
        (ir_entry){.function = function, .needs_derivative = needs_derivative};
}

call_frame *function_push_frame(lowering *l, const ast_function *function, size_t slot_count) {
    if (l->unit->frame_count >= MOST_INLINED_CALLS)
        span_fail(l->job, l->b.where,
                  "the program is too large: with every function written out where it is called, "
                  "it makes more than %d calls",
                  MOST_INLINED_CALLS);
    call_frame *pushed = JOB_NEW(l->job, call_frame);
    *pushed = (call_frame){
        .caller = l->frame,
        .function = function,
        .number = ++l->unit->frame_count,
        .slots = slot_count ? JOB_ARRAY(l->job, const value *, slot_count) : NULL,
        .results.home = l->b.block,
    };
    return l->frame = pushed;
}

void function_bind(lowering *l, const ast_variable *variable, const value *v) {
    /* Most scratch functions bind nothing, and a long program has many of them. */
    if (!l->frame->slots)
        l->frame->slots = JOB_ARRAY(l->job, const value *, l->unit->slot_count);
    l->frame->slots[variable->slot] = v;
}

static const value *stand_in(lowering *l, const ast_variable *variable) {
    bool is_within_process = variable->process && variable->role == VARIABLE_LOCAL;
    if (variable->value && (variable->value->is_data || is_within_process) &&
        !variable->is_reassigned)
        return lower_expression(l, variable->value);
    const value *shape = l->unit->globals[variable->slot].shape;
    if (!shape)
        span_fail(l->job, l->b.where, "'%s' is not known until the model runs", variable->name);
    l->read_stand_in = true;
    return value_new(l, shape, IR_FILL_NAN, variable->name);
}

const value *function_look_up(lowering *l, const ast_variable *variable) {
    if (l->frame->slots && l->frame->slots[variable->slot])
        return l->frame->slots[variable->slot];
    const value *known = l->unit->globals[variable->slot].known;
    return known ? known : stand_in(l, variable);
}

void function_descend(lowering *l) {
    if (++l->unit->depth > MOST_DEPTH)
        span_fail(l->job, l->b.where, "calls, branches and operations are nested more than %d deep",
                  MOST_DEPTH);
}

void function_ascend(lowering *l) {
    l->unit->depth--;
}

span function_point_at(lowering *l, span where) {
    span before = l->b.where;
    if (where.source && !where.source->is_library)
        l->b.where = where;
    return before;
}
