#include "compiler/forms/latent/affine_rows.h"

#include <float.h>
#include <string.h>

enum { MOST_ENTRIES = 1 << 24, SPARE_STEPS = 1 << 20, STEPS_FOR_EACH_TRACED = 8 };
/* An unknown with more different factors than this has the later ones summed into one. */
enum { MOST_REPEATS = 4 };

row_list row_list_new(job *job) {
    row_list rows = {.job = job};
    LIST_PUSH_BLOCK(job, rows.starts, 0);
    LIST_RESERVE_BLOCK(job, rows.entries, 1);
    return rows;
}

int32_t row_list_end_row(row_list *rows) {
    LIST_PUSH_BLOCK(rows->job, rows->starts, rows->entries.count);
    return (int32_t)row_list_count(rows) - 1;
}

/* A stale place is told from a true one by what lies there, so none is ever cleared. */
static uint32_t *place_of(expander *e, int32_t node) {
    if ((size_t)node >= e->places.count) {
        size_t more = e->g->nodes.count - e->places.count;
        LIST_RESERVE_BLOCK(e->g->job, e->places, more);
        memset(e->places.items + e->places.count, 0, more * sizeof *e->places.items);
        e->places.count += more;
    }
    return &e->places.items[node];
}

static bool merge(expander *e, latent_entry *row, uint32_t place, symbolic x) {
    size_t repeats = 0;
    for (uint32_t at = place + 1; at; at = e->earlier.items[at - 1], repeats++)
        if (row[at - 1].factor == x.factor) {
            /* What rounding leaves of equal and opposite numbers would only add to the pattern. */
            double sum = row[at - 1].number + x.number;
            row[at - 1].number = fabs(sum) < 4 * DBL_EPSILON * fabs(x.number) ? 0 : sum;
            return true;
        }
    if (repeats < MOST_REPEATS)
        return false;
    symbolic sum = symbolic_add(e->g, symbolic_of(row[place].number, row[place].factor, 0),
                                symbolic_of(x.number, x.factor, 0));
    row[place] = (latent_entry){x.node, sum.factor, sum.number};
    return true;
}

static void add_entry(expander *e, row_list *rows, symbolic x) {
    latent_entry *row = rows->entries.items + rows->starts.items[row_list_count(rows)];
    uint32_t *place = place_of(e, x.node), length = (uint32_t)e->earlier.count;
    bool is_repeat = *place < length && row[*place].unknown == x.node;
    if (is_repeat && merge(e, row, *place, x))
        return;
    LIST_PUSH_BLOCK(e->g->job, e->earlier, is_repeat ? *place + 1 : 0);
    LIST_PUSH_BLOCK(rows->job, rows->entries, (latent_entry){x.node, x.factor, x.number});
    *place = length;
}

static void spend(expander *e, size_t steps) {
    e->steps += steps;
    if (e->steps > SPARE_STEPS + STEPS_FOR_EACH_TRACED * e->g->steps)
        latent_graph_give_up(e->g, "the rows are too long");
    LIST_RESERVE_BLOCK(e->g->job, e->pending, steps);
}

/* Parts are pushed from the last, so that entries keep the program's order. */
static void push_definition(expander *e, int32_t row, symbolic x) {
    const size_t *starts = e->definitions->starts.items + row;
    spend(e, starts[1] - starts[0]);
    for (size_t i = starts[1]; i-- > starts[0];)
        e->pending.items[e->pending.count++] =
            symbolic_scale(e->g, symbolic_of_entry(e->definitions->entries.items[i]), x);
}

void expander_add(expander *e, row_list *rows, symbolic value) {
    latent_graph *g = e->g;
    LIST_PUSH_BLOCK(g->job, e->pending, value);
    while (e->pending.count) {
        symbolic x = e->pending.items[--e->pending.count];
        const latent_node *node = &g->nodes.items[x.node];
        bool is_sum = node->op == IR_ADD;
        if (e->defined_by && e->defined_by[x.node] && (is_sum || e->replaces_unknowns)) {
            push_definition(e, e->defined_by[x.node], x);
        } else if (!is_sum || (latent_node_is_deep(node) && (size_t)x.node < e->deep_limit)) {
            e->kept_deep += is_sum;
            add_entry(e, rows, x);
        } else {
            spend(e, node->count);
            const symbolic *parts = latent_node_operands(g, node);
            for (size_t i = node->count; i-- > 0;)
                e->pending.items[e->pending.count++] = symbolic_scale(g, parts[i], x);
        }
    }
}

int32_t expander_end_row(expander *e, row_list *rows) {
    latent_entry *entries = rows->entries.items;
    size_t kept = rows->starts.items[row_list_count(rows)];
    for (size_t i = kept; i < rows->entries.count; i++) {
        if (!isfinite(entries[i].number))
            latent_graph_give_up(e->g, "a coefficient is not finite");
        if (entries[i].number != 0)
            entries[kept++] = entries[i];
    }
    if (kept > MOST_ENTRIES)
        latent_graph_give_up(e->g, "there are too many entries");
    rows->entries.count = kept;
    e->earlier.count = 0;
    return row_list_end_row(rows);
}
