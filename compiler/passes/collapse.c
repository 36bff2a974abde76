/* Merges duplicate rows. Rows that agree in everything that a term reads give it the same value, so
 * it is evaluated once per group and multiplied by the group's total weight. A check likewise runs
 * once per group. Effects that depend on earlier rounds stay in the loop. */
#include "compiler/ir/rows/grouping.h"
#include "compiler/ir/rows/row_view.h"
#include "compiler/ir/rows/term.h"
#include "compiler/passes/pass.h"

/* A term uses another's finer grouping, to share work with it, unless its own is this much
 * smaller. */
enum { WORTHWHILE_RATIO = 4 };

typedef struct {
    const ir_node *node;
    const row_grouping *groups;
} mover;

typedef struct {
    ir_copier c;
    optimiser *o;
    row_finder finder;
    bool *is_carried, *has_moved;
} collapser;

static void emit_weighted(collapser *k, row_view *view, const ir_node *term,
                          const row_grouping *groups) {
    ir_builder *b = &k->c.b;
    ir_column weights = term_weights(&k->finder, view->rows, term);
    ir_column totals = ir_column_totals(k->finder.store, &weights, &groups->group, groups->count);
    const ir_node *core = term_core(term);
    ir_node *value = core ? view_value(view, core) : ir_real(b, 1);
    b->where = term->where;
    ir_accumulate(b, ir_copied(&k->c, term->operands[0]), ir_int(b, 0),
                  ir_binary(b, IR_MUL, value, view_column(view, &totals)));
}

static void emit_groups(collapser *k, const rows *rows, const mover *movers, size_t count,
                        const row_grouping *groups) {
    row_view view = view_begin(&k->finder, rows, groups->sample, &k->c);
    for (const mover *m = movers; m < movers + count; m++) {
        if (m->groups != groups)
            continue;
        if (m->node->op == IR_CHECK)
            view_effect(&view, m->node);
        else
            emit_weighted(k, &view, m->node, groups);
        k->has_moved[m->node->id] = true;
    }
    view_end(&view);
}

/* Sharing work with a term that keeps all its rows counts as having those rows. */
static void share_groups(grouper *g, mover *movers, size_t count) {
    for (mover *m = movers; m < movers + count; m++) {
        const row_grouping *own = m->groups;
        for (const mover *other = movers; own && m->groups && other < movers + count; other++) {
            size_t finer = other->groups ? other->groups->count : g->rows->count;
            if (finer > m->groups->count && finer < WORTHWHILE_RATIO * own->count &&
                grouping_join(g, own, other->groups) == other->groups)
                m->groups = other->groups;
        }
    }
}

static void collapse(collapser *k, const ir_node *loop) {
    const rows *rows = rows_of(&k->finder, loop->body);
    grouper g = grouping_begin(&k->finder, rows);
    term_mark_carried(loop, k->is_carried);
    LIST(mover) movers = {0};
    IR_EACH (node, loop->body) {
        if (!term_is_movable(k->c.old, node, k->is_carried))
            continue;
        const ir_node *core = node->op == IR_CHECK ? node->operands[0] : term_core(node);
        LIST_PUSH(k->c.b.job, movers, (mover){node, core ? grouping_of(&g, core) : g.whole});
    }
    share_groups(&g, movers.items, movers.count);
    const mover *finest = NULL;
    bool keeps_a_term = false;
    for (size_t i = 0; i < movers.count; i++) {
        const mover *m = &movers.items[i];
        if (m->groups && !k->has_moved[m->node->id])
            emit_groups(k, rows, movers.items, movers.count, m->groups);
        keeps_a_term |= m->node->op != IR_CHECK && !m->groups;
        if (m->node->op != IR_CHECK && m->groups &&
            (!finest || m->groups->count > finest->groups->count))
            finest = m;
    }
    if (finest && !keeps_a_term)
        pass_note_reduction(k->o, finest->node->where, rows->count, finest->groups->count,
                            "distinct row");
}

static void visit(ir_copier *c, const ir_node *node) {
    collapser *k = (collapser *)c;
    if (rows_is_flat_loop(node) && node->operands[0]->low > 1)
        collapse(k, node);
    if (!k->has_moved[node->id])
        ir_copy_node(c, node);
}

const ir_function *pass_collapse(optimiser *o, const ir_function *function) {
    collapser k = {
        .c = ir_copier_new(o->job, function, visit),
        .o = o,
        .finder = rows_begin(&o->columns, function),
        .is_carried = JOB_ARRAY(o->job, bool, function->node_count),
        .has_moved = JOB_ARRAY(o->job, bool, function->node_count),
    };
    return pass_prune(o, ir_copy_function(&k.c));
}
