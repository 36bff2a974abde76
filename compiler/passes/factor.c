/* Moves costly work ahead of its loop, into a table: work that many rows repeat, such as the log of
 * a gathered scale, and work in a recurrence that can be vectorised. Only pure values that do not
 * depend on earlier rounds are moved, so the table holds what the loop would have computed. */
#include "compiler/ir/cost.h"
#include "compiler/ir/rows/grouping.h"
#include "compiler/ir/rows/row_view.h"
#include "compiler/ir/rows/term.h"
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"

enum { GATHER_COST = 8, LOOK_UP_COST = 10, FEWEST_ROWS = 16, WORTH_VECTOR_CODE = 12 };
/* The parts of a large value may repeat far more often than the whole does. */
enum { WORTH_TAKING_APART = 150, GOOD_REPEATS = 8 };

typedef struct {
    ir_node *table;
    ir_column place; /* For each row. */
} tabled;

typedef struct {
    ir_copier c;
    row_finder finder;
    bool *is_carried, *is_searched;
    uint32_t *counted_in, count_number;
    tabled *tables; /* By id. */
    bool is_recurrence, is_flat, has_left_nest, is_again;
} factorer;

static int64_t work_of(factorer *f, const ir_node *value) {
    if (value->block->depth == 0 || value->is_known || f->counted_in[value->id] == f->count_number)
        return 0;
    f->counted_in[value->id] = f->count_number;
    int64_t work =
        value->op == IR_LOAD && !f->is_recurrence ? GATHER_COST : ir_operation_cost(value);
    for (size_t i = 0; i < value->operand_count; i++)
        work += work_of(f, value->operands[i]);
    return work;
}

static bool is_worth_a_table(factorer *f, grouper *g, const ir_node *value) {
    f->count_number++;
    int64_t work = work_of(f, value);
    if (f->is_recurrence)
        return work >= WORTH_VECTOR_CODE;
    size_t rows = g->rows->count;
    const row_grouping *groups = work > LOOK_UP_COST ? grouping_of(g, value) : NULL;
    if (groups && work > WORTH_TAKING_APART && groups->count > rows / GOOD_REPEATS)
        return false;
    return groups && work * (int64_t)(rows - groups->count) > LOOK_UP_COST * (int64_t)rows;
}

/* Does not enter the arms of a select, whose work may be needed seldom. */
static void search(factorer *f, grouper *g, const ir_node *value, ir_nodes *found) {
    if (value->block != g->rows->block || value->is_known || f->is_searched[value->id])
        return;
    f->is_searched[value->id] = true;
    if (value->type == IR_REAL && ir_is_pure(value) && !f->is_carried[value->id] &&
        is_worth_a_table(f, g, value)) {
        LIST_PUSH(f->c.b.job, *found, (ir_node *)value);
        return;
    }
    for (size_t i = 0; i < (value->op == IR_SELECT ? 1 : value->operand_count); i++)
        search(f, g, value->operands[i], found);
}

static void emit_tables(factorer *f, grouper *g, const ir_nodes *found,
                        const row_grouping *groups) {
    ir_builder *b = &f->c.b;
    ir_column all = ir_column_counting(g->rows->count);
    ir_column chosen = groups ? groups->sample : all;
    ir_nodes members = {0};
    for (size_t i = 0; i < found->count; i++) {
        ir_node *value = found->items[i];
        if (grouping_of(g, value) != groups)
            continue;
        ir_node *table =
            ir_alloc(b, IR_REAL, ir_int(b, (int64_t)chosen.count), IR_FILL_NONE, value->name);
        f->tables[value->id] = (tabled){table, groups ? groups->group : all};
        LIST_PUSH(b->job, members, value);
    }
    f->has_left_nest |= !f->is_flat;
    row_view view = view_begin(&f->finder, g->rows, chosen, &f->c);
    for (size_t i = 0; i < members.count; i++)
        ir_store(b, f->tables[members.items[i]->id].table, view.round,
                 view_value(&view, members.items[i]));
    view_end(&view);
}

static bool is_fatal_check(const ir_node *node) {
    return node->op == IR_CHECK && node->detail.message->failure == RUN_FATAL;
}

static void factor_block(factorer *f, const ir_block *block) {
    const rows *rows = rows_of(&f->finder, block);
    if (!rows)
        return;
    if (rows->count >= FEWEST_ROWS) {
        grouper g = grouping_begin(&f->finder, rows);
        ir_nodes found = {0};
        IR_EACH (node, block)
            if (ir_is_write(node))
                search(f, &g, node->operands[2], &found);
        for (size_t i = 0; i < found.count; i++)
            if (!f->tables[found.items[i]->id].table)
                emit_tables(f, &g, &found, grouping_of(&g, found.items[i]));
    }
    IR_EACH (node, block) {
        IR_EACH_INNER (inner, node)
            factor_block(f, inner);
    }
}

static bool loads_earlier_round(const ir_node *node, const void *context) {
    const ir_node *loop = context;
    return node->op == IR_LOAD && node->operands[0]->block->depth == 0 &&
           ir_block_writes(loop->body, node->operands[0]);
}

static void visit(ir_copier *c, const ir_node *node) {
    factorer *f = (factorer *)c;
    if (node->op == IR_FOR && node->block->depth == 0 &&
        !ir_block_has(node->body, is_fatal_check)) {
        f->is_recurrence = ir_block_any(node->body, loads_earlier_round, node);
        term_mark_carried(node, f->is_carried);
        f->is_flat = !f->is_recurrence && rows_is_flat_loop(node);
        if (f->is_flat || !f->is_again)
            factor_block(f, node->body);
    }
    const tabled *entry = &f->tables[node->id];
    if (!entry->table) {
        ir_copy_node(c, node);
        return;
    }
    ir_node *row = rows_emit_number(&f->finder, rows_of(&f->finder, node->block), &c->b, c);
    c->copies[node->id] =
        ir_load(&c->b, entry->table, ir_column_emit(f->finder.store, &c->b, &entry->place, row));
}

/* What leaves a recurrence or a nest of loops does so whole, and its parts may then repeat from row
 * to row. */
static const ir_function *factor(optimiser *o, const ir_function *function, bool is_again) {
    factorer f = {
        .c = ir_copier_new(o->job, function, visit),
        .finder = rows_begin(&o->columns, function),
        .is_carried = JOB_ARRAY(o->job, bool, function->node_count),
        .is_searched = JOB_ARRAY(o->job, bool, function->node_count),
        .counted_in = JOB_ARRAY(o->job, uint32_t, function->node_count),
        .tables = JOB_ARRAY(o->job, tabled, function->node_count),
        .is_again = is_again,
    };
    function = pass_prune(o, ir_copy_function(&f.c));
    return f.has_left_nest ? factor(o, function, true) : function;
}

const ir_function *pass_factor(optimiser *o, const ir_function *function) {
    return factor(o, function, false);
}
