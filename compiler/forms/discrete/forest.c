/* The sum-product algorithm, which on a chain is the forward algorithm of a hidden Markov model.
 * Given its parent's value, an element's subtree shares no term with the rest. So each subtree is
 * summed once for each value of the parent, from the leaves up. The summands are also the element's
 * exact conditional given its parent, from which the values are drawn from the roots down. All of
 * it is on the log scale, so a path that is all but impossible at one step can still win later. */
#include "compiler/forms/discrete/forest.h"

#include "compiler/forms/discrete/log_sum.h"

#include <math.h>

typedef LIST(uint32_t) element_list;

static void search_breadth_first(forest *f, const element_list *neighbours, bool *is_listed) {
    for (size_t next = 0, listed = 0, root = 0; next < f->count; next++) {
        while (listed == next && is_listed[root])
            root++;
        if (listed == next) {
            is_listed[f->order[listed++] = root] = true;
            f->parents[root] = f->count;
        }
        size_t parent = f->order[next];
        for (size_t i = 0; i < neighbours[parent].count; i++) {
            size_t child = neighbours[parent].items[i];
            if (is_listed[child])
                continue;
            is_listed[f->order[listed++] = child] = true;
            f->parents[child] = parent;
            f->is_odd[child] = !f->is_odd[parent];
        }
    }
}

forest *forest_find(job *job, size_t count, const element_pair *pairs, size_t pair_count) {
    element_list *neighbours = JOB_ARRAY(job, element_list, count);
    for (const element_pair *p = pairs; p < pairs + pair_count; p++) {
        if (p->first == p->second)
            continue;
        LIST_PUSH(job, neighbours[p->first], p->second);
        LIST_PUSH(job, neighbours[p->second], p->first);
    }
    forest *f = JOB_KEEP(job, (forest){.count = count,
                                       .order = JOB_ARRAY(job, size_t, count),
                                       .parents = JOB_ARRAY(job, size_t, count),
                                       .is_odd = JOB_ARRAY(job, bool, count)});
    search_breadth_first(f, neighbours, JOB_ARRAY(job, bool, count));
    for (const element_pair *p = pairs; p < pairs + pair_count; p++)
        if (p->first != p->second && f->parents[p->first] != p->second &&
            f->parents[p->second] != p->first)
            return NULL;
    return f;
}

/* How far the choice moves for one value of an element at such a depth. */
static size_t step_of(const forest *f, bool is_odd) {
    return is_odd ? f->width : 1;
}

enum { ELEMENT, PARENT, OWN_STRIDE, PARENT_STRIDE, COLUMN_COUNT };

/* Opens a loop that meets each element before its parent. */
static void begin_elements(const forest *f, ir_builder *b, ir_column_store *store, ir_node **at) {
    ir_node *round = ir_begin_for(b, ir_int(b, (int64_t)f->count));
    for (int k = 0; k < COLUMN_COUNT; k++) {
        ir_scalar *values = JOB_BLOCK(b->job, ir_scalar, f->count);
        for (size_t i = 0; i < f->count; i++) {
            size_t e = f->order[f->count - 1 - i];
            size_t stride = f->count * step_of(f, f->is_odd[e] == (k == OWN_STRIDE));
            values[i].integer = (int64_t)(k == ELEMENT ? e : k == PARENT ? f->parents[e] : stride);
        }
        ir_column column = ir_column_take(store, IR_INT, values, f->count);
        at[k] = ir_column_emit(store, b, &column, round);
    }
}

static ir_node *offset(ir_builder *b, ir_node *first, ir_node *steps, ir_node *stride) {
    return ir_binary(b, IR_IADD, first, ir_binary(b, IR_IMUL, steps, stride));
}

ir_node *forest_sum(const forest *f, ir_builder *b, ir_column_store *store, ir_node *table,
                    bool prepares_draw) {
    ir_node *width = ir_int(b, (int64_t)f->width), *at[COLUMN_COUNT];
    /* For each element and value, the log sum of its children's subtrees. */
    ir_node *below = ir_alloc(b, IR_REAL, ir_int(b, (int64_t)((f->count + 1) * f->width)),
                              IR_FILL_ZERO, "subtrees");
    begin_elements(f, b, store, at);
    ir_node *given = ir_begin_for(b, width);
    ir_node *weights = ir_alloc(b, IR_REAL, width, IR_FILL_NONE, NULL);
    ir_node *own = ir_begin_for(b, width);
    ir_node *cell =
        offset(b, offset(b, at[ELEMENT], given, at[PARENT_STRIDE]), own, at[OWN_STRIDE]);
    ir_node *terms = ir_load(b, table, cell);
    ir_node *weight =
        ir_binary(b, IR_ADD, terms, ir_load(b, below, offset(b, own, at[ELEMENT], width)));
    ir_store(b, weights, own, weight);
    if (prepares_draw)
        ir_store(b, table, cell, weight);
    ir_end(b);
    ir_node *sum = log_sum_emit(b, weights, ir_int(b, 0), 1, f->width);
    ir_accumulate(b, below, offset(b, given, at[PARENT], width), sum);
    ir_end(b);
    ir_end(b);
    return ir_load(b, below, ir_int(b, (int64_t)(f->count * f->width)));
}

double forest_draw(const forest *f, double *table, random_stream *random, double *choices) {
    double log_probability = choices[f->count] = 0;
    for (const size_t *e = f->order; e < f->order + f->count; e++) {
        double share, *given = table + (size_t)choices[f->parents[*e]] * f->count + *e;
        size_t step = step_of(f, f->is_odd[*e]);
        choices[*e] =
            (double)(step * random_choice(random, given, f->width, step * f->count, &share));
        log_probability += log(share);
    }
    return log_probability;
}
