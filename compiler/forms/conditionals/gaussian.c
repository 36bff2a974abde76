/* If the log density is a quadratic in the elements, their conditional is normal, and the
 * quadratic's coefficients are its precision and shift. Cholesky creates no fill outside the
 * envelope. */
#include "compiler/forms/conditionals/gaussian.h"

#include <stdlib.h>

/* Factoring may cost this many operations for each piece. */
enum { MOST_COST_A_PIECE = 400 };

typedef struct gaussian_element gaussian_element;

struct gaussian_element {
    size_t slot, row;
    LIST(gaussian_element *) neighbours;
    bool has_square, is_placed;
};

static int compare_slots(const void *first, const void *second) {
    const gaussian_element *a = first, *b = second;
    return (a->slot > b->slot) - (a->slot < b->slot);
}

static int compare_degrees(const void *first, const void *second) {
    const gaussian_element *a = *(gaussian_element *const *)first,
                           *b = *(gaussian_element *const *)second;
    size_t x = a->neighbours.count, y = b->neighbours.count;
    return x != y ? (x > y) - (x < y) : compare_slots(a, b);
}

static gaussian_element *element_at(gaussian_element *elements, size_t count, factor f) {
    return bsearch(&(gaussian_element){.slot = f.base}, elements, count, sizeof *elements,
                   compare_slots);
}

/* A reverse Cuthill-McKee ordering (George, 1971), which keeps the envelope narrow. Elements with
 * unusually many neighbours go last, which suits a hierarchy. */
static void choose_rows(job *job, gaussian_element *elements, size_t count) {
    gaussian_element **sorted = JOB_ARRAY(job, gaussian_element *, count),
                     **queue = JOB_ARRAY(job, gaussian_element *, count);
    for (size_t i = 0; i < count; i++)
        sorted[i] = &elements[i];
    qsort(sorted, count, sizeof(gaussian_element *), compare_degrees);
    size_t usual = 2 * sorted[(count - 1) / 2]->neighbours.count + 2, rest = count;
    for (; sorted[rest - 1]->neighbours.count > usual; rest--) {
        sorted[rest - 1]->row = rest - 1;
        sorted[rest - 1]->is_placed = true;
    }
    for (size_t next = 0, queued = 0, root = 0; next < rest; next++) {
        while (queued == next && sorted[root]->is_placed)
            root++;
        if (queued == next)
            (queue[queued++] = sorted[root])->is_placed = true;
        gaussian_element *here = queue[next];
        here->row = rest - 1 - next;
        for (size_t i = 0; i < here->neighbours.count; i++)
            if (!here->neighbours.items[i]->is_placed)
                (queue[queued++] = here->neighbours.items[i])->is_placed = true;
    }
}

static gaussian_element *list_elements(job *job, const expansion_pieces *all, const size_t *slots,
                                       size_t count) {
    gaussian_element *elements = JOB_ARRAY(job, gaussian_element, count);
    for (size_t i = 0; i < count; i++)
        elements[i].slot = slots[i];
    qsort(elements, count, sizeof *elements, compare_slots);
    for (const expansion_piece *p = all->items; p < all->items + all->count; p++) {
        for (size_t k = 0; k < p->count; k++) {
            gaussian_element *found = element_at(elements, count, p->factors[k]);
            found->has_square |= p->factors[k].power == 2;
            if (p->count == 2)
                LIST_PUSH(job, found->neighbours, element_at(elements, count, p->factors[!k]));
        }
    }
    for (size_t i = 0; i < count; i++)
        if (!elements[i].has_square)
            return NULL;
    choose_rows(job, elements, count);
    return elements;
}

static void find_cell(const gaussian *found, gaussian_element *elements, const expansion_piece *p,
                      size_t *row, size_t *column) {
    size_t a = element_at(elements, found->count, p->factors[0])->row;
    size_t b = element_at(elements, found->count, p->factors[p->count - 1])->row;
    *row = MAX(a, b);
    *column = MIN(a, b);
}

/* Each cell of the factor takes a product of two rows, as far as both reach. */
static bool is_affordable(const gaussian *found, size_t piece_count) {
    size_t cost = 0, most = MOST_COST_A_PIECE * piece_count;
    const size_t *first = found->first_columns;
    for (size_t row = 0; row < found->count && cost <= most; row++)
        for (size_t column = first[row]; column <= row; column++)
            cost += 1 + column - MAX(first[row], first[column]);
    return cost <= most;
}

static void list_coefficients(graph *g, gaussian *found, gaussian_element *elements,
                              const expansion_pieces *all) {
    size_t total = found->count;
    found->row_starts = JOB_ARRAY(g->job, size_t, found->count);
    for (size_t row = 0; row < found->count; row++) {
        found->row_starts[row] = total - found->count;
        total += row - found->first_columns[row] + 1;
    }
    graph_spend(g, total);
    for (size_t i = 0; i < total; i++)
        LIST_PUSH(g->job, found->coefficients, g->zero);
    for (const expansion_piece *p = all->items; p < all->items + all->count; p++) {
        size_t row, column;
        find_cell(found, elements, p, &row, &column);
        double degree = p->count == 2 ? 2 : p->factors[0].power;
        node_id scale = graph_constant(g, degree == 1 ? 1 : row == column ? -2 : -1);
        size_t cell = found->count + found->row_starts[row] + column - found->first_columns[row];
        found->coefficients.items[degree == 1 ? row : cell] =
            graph_binary(g, IR_MUL, p->coefficient, scale);
    }
}

static const gaussian *find_in_focus(graph *g, expander *e, const size_t *slots, size_t count) {
    expansion_pieces all;
    if (count == 0 || !expansion_run(e, true, &all))
        return NULL;
    gaussian_element *elements = list_elements(g->job, &all, slots, count);
    if (!elements)
        return NULL;
    gaussian *found = JOB_KEEP(g->job, (gaussian){.slots = JOB_ARRAY(g->job, size_t, count),
                                                  .first_columns = JOB_ARRAY(g->job, size_t, count),
                                                  .is_tied = JOB_ARRAY(g->job, bool, count),
                                                  .count = count});
    for (const gaussian_element *listed = elements; listed < elements + count; listed++) {
        found->slots[listed->row] = listed->slot;
        found->first_columns[listed->row] = listed->row;
        found->is_tied[listed->row] = listed->neighbours.count > 0;
    }
    for (const expansion_piece *p = all.items; p < all.items + all.count; p++) {
        size_t row, column;
        find_cell(found, elements, p, &row, &column);
        found->first_columns[row] = MIN(found->first_columns[row], column);
    }
    if (!is_affordable(found, all.count))
        return NULL;
    list_coefficients(g, found, elements, &all);
    return found;
}

/* A block's precision is a sum of products, which cancel as it is factored if a predictor is far
 * from 0. So its constants are kept wide, for the sweeps that need them. */
const gaussian *gaussian_find(graph *g, expander *e, const size_t *slots, size_t count) {
    graph_focus(g, slots, count);
    g->is_wide = count > 1;
    const gaussian *found = find_in_focus(g, e, slots, count);
    g->is_wide = false;
    return found;
}
