/* The Hungarian method. Places are added one at a time, each along the cheapest chain of
 * displacements that ends at a free label. Prices keep every reduced cost at zero or more, and at
 * zero for the pairs that are chosen, which proves the choice cheapest. */
#include "runtime/relabelling/hungarian.h"

enum { NOBODY = SYMMETRY_MOST_LABELS };

typedef struct {
    size_t count;
    size_t holders[SYMMETRY_MOST_LABELS]; /* The place that has each label. */
    double place_prices[SYMMETRY_MOST_LABELS], label_prices[SYMMETRY_MOST_LABELS];
} hungarian_state;

static void add_place(hungarian_state *m, assignment_costs costs, size_t added, size_t *labels) {
    double distances[SYMMETRY_MOST_LABELS], reached = 0;
    size_t takers[SYMMETRY_MOST_LABELS], nearest = 0;
    bool is_done[SYMMETRY_MOST_LABELS] = {false};
    for (size_t place = added; place != NOBODY; place = m->holders[nearest]) {
        nearest = NOBODY;
        for (size_t l = 0; l < m->count; l++) {
            double through =
                reached + costs[place][l] - m->place_prices[place] - m->label_prices[l];
            if (!is_done[l] && (place == added || through < distances[l])) {
                distances[l] = through;
                takers[l] = place;
            }
            if (!is_done[l] && (nearest == NOBODY || distances[l] < distances[nearest]))
                nearest = l;
        }
        if (nearest == NOBODY)
            return;
        is_done[nearest] = true;
        reached = distances[nearest];
    }
    m->place_prices[added] += reached;
    for (size_t l = 0; l < m->count; l++)
        if (is_done[l] && l != nearest) {
            m->label_prices[l] -= reached - distances[l];
            m->place_prices[m->holders[l]] += reached - distances[l];
        }
    for (size_t label = nearest, place = NOBODY; place != added;) {
        place = m->holders[label] = takers[label];
        size_t given_up = labels[place];
        labels[place] = label;
        label = given_up;
    }
}

void assignment_solve(assignment_costs costs, size_t count, size_t *labels) {
    hungarian_state m = {.count = count};
    for (size_t k = 0; k < count; k++)
        m.holders[k] = labels[k] = NOBODY;
    for (size_t place = 0; place < count; place++)
        add_place(&m, costs, place, labels);
}
