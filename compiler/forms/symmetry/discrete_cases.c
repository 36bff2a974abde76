/* A value that reads only a few discrete elements is the sum, over their combinations, of its value
 * there times the combination's indicators. That form does not depend on how the program chose
 * between the cases, whether by an index, a chain of branches or arithmetic. A value that reads
 * more is rebuilt from operands in that form. */
#include "compiler/forms/symmetry/discrete_cases.h"

enum { MOST_ELEMENTS = 3, MOST_COMBINATIONS = 1024, WIDE = MOST_ELEMENTS + 1 };

/* The discrete elements that a node reads. */
typedef struct {
    uint32_t count; /* Or WIDE. */
    node_id elements[MOST_ELEMENTS];
} scope;

typedef struct {
    const unknowns *all;
    graph *g;
    scope *scopes;
    node_id *rewritten; /* Zero until it is made. */
    node_id *in_case;   /* The value for the present combination. */
    node_id *visitor;   /* The last node that listed it. */
    node_ids parts;
} case_rewriter;

static void include(const case_rewriter *r, scope *into, node_id element) {
    size_t combinations = r->all->items[element].block_size;
    for (size_t i = 0; into->count != WIDE && i < into->count; i++) {
        if (into->elements[i] == element)
            return;
        combinations *= r->all->items[into->elements[i]].block_size;
    }
    if (into->count >= MOST_ELEMENTS || combinations > MOST_COMBINATIONS)
        into->count = WIDE;
    else
        into->elements[into->count++] = element;
}

static scope find_scope(const case_rewriter *r, node_id id) {
    scope found = {0};
    if (id >= r->all->first_discrete && id < r->all->first_indicator &&
        r->all->items[id].block_size > 0)
        include(r, &found, id);
    const graph_node *node = &r->g->nodes[id];
    for (size_t i = 0; i < node->count; i++) {
        const scope *inner = &r->scopes[node->operands[i]];
        if (inner->count == WIDE)
            return *inner;
        for (size_t k = 0; k < inner->count; k++)
            include(r, &found, inner->elements[k]);
    }
    return found;
}

/* The operations between a node and its discrete elements, with operands before their users. */
static void list_parts(case_rewriter *r, node_id root) {
    r->parts.count = 0;
    if (r->g->nodes[root].count > 0)
        LIST_PUSH(r->g->job, r->parts, root);
    for (size_t next = 0; next < r->parts.count; next++) {
        const graph_node *node = &r->g->nodes[r->parts.items[next]];
        for (size_t i = 0; i < node->count; i++) {
            node_id id = node->operands[i];
            if (r->scopes[id].count == 0 || r->g->nodes[id].count == 0 || r->visitor[id] == root)
                continue;
            r->visitor[id] = root;
            LIST_PUSH(r->g->job, r->parts, id);
        }
    }
    graph_sort(r->parts);
}

static node_id sum_over_cases(case_rewriter *r, node_id root) {
    graph *g = r->g;
    scope own = r->scopes[root];
    size_t combinations = 1;
    for (size_t i = 0; i < own.count; i++)
        combinations *= r->all->items[own.elements[i]].block_size;
    list_parts(r, root);
    node_id sum = g->zero;
    for (size_t combination = 0; combination < combinations; combination++) {
        node_id holds = g->one;
        for (size_t i = 0, rest = combination; i < own.count; i++) {
            const unknown *element = &r->all->items[own.elements[i]];
            size_t value = rest % element->block_size;
            rest /= element->block_size;
            r->in_case[own.elements[i]] = graph_constant(g, element->range.low + (double)value);
            holds = graph_binary(g, IR_MUL, holds, (node_id)(element->block + value));
        }
        for (size_t p = 0; p < r->parts.count; p++) {
            graph_node node = g->nodes[r->parts.items[p]];
            for (size_t i = 0; i < node.count; i++)
                if (r->scopes[node.operands[i]].count > 0)
                    node.operands[i] = r->in_case[node.operands[i]];
            r->in_case[r->parts.items[p]] =
                graph_apply(g, node.op, node.detail, node.operands, node.count);
        }
        if (r->in_case[root] != g->zero)
            sum = graph_binary(g, IR_ADD, sum, graph_binary(g, IR_MUL, holds, r->in_case[root]));
    }
    return sum;
}

/* A wide node has been rewritten already. */
static node_id rewrite(case_rewriter *r, node_id id) {
    if (r->scopes[id].count == 0)
        return id;
    if (r->scopes[id].count != WIDE && !r->rewritten[id])
        r->rewritten[id] = sum_over_cases(r, id);
    return r->rewritten[id];
}

void indicators_substitute(const unknowns *all) {
    graph *g = all->g;
    size_t count = g->count;
    case_rewriter r = {.all = all,
                       .g = g,
                       .scopes = JOB_ARRAY(g->job, scope, count),
                       .rewritten = JOB_ARRAY(g->job, node_id, count),
                       .in_case = JOB_ARRAY(g->job, node_id, count),
                       .visitor = JOB_ARRAY(g->job, node_id, count)};
    uint32_t *weights = JOB_ARRAY(g->job, uint32_t, count);
    for (node_id id = 0; id < count; id++) {
        r.scopes[id] = find_scope(&r, id);
        weights[id] = g->nodes[id].weight;
        g->nodes[id].weight = 0;
    }
    for (node_id id = 0; id < count; id++) {
        graph_node node = g->nodes[id];
        if (node.is_linked && r.scopes[id].count == WIDE) {
            for (size_t i = 0; i < node.count; i++)
                node.operands[i] = rewrite(&r, node.operands[i]);
            r.rewritten[id] = graph_apply(g, node.op, node.detail, node.operands, node.count);
        }
        if (weights[id] > 0) {
            node_id term = rewrite(&r, id);
            g->nodes[term].weight += weights[id];
        }
    }
}
