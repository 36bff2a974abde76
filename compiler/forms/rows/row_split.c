/* A traced loop changes nothing but the density's sums, and nothing reads those. So the density is
 * the sum of the loops' terms and of a copy that lacks the loops. In place of each loop, the copy
 * adds that loop's inputs, with weights that follow the position. */
#include "compiler/forms/rows/row_split.h"

#include "base/scratch.h"
#include "compiler/forms/rows/row_block.h"
#include "compiler/ir/copy.h"
#include "compiler/lower/lower.h"

enum { FEWEST_ROWS = 500, MOST_LOOPS = 16 };

typedef struct {
    rowwise_form form;
    row_loop loops[MOST_LOOPS];
    row_program programs[MOST_LOOPS];
} compiled_rows;

typedef struct {
    ir_copier c;
    job *job;
    const ir_function *density, *rest;
    size_t dimension;
    row_inputs inputs;
    compiled_rows *found;
} row_splitter;

static row_block *block_new(job *job, const rowwise_form *form) {
    return row_block_new(job, form, ((const compiled_rows *)form)->programs);
}

static bool is_row_loop(const ir_node *node) {
    return node->op == IR_FOR && node->block->depth == 0 && ir_is_constant(node->operands[0]) &&
           node->operands[0]->low >= FEWEST_ROWS;
}

static void add_inputs(row_splitter *s, const ir_node *loop) {
    ir_builder *b = &s->c.b;
    for (size_t k = 0; k < s->inputs.count; k++) {
        const row_input *input = &s->inputs.items[k];
        if (input->loop != loop)
            continue;
        ir_node *value = ir_copied(&s->c, input->source);
        value = ir_is_buffer(value) ? ir_load(b, value, ir_int(b, input->element))
                                    : ir_convert(b, value, IR_REAL);
        ir_node *weight = ir_load(b, ir_argument_buffer(b, LOWERED_POSITION),
                                  ir_int(b, (int64_t)(s->dimension + k)));
        ir_accumulate(b, ir_argument_buffer(b, LOWERED_TARGET), ir_int(b, 0),
                      ir_binary(b, IR_MUL, weight, value));
    }
}

typedef struct {
    const ir_node *buffer;
    bool is_read;
} read_search;

static void note_read(void *context, ir_node *node) {
    read_search *search = context;
    for (size_t i = 0; i < node->operand_count; i++)
        search->is_read |= node->operands[i] == search->buffer && !ir_writes_operand(node, i);
}

/* Whether it is a product that only the loops read, which they now work out row by row. */
static bool is_unread_product(const row_splitter *s, const ir_node *node) {
    if (!row_term_is_product(node))
        return false;
    read_search search = {.buffer = node->operands[0]};
    for (size_t k = 0; k < s->inputs.count; k++)
        search.is_read |= s->inputs.items[k].source == search.buffer;
    IR_EACH (other, s->density->body)
        if (!is_row_loop(other))
            ir_walk_node(other, note_read, &search);
    return !search.is_read && search.buffer->op == IR_ALLOC;
}

static void visit(ir_copier *c, const ir_node *node) {
    if (node->op == IR_PRINT || (node->op == IR_LOAD && ir_is_sum(c->old, node->operands[0])))
        job_fail(c->b.job, "the density prints, or reads its own sum");
    if (is_row_loop(node))
        add_inputs((row_splitter *)c, node);
    else if (!is_unread_product((row_splitter *)c, node))
        ir_copy_node(c, node);
}

static const ir_function *copy_rest(row_splitter *s) {
    const ir_function *old = s->density;
    ir_argument *arguments =
        job_copy(s->job, old->arguments, old->argument_count, sizeof *arguments);
    arguments[LOWERED_POSITION].size = (int64_t)(s->dimension + s->inputs.count);
    s->c = ir_copier_new(s->job, old, visit);
    s->c.b = ir_begin_from(s->job, old, old->name, arguments, old->argument_count);
    return ir_copy_function(&s->c);
}

static void split(void *context) {
    row_splitter *s = context;
    compiled_rows *made = s->found = JOB_NEW(s->job, compiled_rows);
    rowwise_form *form = &made->form;
    *form = (rowwise_form){.loops = made->loops,
                           .block_new = block_new,
                           .load = row_block_load,
                           .evaluate = row_block_evaluate,
                           .expand = row_block_expand};
    const ir_usage *usage = ir_find_usage(s->job, s->density);
    IR_EACH (node, s->density->body) {
        if (!is_row_loop(node))
            continue;
        if (form->loop_count == MOST_LOOPS)
            job_fail(s->job, "there are too many loops");
        row_loop *loop = &made->loops[form->loop_count];
        row_term term = row_term_trace(s->job, s->density, usage, node, &s->inputs);
        made->programs[form->loop_count++] = row_program_new(s->job, &term, loop);
        form->row_count += loop->row_count = (size_t)node->operands[0]->low;
    }
    form->input_count = s->inputs.count;
    if (form->input_count == 0)
        job_fail(s->job, "no loop reads the position");
    s->rest = copy_rest(s);
}

rowwise_form *row_split_find(job *job, const ir_function *density, size_t dimension,
                             const ir_function **rest) {
    row_splitter s = {.job = scratch_new(job), .density = density, .dimension = dimension};
    if (!scratch_try(job, s.job, split, &s)) {
        job_release(job, s.job);
        return NULL;
    }
    *rest = s.rest;
    return &s.found->form;
}
