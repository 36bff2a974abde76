/* Partial evaluation. A binding-time analysis marks as late whatever depends on parameters or is
 * controlled by something that does. The rest is the same in every call, so it runs once, now, and
 * its variables become known contents. Where late code reads one that is still changing, the values
 * that it reads are recorded. Afterwards every value that depends on data alone is a known one. */
#include "compiler/backend/kernels/kernel.h"
#include "compiler/ir/rows/loop_rows.h"
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"

#include <string.h>

typedef struct {
    ir_copier c;
    const ir_usage *usage;
    /* For control, that its course depends on parameters; then so does everything inside it. */
    bool *is_late;
    bool *is_wanted; /* An early load, or a finished buffer, that late code needs. */
    size_t *log_of;
    size_t log_count;
    bool changed;
    machine *machine;
    row_finder finder;
    bool has_too_many_rows;
} stager;

static bool is_early_variable(const stager *s, const ir_node *node) {
    return node->op == IR_ALLOC && !s->is_late[node->id];
}

static bool is_finished(const stager *s, const ir_node *buffer, const ir_node *user) {
    return buffer->block->depth == 0 &&
           s->usage[buffer->id].last_write <
               s->usage[ir_holder_in(user, buffer->block)->id].position;
}

static void make_late(stager *s, const ir_node *node) {
    s->changed |= !s->is_late[node->id];
    s->is_late[node->id] = true;
}

/* Returns whether the block holds anything late. */
static bool classify(stager *s, const ir_block *block, bool is_late_block) {
    bool any_late = false;
    IR_EACH (node, block) {
        bool is_late = is_late_block || s->is_late[node->id] || ir_has_ordered_effect(node);
        for (size_t i = 0; i < node->operand_count; i++) {
            const ir_node *operand = node->operands[i];
            is_late |=
                s->is_late[operand->id] || operand->op == IR_ARGUMENT || operand->op == IR_FUNCTION;
        }
        s->is_late[node->id] = is_late;
        for (size_t i = 0; is_late && i < node->operand_count; i++) {
            const ir_node *buffer = node->operands[i];
            if (buffer->op == IR_ALLOC &&
                (ir_writes_operand(node, i) || !is_finished(s, buffer, node)))
                make_late(s, buffer);
        }
        bool holds_late = node->body && classify(s, node->body, is_late);
        holds_late |= node->other && classify(s, node->other, is_late);
        if (holds_late && node->op == IR_WHILE)
            make_late(s, node);
        any_late |= is_late || holds_late;
    }
    return any_late;
}

static bool is_recorded(const stager *s, const ir_node *node) {
    return node->op == IR_LOAD && is_early_variable(s, node->operands[0]) &&
           !is_finished(s, node->operands[0], node);
}

static bool find_wanted(stager *s, const ir_block *block) {
    bool any = false;
    IR_EACH_REVERSED (node, block) {
        bool *is_wanted = &s->is_wanted[node->id];
        *is_wanted |= s->is_late[node->id];
        if (node->other)
            *is_wanted |= find_wanted(s, node->other);
        if (node->body)
            *is_wanted |= find_wanted(s, node->body);
        if (*is_wanted && (is_recorded(s, node) || is_early_variable(s, node)))
            s->log_of[node->id] = s->log_count++;
        else
            for (size_t i = 0; *is_wanted && i < node->operand_count; i++)
                s->is_wanted[node->operands[i]->id] = true;
        any |= *is_wanted;
    }
    return any;
}

static void record(stager *s, const ir_node *old, ir_node *value) {
    ir_emit(&s->c.b, IR_RECORD, IR_VOID, (ir_detail){.number = s->log_of[old->id]}, &value, 1);
}

static void visit_early(ir_copier *c, const ir_node *node) {
    stager *s = (stager *)c;
    if (s->is_late[node->id])
        return;
    ir_copy_node(c, node);
    if (s->is_wanted[node->id] && is_recorded(s, node))
        record(s, node, c->copies[node->id]);
}

static bool run_early_part(optimiser *o, stager *s, const ir_function *function) {
    s->c = ir_copier_new(o->job, function, visit_early);
    ir_builder *b = &s->c.b;
    *b = ir_begin_function(o->job, "data_stage", NULL, 0);
    ir_copy_block(&s->c, function->body);
    IR_EACH (node, function->body) {
        if (!is_early_variable(s, node) || !s->is_wanted[node->id])
            continue;
        ir_node *buffer = ir_copied(&s->c, node);
        record(s, node, ir_load(b, buffer, ir_begin_for(b, buffer->operands[0])));
        ir_end(b);
    }
    ir_program *program = JOB_NEW(o->job, ir_program);
    LIST_PUSH(o->job, program->entries, (ir_entry){.function = pass_prune(o, ir_end_function(b))});
    s->machine = machine_in_job(o->job, engine_new(o->job, program));
    bool is_done = machine_call(s->machine, 0, NULL) == RUN_OK;
    job_poll(o->job);
    job_require_memory(o->job, !machine_is_exhausted(s->machine));
    return is_done;
}

static ir_scalar *read_log(const stager *s, const ir_node *node, size_t *count) {
    const ir_scalar *log = machine_log(s->machine, s->log_of[node->id], count);
    ir_scalar *values = JOB_BLOCK(s->c.b.job, ir_scalar, *count);
    return *count ? memcpy(values, log, *count * sizeof *values) : values;
}

static ir_node *replay(stager *s, const ir_node *load) {
    size_t count;
    ir_scalar *values = read_log(s, load, &count);
    ir_column recorded = ir_column_take(s->finder.store, load->type, values, count);
    const rows *rows = rows_of(&s->finder, s->c.b.block);
    s->has_too_many_rows |= !rows;
    ir_node *row = rows ? rows_emit_number(&s->finder, rows, &s->c.b, NULL) : ir_int(&s->c.b, 0);
    return ir_column_emit(s->finder.store, &s->c.b, &recorded, row);
}

static void visit_late(ir_copier *c, const ir_node *node) {
    stager *s = (stager *)c;
    if (!s->is_wanted[node->id])
        return;
    if (is_recorded(s, node)) {
        c->copies[node->id] = replay(s, node);
    } else if (is_early_variable(s, node)) {
        size_t count;
        const ir_scalar *values = read_log(s, node, &count);
        c->copies[node->id] =
            ir_data_buffer(&c->b, ir_data_new(c->b.job, node->type, values, count, node->name));
    } else {
        ir_copy_node(c, node);
    }
}

static bool is_early_work(const ir_node *node, const void *context) {
    return is_early_variable(context, node);
}

const ir_function *pass_stage(optimiser *o, const ir_function *function) {
    stager s = {
        .usage = ir_find_usage(o->job, function),
        .is_late = JOB_ARRAY(o->job, bool, function->node_count),
    };
    do {
        s.changed = false;
        classify(&s, function->body, false);
    } while (s.changed);
    if (!ir_block_any(function->body, is_early_work, &s))
        return function;
    s.is_wanted = JOB_ARRAY(o->job, bool, function->node_count);
    s.log_of = JOB_ARRAY(o->job, size_t, function->node_count);
    find_wanted(&s, function->body);
    const ir_function *late = function;
    if (run_early_part(o, &s, function)) {
        s.c = ir_copier_new(o->job, function, visit_late);
        s.finder = rows_begin(&o->columns, s.c.b.function);
        late = ir_copy_function(&s.c);
    } else {
        o->data_is_invalid = true;
    }
    job_release(o->job, s.machine);
    return s.has_too_many_rows ? function : late;
}
