/* Monomials with the same factors are merged in a hash table by adding their weights, and sums are
 * rebuilt with shared factors taken out. Both are identities of real arithmetic. */
#include "compiler/forms/conditionals/collection.h"

#include "compiler/forms/conditionals/weighted_squares.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 16 };

/* Monomials that differ only in their weights and in the coefficients of one factor, the square of
 * a linear form, make one entry. */
typedef struct {
    monomial sum;         /* Without that factor. */
    linear_bases squared; /* The values in that form. */
    int sign;             /* Of the weights if there is such a factor; otherwise 0. */
    size_t first_cell;    /* Of its sum of squares. */
    uint32_t varying;     /* For the pieces, how many of the factors vary; those are put first. */
} collection_entry;

struct collection {
    graph *g;
    collection_entry *entries;
    size_t count, capacity;
    hash_table numbers;
    LIST(double) cells;
};

bool monomial_include(monomial *m, node_id base, float power) {
    size_t at = 0;
    while (at < m->count && m->factors[at].base < base)
        at++;
    factor *f = &m->factors[at];
    if (at == m->count || f->base != base) {
        if (m->count == MOST_FACTORS)
            return false;
        memmove(f + 1, f, (m->count++ - at) * sizeof *f);
        *f = (factor){base, 0};
    }
    f->power += power;
    if (f->power == 0) {
        memmove(f, f + 1, (--m->count - at) * sizeof *f);
        m->factors[m->count] = (factor){0};
    }
    return true;
}

static node_id power_of(graph *g, node_id base, double power) {
    if (power < 0)
        return graph_binary(g, IR_DIV, g->one, power_of(g, base, -power));
    if (power == 1 || power == 2)
        return graph_binary(g, IR_MUL, base, power == 1 ? g->one : base);
    return power == 0.5 ? graph_unary(g, IR_SQRT, base)
                        : graph_binary(g, IR_POW, base, graph_constant(g, power));
}

static node_id product_of(graph *g, const factor *factors, size_t count) {
    node_id product = g->one;
    for (size_t i = 0; i < count; i++)
        product = graph_binary(g, IR_MUL, product, power_of(g, factors[i].base, factors[i].power));
    return product;
}

node_id monomial_scale(graph *g, const factor *factors, size_t count, node_id coefficient) {
    node_id product = product_of(g, factors, count);
    node_id scaled = graph_binary(g, IR_MUL, product, coefficient);
    if (graph_is_finite(g, product))
        return scaled;
    return graph_select(g, graph_binary(g, IR_EQ, coefficient, g->zero), g->zero, scaled);
}

collection *collection_new(graph *g) {
    return JOB_KEEP(g->job, (collection){.g = g});
}

void collection_clear(collection *c) {
    c->count = c->capacity = c->cells.count = 0;
    hash_clear(c->g->job, &c->numbers);
}

static int compare_factors(const factor *a, const factor *b, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (a[i].base != b[i].base)
            return a[i].base < b[i].base ? -1 : 1;
        if (a[i].power != b[i].power)
            return a[i].power < b[i].power ? -1 : 1;
    }
    return 0;
}

static uint64_t hash_entry(const collection_entry *e) {
    uint64_t hash = hash_mix(0, e->sum.condition);
    for (size_t i = 0; i < e->squared.count; i++)
        hash = hash_mix(hash, e->squared.ids[i]);
    for (size_t i = 0; i < e->sum.count; i++)
        hash = hash_mix(hash, e->sum.factors[i].base);
    return hash;
}

static bool same_entry(const void *entries, size_t number, const void *key) {
    const collection_entry *x = (const collection_entry *)entries + number, *y = key;
    return x->sum.condition == y->sum.condition && x->sign == y->sign &&
           memcmp(&x->squared, &y->squared, sizeof x->squared) == 0 &&
           compare_factors(x->sum.factors, y->sum.factors, MOST_FACTORS) == 0;
}

static void make_room(collection *c) {
    if (c->count < c->capacity)
        return;
    c->capacity = MAX(2 * c->capacity, FIRST_CAPACITY);
    graph_spend(c->g, 16 * c->capacity);
    c->entries = job_block_resize(c->g->job, c->entries, c->capacity, sizeof *c->entries);
}

static const collection_entry *merge(collection *c, const collection_entry *e) {
    make_room(c);
    uint64_t hash = hash_entry(e);
    size_t number = hash_find(&c->numbers, hash, same_entry, c->entries, e);
    if (number != HASH_ABSENT) {
        c->entries[number].sum.weight = wide_add(c->entries[number].sum.weight, e->sum.weight);
        return &c->entries[number];
    }
    hash_add(c->g->job, &c->numbers, hash, c->count);
    collection_entry *added = &c->entries[c->count++];
    *added = *e;
    added->first_cell = c->cells.count;
    for (size_t i = e->sign ? squares_size(&e->squared) : 0; i > 0; i--)
        LIST_PUSH(c->g->job, c->cells, 0);
    return added;
}

void collection_add(collection *c, const monomial *m) {
    collection_entry e = {.sum = *m};
    linear_form form;
    /* The reduction works in doubles, so it would spoil wide coefficients. */
    bool reduces = isfinite(m->weight.high) && !c->g->is_wide;
    for (const factor *f = m->factors; f < m->factors + m->count && reduces; f++) {
        if (f->power != 2 || !linear_form_of(c->g, f->base, &form))
            continue;
        monomial_include(&e.sum, f->base, -2);
        e.squared = form.bases;
        e.sign = m->weight.high < 0 ? -1 : 1;
        size_t first_cell = merge(c, &e)->first_cell;
        squares_add(c->cells.items + first_cell, &form, m->weight.high);
        return;
    }
    merge(c, &e);
}

static void restore_squares(collection *c) {
    for (size_t i = 0, count = c->count; i < count; i++) {
        collection_entry e = c->entries[i];
        if (!e.sign)
            continue;
        c->entries[i].sum.weight = wide_of(0);
        const double *cells = c->cells.items + e.first_cell;
        for (size_t row = 0; row <= e.squared.count; row++) {
            collection_entry square = {.sum = e.sum};
            square.sum.weight = wide_of(squares_weight(cells, &e.squared, row));
            if (square.sum.weight.high == 0)
                continue;
            node_id base = squares_node(c->g, cells, &e.squared, row);
            if (base != c->g->one)
                monomial_include(&square.sum, base, 2);
            merge(c, &square);
        }
    }
}

/* Drops the entries that are zero or do not vary. This invalidates the hash table. */
static void put_varying_first(collection *c) {
    size_t kept = 0;
    for (size_t i = 0; i < c->count; i++) {
        collection_entry e = c->entries[i];
        const factor *factors = c->entries[i].sum.factors;
        size_t placed = 0;
        for (int varies = 1; varies >= 0; varies--) {
            e.varying = (uint32_t)placed;
            for (size_t k = 0; k < e.sum.count; k++)
                if (graph_varies(c->g, factors[k].base) == varies)
                    e.sum.factors[placed++] = factors[k];
        }
        if (e.varying > 0 && e.sum.weight.high != 0)
            c->entries[kept++] = e;
    }
    c->count = kept;
}

static int compare_entries(const void *first, const void *second) {
    const collection_entry *a = first, *b = second;
    if (a->varying != b->varying)
        return a->varying < b->varying ? -1 : 1;
    int order = compare_factors(a->sum.factors, b->sum.factors, MOST_FACTORS);
    return order ? order
                 : (a->sum.condition > b->sum.condition) - (a->sum.condition < b->sum.condition);
}

/* How many entries from the first on share its first factors. */
static size_t run_length(const collection_entry *entries, size_t count, size_t shared) {
    size_t length = 1;
    while (length < count && entries[length].varying == entries->varying &&
           compare_factors(entries[length].sum.factors, entries->sum.factors, shared) == 0)
        length++;
    return length;
}

/* The sum of entries without their first factors. A factor that several share is taken out. */
static node_id sum_of(graph *g, const collection_entry *entries, size_t count, size_t skipped) {
    node_id sum = g->zero;
    for (size_t i = 0, length; i < count; i += length) {
        const monomial *m = &entries[i].sum;
        length = m->count > skipped ? run_length(entries + i, count - i, skipped + 1) : 1;
        node_id part;
        if (length > 1) {
            part = monomial_scale(g, m->factors + skipped, 1,
                                  sum_of(g, entries + i, length, skipped + 1));
        } else {
            part = product_of(g, m->factors + skipped, m->count - skipped);
            part = graph_binary(g, IR_MUL, part, graph_wide_constant(g, m->weight));
            part = graph_select(g, m->condition, part, g->zero);
        }
        sum = graph_binary(g, IR_ADD, sum, part);
    }
    return sum;
}

expansion_pieces collection_pieces(collection *c) {
    restore_squares(c);
    put_varying_first(c);
    if (c->count > 0)
        qsort(c->entries, c->count, sizeof *c->entries, compare_entries);
    expansion_pieces found = {0};
    for (size_t i = 0, length; i < c->count; i += length) {
        const collection_entry *first = &c->entries[i];
        length = run_length(first, c->count - i, first->varying);
        expansion_piece p = {.count = first->varying,
                             .coefficient = sum_of(c->g, first, length, first->varying)};
        memcpy(p.factors, first->sum.factors, p.count * sizeof(factor));
        LIST_PUSH(c->g->job, found, p);
    }
    return found;
}
