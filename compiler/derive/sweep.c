/* The forward and reverse sweeps over blocks, effects and control. */
#include "compiler/backend/kernels/kernel.h"
#include "compiler/derive/derive.h"

#include <string.h>

static void sweep(deriver *d, const ir_block *block);

typedef struct {
    const deriver *d;
    const ir_node *control;
} sweep_test;

/* Adjoints that are added early must not meet the reverse of a later write. */
static bool needs_later_reverse(const ir_node *node, const void *context) {
    const sweep_test *test = context;
    const deriver *d = test->d;
    for (size_t i = 0; d->is_active[node->id] && i < node->operand_count; i++) {
        const ir_node *buffer = node->operands[i];
        if (ir_is_buffer(buffer) && d->is_active[buffer->id] && !ir_is_sum(d->c.old, buffer) &&
            buffer->block->depth <= test->control->block->depth &&
            d->usage[buffer->id].last_write > d->usage[test->control->id].position)
            return true;
    }
    return false;
}

static bool can_sweep(const deriver *d, const ir_node *control) {
    sweep_test test = {d, control};
    return derive_block(d, control->block)->is_swept &&
           !ir_block_any(control->body, needs_later_reverse, &test) &&
           !(control->other && ir_block_any(control->other, needs_later_reverse, &test));
}

static void forward_block(deriver *d, const ir_block *block) {
    ir_copy_block(&d->c, block);
    tape_save_block(d, block);
}

static void forward_control(deriver *d, const ir_node *node) {
    ir_builder *b = &d->c.b;
    bool swept = can_sweep(d, node);
    void (*run)(deriver *, const ir_block *) = swept ? sweep : forward_block;
    if (!swept && derive_block(d, node->block)->is_swept)
        tape_make_tables(d, node);
    ir_node *operand = ir_copied(&d->c, node->operands[0]), *rounds = NULL, *zero = ir_int(b, 0);
    if (node->op == IR_FOR) {
        d->c.copies[node->body->index->id] = ir_begin_for(b, operand);
    } else if (node->op == IR_IF) {
        ir_begin_if(b, operand);
    } else {
        rounds = ir_alloc(b, IR_INT, ir_int(b, 1), IR_FILL_ZERO, "rounds");
        ir_begin_while(b, operand);
        ir_store(b, rounds, zero, ir_binary(b, IR_IADD, ir_load(b, rounds, zero), ir_int(b, 1)));
    }
    run(d, node->body);
    if (node->other) {
        ir_begin_else(b);
        run(d, node->other);
    }
    ir_end(b);
    if (rounds && !swept)
        tape_push(d, ir_load(b, rounds, zero));
}

static bool must_save(const deriver *d, const ir_node *kernel, size_t position) {
    const ir_node *buffer = kernel->operands[position];
    return buffer->op == IR_ALLOC && !tape_is_stable(d, buffer, kernel);
}

static void forward(ir_copier *c, const ir_node *node) {
    deriver *d = (deriver *)c;
    if (node->op == IR_DETACH || node->op == IR_SLOPE)
        c->copies[node->id] = ir_copied(c, node->operands[0]);
    else if (node->body && d->is_active[node->id])
        forward_control(d, node);
    else
        ir_copy_node(c, node);
    for (size_t i = 0; node->op == IR_KERNEL && d->is_active[node->id] && i < node->operand_count;
         i++)
        if (must_save(d, node, i))
            tape_push_buffer(d, node->operands[i]);
}

static void reverse_block(deriver *d, const ir_block *block, bool stores_are_final);

static void begin_reverse(deriver *d, const ir_block *block, bool stores_are_final) {
    derive_block(d, block)->reverse = d->c.b.block;
    tape_restore_block(d, block);
    reverse_block(d, block, stores_are_final);
}

static void reverse_control(deriver *d, const ir_node *node, bool stores_are_final) {
    ir_builder *b = &d->c.b;
    if (node->op == IR_IF) {
        ir_begin_if(b, tape_recall(d, node->operands[0]));
        begin_reverse(d, node->body, stores_are_final);
        ir_begin_else(b);
        begin_reverse(d, node->other, stores_are_final);
    } else if (node->op == IR_WHILE) {
        ir_begin_for(b, tape_pop(d, IR_INT));
        begin_reverse(d, node->body, false);
    } else {
        ir_node *count = tape_recall(d, node->operands[0]);
        bool is_independent = independence_holds(d, node);
        ir_node *last = ir_binary(b, IR_ISUB, count, ir_int(b, 1)), *round = ir_begin_for(b, count);
        if (!is_independent || tape_uses_stack(d, node->body))
            round = ir_binary(b, IR_ISUB, last, round);
        d->nodes[node->body->index->id].recalled = round;
        begin_reverse(d, node->body, stores_are_final && is_independent);
    }
    ir_end(b);
}

/* The reverse of a write clears the adjoint, for the value that the write replaced. */
static bool replaces_nothing(const deriver *d, const ir_node *write, const ir_node *buffer,
                             bool stores_are_final) {
    return d->usage[buffer->id].first_write == d->usage[write->id].position &&
           (write->block == buffer->block || (stores_are_final && buffer->block->depth == 0));
}

static void reverse_write(deriver *d, const ir_node *node, bool stores_are_final) {
    ir_builder *b = &d->c.b;
    const ir_node *buffer = node->operands[0], *value = node->operands[2];
    if (ir_is_sum(d->c.old, buffer)) {
        adjoint_add(d, node, value, (adjoint){.value = ir_real(b, 1)});
        return;
    }
    ir_node *adjoints = adjoint_buffer(d, buffer), *index = tape_recall(d, node->operands[1]);
    ir_node *taken = ir_load(b, adjoints, index);
    if (node->op == IR_STORE && !replaces_nothing(d, node, buffer, stores_are_final))
        ir_store(b, adjoints, index, ir_real(b, 0));
    if (d->is_active[value->id])
        adjoint_add(d, node, value, adjoint_from_memory(d, taken));
}

static void reverse_kernel(deriver *d, const ir_node *node) {
    ir_builder *b = &d->c.b;
    const kernel_info *kernel = node->detail.kernel;
    size_t count = node->operand_count, total = count;
    ir_node **operands = JOB_ARRAY(b->job, ir_node *, 2 * count);
    bool has_active_input = false;
    for (size_t i = count; i-- > 0;) {
        const ir_node *operand = node->operands[i];
        operands[i] = must_save(d, node, i) ? tape_pop_buffer(d, operand) : tape_recall(d, operand);
        has_active_input |= kernel->signature[i] == 'b' && d->is_active[operand->id];
    }
    for (size_t i = 0; i < count; i++) {
        const ir_node *operand = node->operands[i];
        if (kernel_has_adjoint(kernel->signature[i]))
            operands[total++] = d->is_active[operand->id] || kernel->signature[i] == 'o'
                                    ? adjoint_buffer(d, operand)
                                    : ir_emit(b, IR_NONE, IR_REAL, (ir_detail){0}, NULL, 0);
    }
    if (has_active_input && !kernel->adjoint)
        span_fail(b->job, node->where, "'%s' has no derivative, so it cannot take parameters",
                  kernel->name);
    if (has_active_input && d->is_careful && kernel == kernel_find("matrix_product"))
        careful_reverse_product(b, operands);
    else if (has_active_input)
        ir_emit(b, IR_ADJOINT, IR_VOID, node->detail, operands, total);
    for (size_t i = 0; i < count; i++) {
        const ir_node *output = node->operands[i];
        if (kernel->signature[i] != 'o' || output->op != IR_ALLOC ||
            replaces_nothing(d, node, output, false))
            continue;
        ir_node *adjoints = adjoint_buffer(d, output);
        ir_store(b, adjoints, ir_begin_for(b, tape_recall_size(d, output)), ir_real(b, 0));
        ir_end(b);
    }
}

static void reverse_value(deriver *d, const ir_node *node) {
    adjoint of_node = adjoint_of_value(d, node);
    if (!of_node.value)
        return;
    if (d->is_careful)
        of_node = careful_mask(d, node, of_node);
    if (node->op == IR_LOAD) {
        ir_node *adjoints = adjoint_buffer(d, node->operands[0]),
                *index = tape_recall(d, node->operands[1]);
        ir_accumulate(&d->c.b, adjoints, index, adjoint_masked(d, of_node));
    } else {
        rules_apply(d, node, of_node);
    }
}

/* stores_are_final: no loop around the block brings a store back to an element that it has set. */
static void reverse_block(deriver *d, const ir_block *block, bool stores_are_final) {
    IR_EACH_REVERSED (node, block) {
        if (!d->is_active[node->id] || node->op == IR_ALLOC)
            continue;
        d->c.b.where = node->where;
        if (ir_is_write(node))
            reverse_write(d, node, stores_are_final);
        else if (node->op == IR_KERNEL)
            reverse_kernel(d, node);
        else if (!node->body)
            reverse_value(d, node);
        else if (!derive_block(d, node->body)->is_swept)
            reverse_control(d, node, stores_are_final);
    }
}

static void sweep(deriver *d, const ir_block *block) {
    *derive_block(d, block) = (block_state){.reverse = d->c.b.block, .is_swept = true};
    ir_copy_block(&d->c, block);
    reverse_block(d, block, block->depth == 0);
}

void derive_begin(deriver *d, job *job, const ir_function *function,
                  void (*visit)(ir_copier *c, const ir_node *node)) {
    const char *form = d->tangents ? "t" : "d";
    size_t count = function->argument_count;
    ir_argument *arguments = JOB_ARRAY(job, ir_argument, 2 * count);
    memcpy(arguments, function->arguments, count * sizeof *arguments);
    for (const ir_argument *a = arguments; a < arguments + function->argument_count; a++)
        if (ir_has_adjoint(a))
            arguments[count++] =
                (ir_argument){job_format(job, "%s_%s", form, a->name), IR_REAL,
                              d->tangents && a->role == IR_ACTIVE ? IR_INPUT : IR_OUTPUT, a->size};
    d->c = ir_copier_new(job, function, visit);
    d->c.b = ir_begin_from(job, function, job_format(job, "%s_%s", form, function->name), arguments,
                           count);
}

static ir_function *derive_once(deriver *d, const ir_function *function) {
    job *job = d->finder.store->job;
    derive_begin(d, job, function, forward);
    d->c.b.is_relaxed = true;
    d->nodes = JOB_ARRAY(job, derived_node, function->node_count);
    d->blocks = JOB_ARRAY(job, block_state, 2 * (size_t)function->node_count + 1);
    sweep(d, function->body);
    return ir_end_function(&d->c.b);
}

const ir_function *pass_differentiate(optimiser *o, const ir_function *function) {
    deriver d = {
        .usage = ir_find_usage(o->job, function),
        .finder = rows_begin(&o->columns, function),
        .is_active = activity_find(o->job, function),
        .is_taped = JOB_ARRAY(o->job, bool, function->node_count),
        .is_rehearsal = true,
        .is_careful = o->session->is_careful,
    };
    const ir_function *derivative = derive_once(&d, function);
    d.is_rehearsal = false;
    return pass_prune(o, d.found_taped ? derive_once(&d, function) : derivative);
}
