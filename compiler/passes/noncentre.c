#include "compiler/passes/noncentre.h"

#include "compiler/passes/pass.h"

#include <string.h>

/* How a value depends on the position. An integer that does may go on to index memory. */
typedef enum { INDEPENDENT, THROUGH_REALS, THROUGH_INTEGERS } dependence;

typedef struct {
    ir_copier c;
    dependence *dependences; /* By id. */
    bool has_changed, has_terms;
} location_scale_lister;

static void raise_to(location_scale_lister *l, const ir_node *node, dependence level) {
    if (level != INDEPENDENT && node->type == IR_INT)
        level = THROUGH_INTEGERS;
    if (level > l->dependences[node->id]) {
        l->dependences[node->id] = level;
        l->has_changed = true;
    }
}

static dependence dependence_of(const location_scale_lister *l, const ir_node *node) {
    if (node->op == IR_ARGUMENT)
        return l->c.old->arguments[node->detail.number].role != IR_INPUT ? THROUGH_REALS
               : node->type == IR_INT                                    ? THROUGH_INTEGERS
                                                                         : INDEPENDENT;
    return ir_is_leaf(node) ? INDEPENDENT : l->dependences[node->id];
}

/* That of the control around a node. */
static dependence context_of(const location_scale_lister *l, const ir_node *node) {
    return node->block->owner ? l->dependences[node->block->owner->id] : INDEPENDENT;
}

static bool is_listed(const location_scale_lister *l, const ir_node *node) {
    return node->op == IR_TERM && node->detail.term->scale && dependence_of(l, node->operands[0]) &&
           dependence_of(l, node->operands[node->detail.term->scale]);
}

static void trace(void *context, ir_node *node) {
    location_scale_lister *l = context;
    dependence level = context_of(l, node);
    for (size_t i = 0; i < node->operand_count; i++)
        level = MAX(level, dependence_of(l, node->operands[i]));
    raise_to(l, node, level);
    if (node->op == IR_FOR)
        raise_to(l, node->body->index, level);
    for (size_t i = 0; i < node->operand_count; i++)
        if (node->operands[i]->op == IR_ALLOC && ir_writes_operand(node, i))
            raise_to(l, node->operands[i], level);
    l->has_terms |= is_listed(l, node);
}

static void list_term(location_scale_lister *l, const ir_node *node) {
    const ir_term *term = node->detail.term;
    ir_builder *b = &l->c.b;
    size_t first = l->c.old->argument_count;
    ir_node *counter = ir_argument_buffer(b, first + NONCENTRE_COUNT), *zero = ir_int(b, 0);
    ir_node *capacity = ir_load(b, ir_argument_buffer(b, first + NONCENTRE_CAPACITY), zero);
    ir_node *count = ir_load(b, counter, zero);
    ir_store(b, counter, zero, ir_binary(b, IR_IADD, count, ir_int(b, 1)));
    ir_node *start = ir_binary(b, IR_IMUL, count, ir_int(b, 3)), *parts[3];
    for (size_t part = 0; part < 3; part++) {
        const ir_node *old = node->operands[(size_t[]){0, term->location, term->scale}[part]];
        ir_node *value = ir_convert(b, ir_copied(&l->c, old), IR_REAL);
        if (part == 2 || (part == 0 && term->is_on_log_scale))
            value = ir_unary(b, IR_LOG, value);
        parts[part] = value;
    }
    ir_begin_if(b, ir_binary(b, IR_ILT, count, capacity));
    for (int64_t part = 0; part < 3; part++)
        ir_store(b, ir_argument_buffer(b, first + NONCENTRE_TERMS),
                 ir_binary(b, IR_IADD, start, ir_int(b, part)), parts[part]);
    ir_end(b);
}

/* Checks would keep every row of the likelihood alive. One stays only if it may guard memory in a
 * way that the density's earlier success does not vouch for. */
static bool is_dropped(const location_scale_lister *l, const ir_node *node) {
    if (node->op == IR_CHECK)
        return !context_of(l, node) && dependence_of(l, node->operands[0]) != THROUGH_INTEGERS;
    return node->op == IR_PRINT || (ir_is_write(node) && ir_is_sum(l->c.old, node->operands[0]));
}

static void visit(ir_copier *c, const ir_node *node) {
    location_scale_lister *l = (location_scale_lister *)c;
    if (is_listed(l, node))
        list_term(l, node);
    else if (!is_dropped(l, node))
        ir_copy_node(c, node);
}

const ir_function *noncentre_listing(job *job, const ir_function *density) {
    location_scale_lister l = {.c = {.old = density, .visit = visit},
                               .dependences = JOB_ARRAY(job, dependence, density->node_count)};
    do {
        l.has_changed = false;
        ir_walk(density->body, trace, &l);
    } while (l.has_changed);
    if (!l.has_terms)
        return NULL;

    size_t count = density->argument_count;
    ir_argument *arguments = JOB_ARRAY(job, ir_argument, count + NONCENTRE_ARGUMENTS);
    memcpy(arguments, density->arguments, count * sizeof *arguments);
    arguments[count + NONCENTRE_CAPACITY] = (ir_argument){"capacity", IR_INT, IR_INPUT, 1};
    arguments[count + NONCENTRE_COUNT] = (ir_argument){"count", IR_INT, IR_OUTPUT, 1};
    arguments[count + NONCENTRE_TERMS] = (ir_argument){"terms", IR_REAL, IR_OUTPUT, -1};
    l.c.b = ir_begin_function(job, "location_scales", arguments, count + NONCENTRE_ARGUMENTS);
    l.c.copies = JOB_ARRAY(job, ir_node *, density->node_count);
    return pass_prune(&(optimiser){.job = job}, ir_copy_function(&l.c));
}
