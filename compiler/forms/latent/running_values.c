/* Written out in the elements, the states of a recurrence would have rows of quadratic total
 * length, and one long sum would make the precision dense. So each such state, and each partial
 * sum, becomes an unknown in place of one that enters it, which is called its pivot.
 *
 * The elements are ranked as they first enter such a value, and a new unknown takes its pivot's
 * rank. The pivot is always the highest in the value, so the change of variables is triangular, and
 * the pivot is the value less the rest of it, over its own coefficient. */
#include "compiler/forms/latent/running_values.h"

#include <stdlib.h>
#include <string.h>

enum {
    LEAST_CHAIN = 4,  /* Of values that are each used again, to either side of a state. */
    LONG_SUM = 64,    /* Unknowns that few other sums hold. */
    FEW_USES = 4,     /* By deep sums, which tells noise or a constraint from a regression. */
    MOST_CHANGES = 3, /* Of one element's unknown, as in a sum of a sum of a sum. */
    /* Of replaced unknowns in the definitions of others. Correlated noise needs a few, while a
     * moving average would need ever more, and its inverse may be unstable. */
    MOST_NESTING = 8,
    LONGEST_STATE = 1000, /* That is written out. The states before it are nearly as long. */
    NEAR_STORES = 3,      /* A state's own noise is sought behind fewer stores than this, */
    NEAR_NODES = 256      /* and among so many nodes. */
};

/* Relative to the largest in its value. A smaller one may be what rounding left of zero. */
#define LEAST_PIVOT 1e-8

typedef struct {
    uint32_t uses, rank;
    uint8_t before, after; /* The longest such chains that end and start here, up to the least. */
    uint8_t changes, nesting;
    bool is_in_row;
} node_state;

typedef struct {
    uint32_t rank;
    latent_entry entry;
} ranked_entry;

typedef struct {
    latent_graph *g;
    expander *e;
    LIST(node_state) states; /* By node, as is the next. */
    LIST(int32_t) defined_by;
    row_list definitions;
    uint32_t last_rank;
    LIST(latent_entry) value; /* The one in hand. */
    double largest;           /* Of its numbers, the constant aside. */
    LIST(ranked_entry) links;
} chooser;

static void count_uses_in_rows(chooser *c, const row_list *rows) {
    for (size_t i = 0; i < rows->entries.count; i++) {
        int32_t id = rows->entries.items[i].unknown;
        if ((size_t)id > c->g->unknown_count) {
            c->states.items[id].uses++;
            c->states.items[id].is_in_row = true;
        }
    }
}

static void count_uses_in_sums(chooser *c) {
    for (size_t id = c->states.count; id-- > 0;) {
        const latent_node *node = &c->g->nodes.items[id];
        node_state *state = &c->states.items[id];
        state->after += state->uses > 1 && state->after < LEAST_CHAIN;
        for (size_t i = 0; state->uses && i < node->count; i++) {
            node_state *part = &c->states.items[latent_node_operands(c->g, node)[i].node];
            part->uses++;
            part->after = MAX(part->after, state->after);
        }
    }
}

static uint32_t rank_of(chooser *c, int32_t unknown) {
    node_state *state = &c->states.items[unknown];
    if (unknown && !state->rank)
        state->rank = ++c->last_rank;
    return state->rank;
}

static bool may_be_pivot(const chooser *c, latent_entry entry) {
    return entry.unknown && !c->defined_by.items[entry.unknown] &&
           c->states.items[entry.unknown].changes < MOST_CHANGES &&
           fabs(entry.number) > LEAST_PIVOT * c->largest &&
           !c->g->factors.nodes.items[entry.factor].may_vanish;
}

/* Makes the sum of the entries an unknown, and returns it. Only one of them names the pivot. */
static int32_t replace(chooser *c, const latent_entry *entries, size_t count, int32_t pivot) {
    latent_graph *g = c->g;
    const latent_entry *own = entries;
    while (own->unknown != pivot)
        own++;
    int32_t made = latent_graph_add_unknown(g);
    node_state old = c->states.items[pivot];
    LIST_PUSH_BLOCK(g->job, c->states, (node_state){.rank = old.rank, .changes = old.changes + 1});
    LIST_PUSH_BLOCK(g->job, c->defined_by, 0);
    c->e->defined_by = c->defined_by.items;
    symbolic over = symbolic_of(1 / own->number, hyper_reciprocal(&g->factors, own->factor), made);
    expander_add(c->e, &c->definitions, over);
    over.number = -over.number;
    for (size_t i = 0; i < count; i++)
        if (entries[i].unknown != pivot)
            expander_add(c->e, &c->definitions,
                         symbolic_scale(g, symbolic_of_entry(entries[i]), over));
    c->defined_by.items[pivot] = expander_end_row(c->e, &c->definitions);
    return made;
}

typedef struct {
    int32_t unknown;
    int stores, visits;
} noise_search;

/* Finds the nearest element that has no rank and few uses. A far one has a high power of the
 * recurrence's coefficient, which is a poor thing to divide by. */
static void find_noise(const chooser *c, int32_t id, int stores, noise_search *best) {
    const latent_node *node = &c->g->nodes.items[id];
    const node_state *state = &c->states.items[id];
    if (id && !node->count && !state->rank && state->uses <= FEW_USES) {
        best->unknown = id;
        best->stores = stores;
    }
    for (size_t i = node->count; i-- > 0 && best->visits++ < NEAR_NODES;) {
        int32_t part = latent_node_operands(c->g, node)[i].node;
        int further = stores + c->g->nodes.items[part].is_stored;
        if (further < best->stores)
            find_noise(c, part, further, best);
    }
}

/* With no noise of its own, a value that sums several states may replace the highest. */
static int32_t choose_pivot(const chooser *c, int32_t id) {
    noise_search best = {0};
    /* A state that sums many earlier ones would use up a single search behind those. */
    for (int stores = 1; stores <= NEAR_STORES && !best.unknown; stores++) {
        best = (noise_search){.stores = stores};
        find_noise(c, id, 0, &best);
    }
    int32_t highest = 0;
    size_t state_count = 0;
    for (size_t i = 0; !best.unknown && i < c->value.count; i++) {
        int32_t unknown = c->value.items[i].unknown;
        if (unknown && !c->states.items[unknown].rank)
            return 0;
        state_count += c->states.items[unknown].changes > 0;
        if (c->states.items[unknown].rank > c->states.items[highest].rank)
            highest = unknown;
    }
    return state_count > 1 && c->states.items[highest].changes ? highest : best.unknown;
}

static void make_state(chooser *c, int32_t id) {
    int32_t pivot = choose_pivot(c, id);
    uint32_t rank = c->states.items[pivot].rank;
    size_t pivot_count = 0, other_count = 0;
    int nesting = 0;
    for (const latent_entry *e = c->value.items; e < c->value.items + c->value.count; e++) {
        const node_state *state = &c->states.items[e->unknown];
        if (e->unknown == pivot ? !may_be_pivot(c, *e) : rank && state->rank == rank)
            return;
        pivot_count += e->unknown == pivot;
        other_count += e->unknown && e->unknown != pivot;
        nesting = MAX(nesting, state->nesting);
    }
    if (pivot_count != 1 || !other_count || nesting >= MOST_NESTING)
        return;
    for (size_t i = 0; i < c->value.count; i++)
        if (c->value.items[i].unknown != pivot)
            rank_of(c, c->value.items[i].unknown);
    rank_of(c, pivot);
    c->states.items[pivot].nesting = (uint8_t)(nesting + 1);
    c->value.items[0] = (latent_entry){replace(c, c->value.items, c->value.count, pivot), 0, 1};
    c->value.count = 1;
}

/* The links of a chain share a factor, that of the middle entry. Different ones may be powers of a
 * recurrence's coefficient, of very different sizes. */
static bool is_link(const chooser *c, latent_entry entry, int32_t factor) {
    return entry.factor == factor && may_be_pivot(c, entry) &&
           c->states.items[entry.unknown].uses <= FEW_USES;
}

static int by_rank(const void *first, const void *second) {
    const ranked_entry *a = first, *b = second;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return (a->entry.number > b->entry.number) - (a->entry.number < b->entry.number);
}

static void chain_long_sum(chooser *c) {
    size_t count = 0, kept = 0;
    int32_t factor = c->value.count ? c->value.items[c->value.count / 2].factor : 0;
    for (size_t i = 0; i < c->value.count; i++)
        count += is_link(c, c->value.items[i], factor);
    if (count <= LONG_SUM)
        return;
    c->links.count = 0;
    for (size_t i = 0; i < c->value.count; i++) {
        latent_entry entry = c->value.items[i];
        if (is_link(c, entry, factor))
            LIST_PUSH_BLOCK(c->g->job, c->links, (ranked_entry){rank_of(c, entry.unknown), entry});
        else
            c->value.items[kept++] = entry;
    }
    qsort(c->links.items, count, sizeof *c->links.items, by_rank);
    latent_entry step[2] = {c->links.items[0].entry};
    for (size_t i = 1; i < count; i++) {
        step[1] = c->links.items[i].entry;
        if (step[1].unknown == c->links.items[i - 1].entry.unknown)
            c->value.items[kept++] = step[1];
        else
            step[0] = (latent_entry){replace(c, step, 2, step[1].unknown), 0, 1};
    }
    c->value.items[kept] = step[0];
    c->value.count = kept + 1;
}

static void take_value(chooser *c, int32_t id) {
    row_list *rows = &c->definitions;
    size_t start = rows->entries.count;
    expander_add(c->e, rows, symbolic_of(1, 0, id));
    expander_end_row(c->e, rows);
    c->value.count = 0;
    c->largest = 0;
    for (size_t i = start; i < rows->entries.count; i++) {
        latent_entry entry = rows->entries.items[i];
        c->largest = entry.unknown ? fmax(c->largest, fabs(entry.number)) : c->largest;
        LIST_PUSH_BLOCK(c->g->job, c->value, entry);
    }
    rows->entries.count = start;
    rows->starts.count--;
}

/* Each value that is used again is expanded once, after those that enter it. */
static void define(chooser *c, int32_t id) {
    const latent_node *node = &c->g->nodes.items[id];
    node_state *state = &c->states.items[id];
    for (size_t i = 0; i < node->count; i++)
        state->before =
            MAX(state->before, c->states.items[latent_node_operands(c->g, node)[i].node].before);
    bool is_reused = state->uses > 1;
    state->before += is_reused && state->before < LEAST_CHAIN;
    if (!is_reused && !state->is_in_row)
        return;
    bool is_state = is_reused && MIN(state->before, state->after) == LEAST_CHAIN;
    take_value(c, id);
    chain_long_sum(c);
    if (is_state)
        make_state(c, id);
    if (is_state && c->value.count > LONGEST_STATE)
        latent_graph_give_up(c->g, "a recurrence has no sparse form");
    for (size_t i = 0; i < c->value.count; i++)
        LIST_PUSH_BLOCK(c->g->job, c->definitions.entries, c->value.items[i]);
    c->defined_by.items[id] = row_list_end_row(&c->definitions);
}

static void rewrite(expander *e, row_list *rows) {
    row_list made = row_list_new(rows->job);
    for (size_t row = 0; row < row_list_count(rows); row++) {
        for (size_t i = rows->starts.items[row]; i < rows->starts.items[row + 1]; i++)
            expander_add(e, &made, symbolic_of_entry(rows->entries.items[i]));
        expander_end_row(e, &made);
    }
    job_block_free(rows->job, rows->starts.items);
    job_block_free(rows->job, rows->entries.items);
    *rows = made;
}

/* The elements with no rank come first, in their own order. */
static void number_unknowns(const chooser *c, unknown_choice *choice) {
    size_t count = c->g->unknown_count, unranked = count - c->last_rank, next = 0;
    choice->numbers = JOB_ARRAY(c->g->job, int32_t, c->g->nodes.count);
    choice->numbers[0] = (int32_t)count;
    for (size_t id = 1; id < c->states.count; id++) {
        uint32_t rank = c->states.items[id].rank;
        if (!rank && id > count)
            continue;
        size_t number = rank ? unranked + rank - 1 : next++;
        choice->numbers[id] = (int32_t)number;
        if (id <= count)
            choice->elements[number] = id - 1;
    }
}

unknown_choice running_values_choose(term_sorter *sorter) {
    latent_graph *g = sorter->g;
    expander *e = &sorter->expander;
    size_t count = e->kept_deep ? g->nodes.count : g->unknown_count + 1;
    chooser c = {g, e, .states = {JOB_ZEROED_BLOCK(g->job, node_state, count), count, count},
                 .defined_by = {JOB_ZEROED_BLOCK(g->job, int32_t, count), count, count},
                 .definitions = row_list_new(g->job)};
    if (e->kept_deep) {
        /* Row 0 stands for no definition. */
        row_list_end_row(&c.definitions);
        count_uses_in_rows(&c, &sorter->rows);
        count_uses_in_rows(&c, &sorter->predictors);
        count_uses_in_sums(&c);
        e->deep_limit = 0;
        e->defined_by = c.defined_by.items;
        e->definitions = &c.definitions;
        for (size_t id = g->unknown_count + 1; id < count; id++)
            if (c.states.items[id].uses)
                define(&c, (int32_t)id);
        e->replaces_unknowns = true;
        rewrite(e, &sorter->rows);
        rewrite(e, &sorter->predictors);
    }
    unknown_choice choice = {.elements = JOB_ARRAY(sorter->rows.job, size_t, g->unknown_count),
                             .rows = row_list_new(sorter->rows.job)};
    number_unknowns(&c, &choice);
    for (size_t k = 0; c.states.count > count && k < g->unknown_count; k++) {
        expander_add(e, &choice.rows, symbolic_of(1, 0, (int32_t)choice.elements[k] + 1));
        expander_end_row(e, &choice.rows);
    }
    return choice;
}
