/* Every row of every reached node is united with the elements and cells that it reads or writes.
 * Elements in different sets can therefore never influence the same term.
 *
 * For a forest, the reads of an element are noted but not united with each other. A set then holds
 * a term with all that leads to it, and the elements that were read in it are all that it needs. */
#include "compiler/forms/discrete/coupling.h"

#include "compiler/backend/kernels/kernel.h"
#include "compiler/forms/discrete/ranges.h"

/* A union-find over items: the discrete elements first, then the cells of buffers. */
typedef uint32_t item;
#define NO_ITEM UINT32_MAX

typedef struct coupling_facts {
    bool varies, holds_varying;
    bool was_used; /* For a buffer, by a reached top-level node earlier in the program. */
    bool has_cells;
    item first_cell;
    item *items; /* For each row, what the node depends on. */
} facts;

typedef struct element_read {
    item reader;
    uint32_t element;
} element_read;

static void make_varying(coupling *c, const ir_node *node) {
    c->changed |= !c->facts[node->id].varies;
    c->facts[node->id].varies = true;
}

static bool varies(const coupling *c, const ir_node *node) {
    return c->facts[node->id].varies || is_discrete_argument(node);
}

bool coupling_reaches(const coupling *c, const ir_node *node) {
    return c->facts[node->id].varies || c->facts[node->id].holds_varying;
}

/* A top-level buffer is shared by all the choices only if it is finished before they read it. */
static void classify_buffers(coupling *c, const ir_node *node, const ir_node *top) {
    for (size_t i = 0; i < node->operand_count; i++) {
        const ir_node *buffer = node->operands[i];
        if (buffer->op != IR_ALLOC)
            continue;
        facts *known = &c->facts[buffer->id];
        known->was_used |= buffer->block->depth == 0 && coupling_reaches(c, top);
        if (ir_writes_operand(node, i) && (varies(c, node) || known->was_used))
            make_varying(c, buffer);
    }
}

static bool classify(coupling *c, const ir_block *block, const ir_node *top, bool control_varies) {
    bool any = false;
    IR_EACH (node, block) {
        const ir_node *holder = top ? top : node;
        for (size_t i = 0; i < node->operand_count; i++)
            if (control_varies || varies(c, node->operands[i]))
                make_varying(c, node);
        classify_buffers(c, node, holder);
        bool holds = node->body && classify(c, node->body, holder, varies(c, node));
        holds |= node->other && classify(c, node->other, holder, varies(c, node));
        c->changed |= holds != c->facts[node->id].holds_varying;
        c->facts[node->id].holds_varying = holds;
        c->is_refused |= (node->op == IR_KERNEL || node->op == IR_WHILE) && varies(c, node);
        c->is_refused |= node->op == IR_KERNEL && node->detail.kernel->has_effects &&
                         coupling_reaches(c, holder);
        any |= coupling_reaches(c, node);
    }
    return any;
}

static item root_of(const coupling *c, item at) {
    item *parents = c->parents.items;
    while (parents[at] != at)
        at = parents[at] = parents[parents[at]];
    return at;
}

/* The least item is the root, so a set that holds a discrete element has one as its root. */
static item unite(coupling *c, item a, item b) {
    if (a == NO_ITEM || b == NO_ITEM)
        return MIN(a, b);
    a = root_of(c, a);
    b = root_of(c, b);
    return c->parents.items[MAX(a, b)] = MIN(a, b);
}

static item add_items(coupling *c, size_t count) {
    item first = (item)c->parents.count;
    for (size_t i = 0; i < count; i++)
        LIST_PUSH(c->job, c->parents, (item)(first + i));
    return first;
}

const rows *coupling_rows(const coupling *c, const ir_block *block) {
    while (!rows_of(c->finder, block))
        block = block->parent;
    return rows_of(c->finder, block);
}

static item item_of_cell(coupling *c, const ir_node *buffer, size_t cell) {
    if (!c->wants_forest || !is_discrete_argument(buffer))
        return c->facts[buffer->id].first_cell + (item)cell;
    item reader = add_items(c, 1);
    LIST_PUSH(c->job, c->reads, (element_read){reader, (uint32_t)cell});
    return reader;
}

static void tie_to_cells(coupling *c, item *items, const rows *rows, const ir_node *access) {
    const ir_node *buffer = access->operands[0], *index = access->operands[1];
    int64_t size = ir_buffer_size(c->function, buffer);
    if (index->is_known && ir_block_within(rows->block, index->block)) {
        ir_column addresses = rows_column(c->finder, rows, index);
        for (size_t row = 0; row < rows->count; row++)
            if (ir_column_index_at(&addresses, row) < (size_t)size)
                items[row] = unite(c, items[row],
                                   item_of_cell(c, buffer, ir_column_index_at(&addresses, row)));
        return;
    }
    item all = NO_ITEM;
    for (int64_t cell = MAX(index->low, 0); cell <= MIN(index->high, size - 1); cell++)
        all = unite(c, all, item_of_cell(c, buffer, (size_t)cell));
    for (size_t row = 0; row < rows->count; row++)
        items[row] = unite(c, items[row], all);
}

static void tie_to_operands(coupling *c, item *items, const rows *rows, const ir_node *node) {
    for (size_t i = 0; i < node->operand_count; i++) {
        const ir_node *operand = node->operands[i];
        const facts *known = &c->facts[operand->id];
        if (known->has_cells || is_discrete_argument(operand)) {
            tie_to_cells(c, items, rows, node);
        } else if (known->items && known->items != items) {
            const ir_block *outer = coupling_rows(c, operand->block)->block;
            ir_column ancestors = rows_ancestors(c->finder, rows, outer);
            for (size_t row = 0; row < rows->count; row++)
                items[row] =
                    unite(c, items[row], known->items[ir_column_index_at(&ancestors, row)]);
        }
    }
}

static item *new_items(coupling *c, size_t count, bool are_fresh) {
    item *items = JOB_ARRAY(c->job, item, count + 1);
    for (size_t row = 0; row < count; row++)
        items[row] = are_fresh ? add_items(c, 1) : NO_ITEM;
    return items;
}

/* Everything under a control node without rows counts as one operation, with one set of items. */
static void tie_block(coupling *c, const ir_block *block, item *shared) {
    const rows *rows = coupling_rows(c, block);
    IR_EACH (node, block) {
        if (!coupling_reaches(c, node))
            continue;
        facts *known = &c->facts[node->id];
        c->most_rows = MAX(c->most_rows, rows->count);
        if (node->op == IR_ALLOC && block->depth == 0 && ir_buffer_size(c->function, node) >= 0) {
            known->has_cells = true;
            known->first_cell = add_items(c, (size_t)ir_buffer_size(c->function, node));
            continue;
        }
        bool has_rows = node->body && rows_of(c->finder, node->body) &&
                        (!node->other || rows_of(c->finder, node->other));
        if (!has_rows) {
            known->items =
                shared ? shared : new_items(c, rows->count, node->op == IR_ALLOC || node->body);
            tie_to_operands(c, known->items, rows, node);
        }
        c->is_refused |=
            !has_rows && node->body &&
            (rows_of(c->finder, node->body) || (node->other && rows_of(c->finder, node->other)));
        IR_EACH_INNER (inner, node)
            if (!c->is_refused)
                tie_block(c, inner, known->items);
    }
}

static void number_groups(coupling *c) {
    for (item element = 0; element < c->element_count; element++) {
        item root = root_of(c, element);
        c->groups[element] = root == element ? c->group_count++ : c->groups[root];
        c->root_groups[root] = c->groups[element];
    }
}

/* Returns whether each set reads at most two elements, and those pairs make no cycle. */
static bool find_forest(coupling *c) {
    LIST(element_pair) pairs = {0};
    size_t *numbers = c->root_groups; /* At first, one more than the number of a set's pair. */
    for (const element_read *r = c->reads.items; r < c->reads.items + c->reads.count; r++) {
        size_t *number = &numbers[root_of(c, r->reader)];
        if (!*number) {
            LIST_PUSH(c->job, pairs, (element_pair){r->element, r->element});
            *number = pairs.count;
        }
        element_pair *pair = &pairs.items[*number - 1];
        if (pair->first == pair->second)
            pair->second = r->element;
        if (pair->first != r->element && pair->second != r->element)
            return false;
    }
    if (!(c->forest = forest_find(c->job, c->element_count, pairs.items, pairs.count)))
        return false;
    for (size_t root = 0; pairs.count > 0 && root < c->parents.count; root++)
        numbers[root] = numbers[root] ? forest_child(c->forest, pairs.items[numbers[root] - 1]) : 0;
    for (; c->group_count < c->element_count; c->group_count++)
        c->groups[c->group_count] = c->group_count;
    return true;
}

coupling *coupling_find(row_finder *finder, const ir_function *density, bool wants_forest) {
    job *job = finder->store->job;
    coupling *c = JOB_NEW(job, coupling);
    *c = (coupling){.finder = finder,
                    .job = job,
                    .function = density,
                    .wants_forest = wants_forest,
                    .facts = JOB_ARRAY(job, facts, density->node_count),
                    .element_count = (size_t)density->arguments[LOWERED_DISCRETE].size};
    do {
        c->changed = false;
        for (size_t id = 0; id < density->node_count; id++)
            c->facts[id].was_used = false;
        classify(c, density->body, NULL, false);
    } while (c->changed);
    add_items(c, c->element_count);
    if (!c->is_refused)
        tie_block(c, density->body, NULL);
    c->groups = JOB_ARRAY(job, size_t, c->element_count);
    c->root_groups = JOB_ARRAY(job, size_t, c->parents.count);
    if (c->is_refused || (wants_forest && !find_forest(c)))
        return NULL;
    if (!wants_forest)
        number_groups(c);
    return c;
}

/* A row that reads no element adds the same to every choice, so any group may take it. */
ir_column coupling_groups(const coupling *c, const ir_node *effect) {
    size_t count = coupling_rows(c, effect->block)->count;
    const item *items = c->facts[effect->id].items;
    ir_scalar *groups = JOB_BLOCK(c->job, ir_scalar, count);
    for (size_t row = 0; row < count; row++) {
        item root = items[row] == NO_ITEM ? NO_ITEM : root_of(c, items[row]);
        groups[row].integer = root == NO_ITEM ? 0 : (int64_t)c->root_groups[root];
    }
    return ir_column_take(c->finder->store, IR_INT, groups, count);
}
