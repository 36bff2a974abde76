/* Precomputes the known values in loops as columns, so that work on data is done once. Checks that
 * hold on every row are dropped, and loop-invariant terms and checks run once, before the loop.
 * Known values depend only on data and loop indices, so they are the same in every call. */
#include "compiler/ir/rows/term.h"
#include "compiler/passes/pass.h"

typedef struct {
    ir_copier c;
    optimiser *o;
    row_finder finder;
    bool *is_needed; /* By something that is not known. */
} tabulator;

/* In a nest, a column has a value for each pair of rounds. An index that steps evenly, or the data
 * at such an index, is better as it is. */
static bool steps_evenly(const ir_node *value, const ir_block *block) {
    if (value->block != block || value->op == IR_INDEX)
        return true;
    bool is_linear = value->op == IR_IADD || value->op == IR_ISUB || value->op == IR_IMUL;
    return is_linear && steps_evenly(value->operands[0], block) &&
           steps_evenly(value->operands[1], block);
}

static bool is_cheap_in_nest(const ir_node *value) {
    return steps_evenly(value->op == IR_LOAD ? value->operands[1] : value, value->block);
}

/* A branch can compare the indices of a nest sooner than it can read the answer from a column. */
static bool is_test_of_indices(const ir_node *value) {
    ir_node *const *x = value->operands;
    if (value->op == IR_NOT)
        return is_test_of_indices(x[0]);
    if (value->op == IR_AND || value->op == IR_OR)
        return is_test_of_indices(x[0]) && is_test_of_indices(x[1]);
    return (value->op == IR_IEQ || value->op == IR_ILT || value->op == IR_ILE) &&
           is_cheap_in_nest(x[0]) && is_cheap_in_nest(x[1]);
}

static void mark_needed(void *context, ir_node *node) {
    tabulator *t = context;
    if (node->op == IR_IF && node->operands[0]->is_known && node->block->depth > 1 &&
        is_test_of_indices(node->operands[0]))
        return;
    for (size_t i = 0; !node->is_known && i < node->operand_count; i++)
        t->is_needed[node->operands[i]->id] = true;
}

static void tabulate(tabulator *t, const rows *rows, const ir_node *value) {
    if (value->block->depth > 1 && is_cheap_in_nest(value))
        return;
    ir_column values = rows_column(&t->finder, rows, value);
    ir_node *row = rows_emit_number(&t->finder, rows, &t->c.b, &t->c);
    t->c.copies[value->id] = ir_column_emit(t->finder.store, &t->c.b, &values, row);
}

static bool settle_check(tabulator *t, const rows *rows, const ir_node *check) {
    const ir_node *condition = check->operands[0];
    if (!condition->is_known)
        return false;
    ir_column holds = rows_column(&t->finder, rows, condition);
    bool always = ir_column_is_uniform(&holds) && holds.start;
    t->o->data_is_invalid |= !always;
    return always;
}

/* An effect on values from outside all loops runs once, ahead of the nest. */
static bool hoist(tabulator *t, const rows *rows, const ir_node *node) {
    bool is_term = term_is_addition(t->c.old, node);
    if (!is_term && node->op != IR_CHECK)
        return false;
    const ir_node *core = is_term ? term_core(node) : node->operands[0];
    if (core && core->block->depth > 0)
        return false;
    ir_builder *b = &t->c.b;
    ir_block *here = b->block;
    b->block = b->function->body;
    if (is_term) {
        ir_column weights = term_weights(&t->finder, rows, node);
        ir_column one_group = ir_column_uniform(IR_INT, (ir_scalar){0}, rows->count);
        ir_column total = ir_column_totals(t->finder.store, &weights, &one_group, 1);
        ir_node *term = ir_real(b, ir_column_at(&total, 0).real);
        ir_accumulate(b, ir_copied(&t->c, node->operands[0]), ir_int(b, 0),
                      core ? ir_binary(b, IR_MUL, ir_copied(&t->c, core), term) : term);
    } else {
        ir_copy_node(&t->c, node);
    }
    b->block = here;
    return true;
}

static void visit(ir_copier *c, const ir_node *node) {
    tabulator *t = (tabulator *)c;
    const rows *rows = rows_of(&t->finder, node->block);
    if (rows && (rows->count == 0 || (node->op == IR_CHECK && settle_check(t, rows, node))))
        return;
    if (rows && rows->parent && hoist(t, rows, node))
        return;
    ir_copy_node(c, node);
    if (rows && rows->parent && node->is_known && t->is_needed[node->id])
        tabulate(t, rows, node);
}

const ir_function *pass_tabulate(optimiser *o, const ir_function *function) {
    tabulator t = {
        .c = ir_copier_new(o->job, function, visit),
        .o = o,
        .finder = rows_begin(&o->columns, function),
        .is_needed = JOB_ARRAY(o->job, bool, function->node_count),
    };
    ir_walk(function->body, mark_needed, &t);
    return pass_prune(o, ir_copy_function(&t.c));
}
