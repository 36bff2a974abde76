/* Rounds are independent if the loop has no ordered effect, and no element that one round writes is
 * touched by another. A buffer that is only added to is a reduction: each block adds to private
 * sums, which are combined afterwards. */
#include "compiler/passes/threads/needs.h"

#include "compiler/backend/kernels/kernel.h"
#include "compiler/passes/lanes/affine_index.h"

#include <string.h>

enum { MOST_USES = 4096, MOST_SUMS = INT32_MAX };

/* One operand that names a buffer from outside the loop. */
typedef struct {
    const ir_node *node, *buffer;
    enum { USE_READ, USE_WRITE, USE_ADD } kind;
    bool is_whole; /* As for a kernel, which may touch any element. */
    affine_index index;
} use;

typedef struct {
    job *job;
    const ir_function *function;
    const ir_node *loop;
    loop_needs *needs;
    bool *is_listed; /* By node id. */
    LIST(use) uses;
    bool has_ordered_effect;
} needs_finder;

static void mark_inside(void *context, ir_node *node) {
    bool *is_inside = context;
    is_inside[node->id] = true;
    if (node->op == IR_FOR)
        is_inside[node->body->index->id] = true;
}

/* An adjoint kernel only adds to the adjoints of its inputs. */
static bool only_adds(const ir_node *node, size_t position) {
    if (node->op != IR_ADJOINT)
        return node->op == IR_ACCUMULATE;
    const char *signature = node->detail.kernel->signature;
    size_t adjoint = strlen(signature);
    for (const char *letter = signature; *letter; letter++)
        if (kernel_has_adjoint(*letter) && adjoint++ == position)
            return *letter == 'b';
    return false;
}

static void note_use(needs_finder *s, const ir_node *node, size_t position) {
    use found = {node, node->operands[position], USE_READ, .is_whole = !ir_is_access(node)};
    if (ir_writes_operand(node, position))
        found.kind = only_adds(node, position) ? USE_ADD : USE_WRITE;
    if (!found.is_whole)
        found.index = affine_of(node->operands[1], s->loop, s->needs->is_inside);
    LIST_PUSH(s->job, s->uses, found);
}

static void note_operands(void *context, ir_node *node) {
    needs_finder *s = context;
    loop_needs *needs = s->needs;
    s->has_ordered_effect |= ir_has_ordered_effect(node);
    for (size_t i = 0; i < node->operand_count; i++) {
        ir_node *operand = node->operands[i];
        if (needs->is_inside[operand->id] || (ir_is_leaf(operand) && operand->op != IR_ARGUMENT))
            continue;
        if (ir_is_buffer(operand))
            note_use(s, node, i);
        if (s->is_listed[operand->id])
            continue;
        s->is_listed[operand->id] = true;
        if (ir_is_buffer(operand))
            LIST_PUSH(s->job, needs->buffers, (outer_buffer){.buffer = operand});
        else
            LIST_PUSH(s->job, needs->values, operand);
    }
}

#define EACH_USE(each, s, wanted)                                                                  \
    for (const use *each = (s)->uses.items; each < (s)->uses.items + (s)->uses.count; each++)      \
        if (each->buffer == (wanted))

/* Whether the use may touch what one of the direct uses up to it touches in another round. */
static bool clashes(const needs_finder *s, const use *x) {
    EACH_USE (y, s, x->buffer) {
        bool is_direct =
            !s->needs->adds_to_sums[y->node->id] && !(y->is_whole && y->kind == USE_ADD);
        if (y > x || (y < x && !is_direct) || (x->kind == USE_READ && y->kind == USE_READ))
            continue;
        if (x->is_whole || y->is_whole || affine_crosses_rounds(&x->index, &y->index, s->loop))
            return true;
    }
    return false;
}

/* Widens the stretch that the sums stand for. Returns false if that has no known end. */
static bool cover(const needs_finder *s, outer_buffer *outer, const use *addition) {
    int64_t size = ir_buffer_size(s->function, outer->buffer);
    int64_t low = 0, high = size < 0 ? INT64_MAX : MAX(size - 1, 0);
    if (!addition->is_whole) {
        low = MIN(MAX(addition->node->operands[1]->low, 0), high);
        high = MAX(MIN(addition->node->operands[1]->high, high), low);
    }
    if (outer->sum_count) {
        low = MIN(low, outer->first_sum);
        high = MAX(high, outer->first_sum + outer->sum_count - 1);
    }
    if (high >= MOST_SUMS)
        return false;
    outer->first_sum = low;
    outer->sum_count = high - low + 1;
    return true;
}

static bool arrange(needs_finder *s, outer_buffer *outer) {
    bool is_only_added_to = true;
    EACH_USE (x, s, outer->buffer)
        is_only_added_to &= x->kind == USE_ADD;
    EACH_USE (x, s, outer->buffer) {
        if (!clashes(s, x)) {
            outer->is_used_directly = true;
            outer->is_written_directly |= x->kind != USE_READ;
        } else if (is_only_added_to && cover(s, outer, x)) {
            s->needs->adds_to_sums[x->node->id] = !x->is_whole;
        } else {
            return false;
        }
    }
    s->needs->sum_count += outer->sum_count;
    return true;
}

bool needs_find(job *job, const ir_function *function, const ir_node *loop, loop_needs *needs) {
    *needs = (loop_needs){.is_inside = JOB_ARRAY(job, bool, function->node_count),
                          .adds_to_sums = JOB_ARRAY(job, bool, function->node_count)};
    needs_finder s = {job, function, loop, needs,
                      .is_listed = JOB_ARRAY(job, bool, function->node_count)};
    ir_walk_node((ir_node *)loop, mark_inside, needs->is_inside);
    ir_walk(loop->body, note_operands, &s);
    bool is_independent = !s.has_ordered_effect && s.uses.count <= MOST_USES;
    for (size_t i = 0; is_independent && i < needs->buffers.count; i++)
        is_independent = arrange(&s, &needs->buffers.items[i]);
    return is_independent;
}
