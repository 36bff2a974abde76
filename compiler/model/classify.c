/* Finds a model's hyperparameters from the arithmetic of its density, whatever the families are
 * called. A funnel or an unbounded density needs a product or quotient of values that depend on
 * different parameters, such as (theta - mu) / tau, tau * z or kappa * log(p). With one side of
 * every such product held fixed, what is left is a sum of terms in linear functions of the other
 * parameters. The smaller side is chosen greedily, so that few are held. A few values that enter a
 * large predictor through a curve, as cutpoints do, are marked too, since holding them leaves that
 * predictor affine. This only guides sampling. */
#include "compiler/model/classify.h"

#include "compiler/ir/usage.h"
#include "compiler/model/compiled.h"

#include <math.h>
#include <string.h>

/* A bit for each continuous parameter. The last bit stands for all the later ones too. */
typedef uint64_t parameter_set;
enum { MOST_BITS = 64 };

/* A side that is linear in its parameters is the likelier to be the latent one. */
enum { LINEAR_PENALTY = 8 };
/* A product of linear sides matters only if the other has more elements than this. */
enum { FEW_ELEMENTS = 4 };
/* Curved offsets are held if they are at most so many, and the rest of their predictor is more. */
enum { FEW_OFFSETS = 10 };

typedef struct {
    parameter_set all;
    parameter_set bent; /* Those that have passed through a function that is not linear. */
} reads;

typedef struct {
    reads sides[2];
} product_reads;

typedef struct {
    job *job;
    const lowered *plain;
    LIST(const model_variable *) parameters;
    reads *reads; /* By id, as are the next two. */
    bool *is_live;
    bool *feeds_curve; /* It reaches a function that is not linear. */
    bool has_changed;
    LIST(product_reads) products;
    parameter_set sets[ELEMENT_THRESHOLD + 1];
} classifier;

static parameter_set bit_of(size_t parameter) {
    return (parameter_set)1 << MIN(parameter, MOST_BITS - 1);
}

static parameter_set parameters_between(const classifier *c, int64_t low, int64_t high) {
    parameter_set found = 0;
    for (size_t p = 0; p < c->parameters.count; p++) {
        const model_variable *parameter = c->parameters.items[p];
        int64_t first = (int64_t)parameter->position_offset;
        if (high >= first && low < first + (int64_t)parameter->position_count)
            found |= bit_of(p);
    }
    return found;
}

/* An index into a triangle has a loose range, but a transform reads only its own parameter. */
static parameter_set parameters_loaded(const classifier *c, const ir_node *load) {
    parameter_set found = parameters_between(c, load->operands[1]->low, load->operands[1]->high);
    for (size_t p = 0; p < c->parameters.count; p++) {
        span declared = c->parameters.items[p]->declared;
        if (found & bit_of(p) && declared.source == load->where.source &&
            declared.begin == load->where.begin && !c->parameters.items[p]->index_places)
            return bit_of(p);
    }
    return found;
}

static bool is_position(const ir_node *node) {
    return node->op == IR_ARGUMENT && node->detail.number == LOWERED_POSITION;
}

static reads reads_of(const classifier *c, const ir_node *node) {
    if (is_position(node))
        return (reads){parameters_between(c, 0, INT64_MAX), 0};
    return ir_is_leaf(node) ? (reads){0} : c->reads[node->id];
}

static void include(classifier *c, const ir_node *node, reads more) {
    reads *own = &c->reads[node->id];
    c->has_changed |= (more.all & ~own->all) || (more.bent & ~own->bent);
    *own = (reads){own->all | more.all, own->bent | more.bent};
}

/* A solver of linear equations reads its matrix, and then what it is linear in. */
static bool is_right_hand_side(const ir_node *node, size_t position) {
    const kernel_info *kernel = node->detail.kernel;
    return strstr(kernel->name, "_solve") && position > 0 &&
           strncmp(kernel->signature + position - 1, "bb", 2) == 0;
}

static bool bends_operand(const ir_node *node, size_t position) {
    if (node->op == IR_KERNEL)
        return !ir_is_matrix_product(node) && !is_right_hand_side(node, position);
    if (node->op == IR_POW && ir_is_real(node->operands[1], 2))
        return false;
    return ir_is_costly(node) || node->op == IR_SQRT || (node->op == IR_DIV && position == 1);
}

static void spread_reads(void *context, ir_node *node) {
    classifier *c = context;
    reads found = {0};
    for (size_t i = 0; i < node->operand_count; i++) {
        const ir_node *operand = node->operands[i];
        reads more = ir_writes_operand(node, i) ? (reads){0} : reads_of(c, operand);
        if (node->op == IR_LOAD && is_position(operand))
            more.all = parameters_loaded(c, node);
        found.all |= more.all;
        found.bent |= bends_operand(node, i) ? more.all : more.bent;
    }
    include(c, node, found);
    for (size_t i = 0; i < node->operand_count; i++)
        if (node->operands[i]->op == IR_ALLOC && ir_writes_operand(node, i))
            include(c, node->operands[i], found);
}

static void make_live(classifier *c, const ir_node *node) {
    if (!node || ir_is_leaf(node) || c->is_live[node->id])
        return;
    c->is_live[node->id] = c->has_changed = true;
}

static void spread_curvature(classifier *c, const ir_node *node) {
    ir_node *const *x = node->operands;
    bool feeds = c->feeds_curve[node->id] ||
                 (node->op == IR_MUL && reads_of(c, x[0]).all == reads_of(c, x[1]).all);
    IR_EACH_WRITTEN (buffer, node)
        feeds |= !ir_is_leaf(buffer) && c->feeds_curve[buffer->id];
    for (size_t i = 0; i < node->operand_count; i++)
        if (!ir_is_leaf(x[i]) && !c->feeds_curve[x[i]->id] && (feeds || bends_operand(node, i)))
            c->feeds_curve[x[i]->id] = c->has_changed = true;
}

/* A value is live if it reaches the density. One that only a check reads is not. */
static void spread_liveness(classifier *c, const ir_block *block) {
    IR_EACH_REVERSED (node, block) {
        if (node->other)
            spread_liveness(c, node->other);
        if (node->body)
            spread_liveness(c, node->body);
        IR_EACH_WRITTEN (buffer, node)
            if (buffer->op != IR_ALLOC || c->is_live[buffer->id])
                make_live(c, node);
        if (!c->is_live[node->id])
            continue;
        make_live(c, block->owner);
        spread_curvature(c, node);
        for (size_t i = 0; i < node->operand_count; i++)
            make_live(c, node->operands[i]);
    }
}

static void note_product(classifier *c, reads left, reads right) {
    product_reads found = {{left, right}};
    if (!left.all || !right.all || left.all == right.all)
        return;
    for (size_t k = 0; k < c->products.count; k++)
        if (memcmp(&c->products.items[k], &found, sizeof found) == 0)
            return;
    LIST_PUSH(c->job, c->products, found);
}

static reads bent_if(bool is_bent, reads given) {
    return (reads){given.all, is_bent ? given.all : given.bent};
}

/* A kernel of linear algebra multiplies or divides by the first matrix that it reads. */
static void note_kernel(classifier *c, const ir_node *node) {
    const char *signature = node->detail.kernel->signature, *first = strstr(signature, "bb");
    if (!first || strchr(signature, 'f'))
        return;
    ir_node *const *matrices = node->operands + (first - signature);
    note_product(c, bent_if(!ir_is_matrix_product(node), reads_of(c, matrices[0])),
                 reads_of(c, matrices[1]));
}

static bool is_finite_constant(const ir_node *node) {
    return ir_is_constant(node) && (node->type != IR_REAL || isfinite(node->detail.constant.real));
}

static bool is_users_comparison(const classifier *c, const ir_node *node) {
    for (size_t k = 0; k < c->plain->comparisons.count; k++) {
        span where = c->plain->comparisons.items[k];
        if (where.source == node->where.source && where.begin == node->where.begin &&
            where.end == node->where.end)
            return true;
    }
    return false;
}

static bool is_beyond_polynomials(const ir_node *node, size_t position) {
    bool is_choice = node->op == IR_FABS || node->op == IR_FMIN || node->op == IR_FMAX ||
                     node->type == IR_BOOL || node->op == IR_TO_INT;
    return is_choice || bends_operand(node, position);
}

static void note_use(void *context, ir_node *node) {
    classifier *c = context;
    ir_node *const *x = node->operands;
    if (!c->is_live[node->id])
        return;
    for (size_t i = 0; i < node->operand_count; i++)
        if (!ir_writes_operand(node, i) && is_beyond_polynomials(node, i))
            c->sets[ELEMENT_PLAIN_LATENT] &= ~reads_of(c, x[i]).all;
    switch (node->op) {
    case IR_MUL:
    case IR_FMA:
    case IR_DIV:
    case IR_POW:
        note_product(c, reads_of(c, x[0]), bent_if(bends_operand(node, 1), reads_of(c, x[1])));
        break;
    case IR_KERNEL: note_kernel(c, node); break;
    case IR_SIN:
    case IR_COS: c->sets[ELEMENT_ANGLE] |= reads_of(c, node).all; break;
    case IR_FLOOR:
    case IR_CEIL:
    case IR_ROUND:
    case IR_TRUNC:
    case IR_FMOD:
    case IR_TO_INT: c->sets[ELEMENT_THRESHOLD] |= reads_of(c, node).all; break;
    case IR_LT:
    case IR_LE:
        if (is_users_comparison(c, node))
            c->sets[ELEMENT_THRESHOLD] |= reads_of(c, node).all;
        break;
    case IR_SELECT:
    case IR_ISELECT:
        /* The library's branches join smoothly, except where they choose between 0 and 1. */
        if (x[0]->op == IR_LT && is_finite_constant(x[1]) && is_finite_constant(x[2]) &&
            (ir_is_real(x[1], 0) || ir_is_integer(x[2], 0)))
            c->sets[ELEMENT_THRESHOLD] |= reads_of(c, x[0]).all;
        break;
    default: break;
    }
}

static double element_count(const classifier *c, parameter_set set) {
    double count = 0;
    for (size_t p = 0; p < c->parameters.count; p++)
        count += set & bit_of(p) ? (double)c->parameters.items[p]->position_count : 0;
    return count;
}

/* What must be held to make this side constant, as far as it is not shared with the other. */
static parameter_set to_hold(parameter_set side, parameter_set other) {
    return side & ~other ? side & ~other : side;
}

/* Holds the cheapest side of any product that is left. Returns false if there is none. */
static bool hold_one_side(classifier *c) {
    parameter_set held = c->sets[ELEMENT_SCALE] | c->sets[ELEMENT_COEFFICIENT];
    reads best = {0};
    double least = INFINITY;
    for (const product_reads *p = c->products.items; p < c->products.items + c->products.count;
         p++) {
        parameter_set free[2] = {p->sides[0].all & ~held, p->sides[1].all & ~held};
        for (int side = 0; side < 2 && free[0] && free[1] && free[0] != free[1]; side++) {
            parameter_set chosen = to_hold(free[side], free[!side]);
            parameter_set bent = chosen & p->sides[side].bent;
            double cost = element_count(c, bent) + LINEAR_PENALTY * element_count(c, chosen ^ bent);
            if (cost < least && (bent || element_count(c, free[!side] & ~chosen) > FEW_ELEMENTS)) {
                least = cost;
                best = (reads){chosen, bent};
            }
        }
    }
    c->sets[ELEMENT_SCALE] |= best.bent;
    c->sets[ELEMENT_COEFFICIENT] |= best.all ^ best.bent;
    return best.all != 0;
}

static void hold_curved_offsets(void *context, ir_node *node) {
    classifier *c = context;
    ir_node *const *x = node->operands;
    bool accumulates = node->op == IR_ACCUMULATE && x[0]->op == IR_ALLOC;
    if ((!accumulates && node->op != IR_ADD && node->op != IR_SUB) ||
        !c->feeds_curve[accumulates ? x[0]->id : node->id])
        return;
    for (size_t i = 0; i < node->operand_count; i++) {
        parameter_set free =
            reads_of(c, accumulates ? x[0] : node).all &
            ~(c->sets[ELEMENT_SCALE] | c->sets[ELEMENT_COEFFICIENT] | c->sets[ELEMENT_OFFSET]);
        parameter_set curved = reads_of(c, x[i]).bent & free;
        if (element_count(c, curved) <= FEW_OFFSETS &&
            element_count(c, free & ~curved) > FEW_OFFSETS)
            c->sets[ELEMENT_OFFSET] |= curved;
    }
}

const element_kind *classify_elements(job *job, const model *model) {
    const lowered *plain = ((const compiled_model *)model)->plain;
    const ir_function *density = plain->program.entries.items[plain->density].function;
    classifier c = {job, plain, .reads = JOB_ARRAY(job, reads, density->node_count),
                    .is_live = JOB_ARRAY(job, bool, density->node_count),
                    .feeds_curve = JOB_ARRAY(job, bool, density->node_count)};
    for (const model_variable *v = model->variables; v < model->variables + model->variable_count;
         v++)
        if (variable_is_continuous(v))
            LIST_PUSH(job, c.parameters, v);
    do {
        c.has_changed = false;
        ir_walk(density->body, spread_reads, &c);
        spread_liveness(&c, density->body);
    } while (c.has_changed);
    /* A sum over discrete values is a mixture, which is not in the density as it was lowered. */
    c.sets[ELEMENT_PLAIN_LATENT] = ((const compiled_model *)model)->summing ? 0 : UINT64_MAX;
    ir_walk(density->body, note_use, &c);
    while (hold_one_side(&c))
        continue;
    ir_walk(density->body, hold_curved_offsets, &c);

    element_kind *kinds = JOB_ARRAY(job, element_kind, model->dimension);
    for (size_t p = 0; p < c.parameters.count; p++) {
        element_kind kind = ELEMENT_THRESHOLD;
        while (kind != ELEMENT_LATENT && !(c.sets[kind] & bit_of(p)))
            kind--;
        for (size_t i = 0; i < c.parameters.items[p]->position_count; i++)
            kinds[c.parameters.items[p]->position_offset + i] = kind;
    }
    return kinds;
}
