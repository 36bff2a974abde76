/* Dependence tests by intervals and divisibility, in the manner of the Banerjee and GCD tests. Two
 * indices cannot meet if their difference cannot be zero. In doubt, they are assumed to meet. */
#include "compiler/passes/lanes/affine_index.h"

#include <stdlib.h>

/* These bounds keep every sum below within 128 bits. */
enum { DEEPEST_EXPANSION = 8, LARGEST_FACTOR = INT32_MAX };

typedef __int128 int128;

typedef struct {
    int128 low, high;
} index_interval;

typedef struct {
    affine_index form;
    const ir_node *index;
    const bool *varies;
} index_expansion;

static bool is_small(int128 value) {
    return value >= -LARGEST_FACTOR && value <= LARGEST_FACTOR;
}

static bool add_term(index_expansion *e, const ir_node *node, int64_t factor) {
    affine_index *form = &e->form;
    for (size_t i = 0; i < form->term_count; i++) {
        if (form->terms[i].node == node) {
            form->terms[i].factor += factor;
            return true;
        }
    }
    if (form->term_count == AFFINE_MOST_TERMS)
        return false;
    form->terms[form->term_count++] = (affine_term){node, factor, e->varies[node->id]};
    return true;
}

static bool expand(index_expansion *e, const ir_node *node, int64_t factor, int depth) {
    ir_node *const *x = node->operands;
    if (node == e->index) {
        e->form.stride += factor;
        return true;
    }
    if (ir_is_constant(node) && is_small((int128)factor * node->low)) {
        e->form.constant += factor * node->low;
        return true;
    }
    if (depth < DEEPEST_EXPANSION && (node->op == IR_IADD || node->op == IR_ISUB))
        return expand(e, x[0], factor, depth + 1) &&
               expand(e, x[1], node->op == IR_IADD ? factor : -factor, depth + 1);
    if (depth < DEEPEST_EXPANSION && node->op == IR_IMUL && ir_is_constant(x[1]) &&
        is_small((int128)factor * x[1]->low))
        return expand(e, x[0], factor * x[1]->low, depth + 1);
    return add_term(e, node, factor);
}

affine_index affine_of(const ir_node *index, const ir_node *loop, const bool *varies) {
    index_expansion e = {.index = loop->body->index, .varies = varies};
    if (expand(&e, index, 1, 0))
        return e.form;
    return (affine_index){.terms = {{index, 1, varies[index->id]}}, .term_count = 1};
}

bool affine_is_irregular(const affine_index *form) {
    for (size_t i = 0; i < form->term_count; i++)
        if (form->terms[i].varies)
            return true;
    return false;
}

static void widen(index_interval *range, const ir_node *node, int64_t factor) {
    int128 first = (int128)factor * node->low, second = (int128)factor * node->high;
    range->low += MIN(first, second);
    range->high += MAX(first, second);
}

/* The factor that a form gives to a term which is the same in every round. */
static int64_t shared_factor(const affine_index *form, const affine_term *term) {
    for (size_t i = 0; !term->varies && i < form->term_count; i++)
        if (form->terms[i].node == term->node)
            return form->terms[i].factor;
    return 0;
}

/* The range of x - y, strides aside. */
static index_interval difference(const affine_index *x, const affine_index *y) {
    index_interval range = {x->constant - y->constant, x->constant - y->constant};
    for (const affine_term *term = x->terms; term < x->terms + x->term_count; term++)
        widen(&range, term->node, term->factor - shared_factor(y, term));
    for (const affine_term *term = y->terms; term < y->terms + y->term_count; term++)
        if (!shared_factor(x, term))
            widen(&range, term->node, -term->factor);
    return range;
}

static bool holds_multiple(index_interval range, int64_t stride) {
    int128 step = stride < 0 ? -stride : stride, above = (range.high % step + step) % step;
    return range.high - above >= range.low;
}

affine_meeting affine_meet(const affine_index *x, const affine_index *y, const ir_node *loop) {
    index_interval range = difference(x, y);
    if (x->stride == y->stride && x->stride != 0) {
        if (range.low == 0 && range.high == 0 && !affine_is_irregular(x) && !affine_is_irregular(y))
            return MEET_WITHIN_ROUND;
        if (!holds_multiple(range, x->stride))
            return MEET_NEVER;
    }
    widen(&range, loop->body->index, x->stride);
    widen(&range, loop->body->index, -y->stride);
    return range.low > 0 || range.high < 0 ? MEET_NEVER : MEET_ACROSS_ROUNDS;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    return b == 0 ? llabs(a) : common_divisor(b, a % b);
}

/* A number that divides every value of x - y, strides aside. */
static int64_t step_of_difference(const affine_index *x, const affine_index *y) {
    int64_t step = x->constant - y->constant;
    for (const affine_term *term = x->terms; term < x->terms + x->term_count; term++)
        step = common_divisor(step, term->factor - shared_factor(y, term));
    for (const affine_term *term = y->terms; term < y->terms + y->term_count; term++)
        step = common_divisor(step, term->factor - shared_factor(x, term));
    return llabs(step);
}

/* Rounds are disjoint if each has its own contiguous range, as a matrix's columns do, or its own
 * residue class, as its rows do. */
bool affine_crosses_rounds(const affine_index *x, const affine_index *y, const ir_node *loop) {
    if (affine_meet(x, y, loop) != MEET_ACROSS_ROUNDS)
        return false;
    if (x->stride != y->stride || x->stride == 0)
        return true;
    index_interval range = difference(x, y);
    int128 stride = llabs(x->stride);
    bool has_own_stretch = range.low > -stride && range.high < stride;
    return !has_own_stretch && step_of_difference(x, y) <= stride * loop->body->index->high;
}

ir_node *affine_emit(ir_copier *c, const affine_index *form, ir_node *round) {
    ir_builder *b = &c->b;
    ir_node *part =
        round ? ir_binary(b, IR_IMUL, round, ir_int(b, form->stride)) : ir_int(b, form->constant);
    for (const affine_term *term = form->terms; term < form->terms + form->term_count; term++) {
        if (term->varies != (round != NULL))
            continue;
        ir_node *value = ir_copied(c, term->node);
        part = ir_binary(b, IR_IADD, part, ir_binary(b, IR_IMUL, value, ir_int(b, term->factor)));
    }
    return part;
}
