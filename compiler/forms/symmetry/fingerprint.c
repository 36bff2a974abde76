/* Sums, products and quotients are exact in the field, and every other function is a hash of its
 * arguments, given only the identities that it really obeys: it is even or odd, a maximum ignores
 * order, and exp turns sums into products and undoes log. A condition is a number like any other,
 * and a branch is the weighted sum of its sides, so both sides always count. Two fingerprints are
 * therefore the same function only if those identities make the densities equal. If they are
 * different functions, they agree at a random point with a chance of about their degree in 2^62, by
 * the Schwartz-Zippel lemma. Nothing is rounded, so no difference is too small to show. */
#include "compiler/forms/symmetry/fingerprint.h"

#include <math.h>
#include <string.h>

#include <xxhash.h>

enum { MOST_EXPANDED_POWER = 16, MOST_STEPS = 1 << 24 };
/* Salts beyond those of the operations. */
enum { SALT_MEMBER = IR_OP_COUNT, SALT_OPERAND, SALT_NAMED = SALT_OPERAND + GRAPH_MOST_OPERANDS };
#define SALT_SLOPE ((uint64_t)1 << 32)

typedef uint32_t step_id;

typedef enum {
    STEP_INPUT,
    STEP_CONSTANT,
    STEP_ADD,
    STEP_SUBTRACT,
    STEP_MULTIPLY,
    STEP_INVERT,
    STEP_HASH /* Its second operand is the salt. */
} field_step_kind;

typedef struct {
    field_step_kind kind;
    step_id a, b;
} field_step;

struct fingerprint {
    job *job;
    field_step *steps;
    residue *values, *adjoints;
    size_t count, capacity, input_count;
    step_id zero, one, half, total;
    bool was_singular;
};

static inline residue evaluate(field_step s, const residue *values) {
    switch (s.kind) {
    case STEP_ADD: return residue_add(values[s.a], values[s.b]);
    case STEP_SUBTRACT: return residue_subtract(values[s.a], values[s.b]);
    case STEP_MULTIPLY: return residue_multiply(values[s.a], values[s.b]);
    case STEP_INVERT: return residue_invert(values[s.a]);
    default: return residue_hash(values[s.a], s.b);
    }
}

static step_id append(fingerprint *f, field_step s, residue value) {
    if (f->count == f->capacity) {
        if (f->count >= MOST_STEPS)
            job_fail(f->job, "the model is too large to analyse");
        f->capacity = MAX(2 * f->capacity, 1024);
        f->steps = job_block_resize(f->job, f->steps, f->capacity, sizeof *f->steps);
        f->values = job_block_resize(f->job, f->values, f->capacity, sizeof *f->values);
    }
    f->steps[f->count] = s;
    f->values[f->count] = value;
    return (step_id)f->count++;
}

static step_id constant(fingerprint *f, residue value) {
    return append(f, (field_step){.kind = STEP_CONSTANT}, value);
}

static step_id emit(fingerprint *f, field_step_kind kind, step_id a, step_id b) {
    bool is_known = f->steps[a].kind == STEP_CONSTANT &&
                    (kind == STEP_INVERT ? f->values[a] != 0
                                         : kind == STEP_HASH || f->steps[b].kind == STEP_CONSTANT);
    field_step s = {kind, a, b};
    return is_known ? constant(f, evaluate(s, f->values)) : append(f, s, 0);
}

static step_id add(fingerprint *f, step_id a, step_id b) {
    return emit(f, STEP_ADD, a, b);
}

static step_id subtract(fingerprint *f, step_id a, step_id b) {
    return emit(f, STEP_SUBTRACT, a, b);
}

static step_id multiply(fingerprint *f, step_id a, step_id b) {
    return emit(f, STEP_MULTIPLY, a, b);
}

static step_id hash(fingerprint *f, step_id x, uint32_t salt) {
    return emit(f, STEP_HASH, x, salt);
}

static step_id even(fingerprint *f, step_id x, uint32_t salt) {
    return hash(f, multiply(f, x, x), salt);
}

static step_id odd(fingerprint *f, step_id x, uint32_t salt) {
    return multiply(f, x, even(f, x, salt));
}

/* Exactly one of x > 0, -x > 0 and x == 0 holds. */
static step_id is_positive(fingerprint *f, step_id x) {
    step_id is_nonzero = subtract(f, f->one, even(f, x, IR_EQ));
    step_id mean = multiply(f, f->half, is_nonzero);
    return add(f, mean, odd(f, x, IR_LT));
}

/* The exponential of a value that has no sum or logarithm in it. Negating that inverts this. */
static step_id plain_exponential(fingerprint *f, step_id x) {
    step_id tanh_of_half = odd(f, x, IR_EXP), above = add(f, f->one, tanh_of_half);
    return multiply(f, above, emit(f, STEP_INVERT, subtract(f, f->one, tanh_of_half), 0));
}

/* What is made of each node of the graph. */
typedef struct {
    step_id value, exponential;
    step_id inverse; /* Zero until it is made. */
    step_id members; /* For a maximum or a minimum: the sum of the hashes of all that it is over. */
    bool needs_value, needs_exponential;
} translation;

typedef struct {
    fingerprint *f;
    const graph *g;
    translation *made;
} field_translator;

static step_id inverse_of(const field_translator *t, node_id id) {
    translation *made = &t->made[id];
    if (!made->inverse)
        made->inverse = emit(t->f, STEP_INVERT, made->value, 0);
    return made->inverse;
}

static step_id unknown_function(const field_translator *t, const graph_node *node) {
    fingerprint *f = t->f;
    uint32_t salt = node->op;
    if (node->op == IR_SPECIAL) {
        const char *name = node->detail.special->name;
        salt = SALT_NAMED + (uint32_t)(XXH3_64bits(name, strlen(name)) >> 33);
    }
    step_id mixed = t->made[node->operands[0]].value;
    for (uint32_t i = 1; i < node->count; i++)
        mixed = add(f, mixed, hash(f, t->made[node->operands[i]].value, SALT_OPERAND + i));
    return hash(f, mixed, salt);
}

static step_id power(const field_translator *t, const graph_node *node) {
    node_id base = node->operands[0], exponent = node->operands[1];
    double count = graph_is_constant(t->g, exponent) ? graph_value(t->g, exponent) : NAN;
    if (!(fabs(count) <= MOST_EXPANDED_POWER && count == floor(count)))
        return unknown_function(t, node);
    step_id factor = count < 0 ? inverse_of(t, base) : t->made[base].value, product = t->f->one;
    for (int i = 0; i < (int)fabs(count); i++)
        product = multiply(t->f, product, factor);
    return product;
}

static step_id extreme(const field_translator *t, node_id id) {
    const graph_node *node = &t->g->nodes[id];
    step_id parts[2];
    for (size_t i = 0; i < 2; i++) {
        const translation *operand = &t->made[node->operands[i]];
        bool is_alike = t->g->nodes[node->operands[i]].op == node->op;
        parts[i] = is_alike ? operand->members : hash(t->f, operand->value, SALT_MEMBER);
    }
    t->made[id].members = add(t->f, parts[0], parts[1]);
    return hash(t->f, t->made[id].members, node->op);
}

static step_id translate_value(const field_translator *t, node_id id) {
    fingerprint *f = t->f;
    const graph_node *node = &t->g->nodes[id];
    const translation *first = &t->made[node->operands[0]];
    step_id x = first->value, y = t->made[node->operands[1]].value;
    switch (node->op) {
    case IR_ARGUMENT: return t->made[id].value;
    case IR_CONSTANT: return constant(f, residue_of_real(graph_value(t->g, id)));
    case IR_ADD: return add(f, x, y);
    case IR_SUB: return subtract(f, x, y);
    case IR_NEG: return subtract(f, f->zero, x);
    case IR_AND:
    case IR_MUL: return multiply(f, x, y);
    case IR_DIV: return multiply(f, x, inverse_of(t, node->operands[1]));
    case IR_NOT: return subtract(f, f->one, x);
    case IR_OR: return add(f, x, multiply(f, y, subtract(f, f->one, x)));
    case IR_SELECT: {
        step_id otherwise = t->made[node->operands[2]].value;
        return add(f, otherwise, multiply(f, x, subtract(f, y, otherwise)));
    }
    case IR_LT: return is_positive(f, subtract(f, y, x));
    case IR_LE: return subtract(f, f->one, is_positive(f, subtract(f, x, y)));
    case IR_EQ: return even(f, subtract(f, x, y), IR_EQ);
    case IR_FMIN:
    case IR_FMAX: return extreme(t, id);
    case IR_POW: return power(t, node);
    case IR_EXP: return first->exponential;
    case IR_EXPM1: return subtract(f, first->exponential, f->one);
    case IR_LOG1P: return hash(f, add(f, f->one, x), IR_LOG);
    case IR_ERFC: return subtract(f, f->one, odd(f, x, IR_ERF));
    case IR_FABS:
    case IR_COS:
    case IR_COSH: return even(f, x, node->op);
    case IR_SIN:
    case IR_TAN:
    case IR_ASIN:
    case IR_ATAN:
    case IR_SINH:
    case IR_TANH:
    case IR_ASINH:
    case IR_ATANH:
    case IR_ERF:
    case IR_CBRT: return odd(f, x, node->op);
    default: return unknown_function(t, node);
    }
}

static step_id translate_exponential(const field_translator *t, node_id id) {
    fingerprint *f = t->f;
    const graph_node *node = &t->g->nodes[id];
    const translation *x = &t->made[node->operands[0]], *y = &t->made[node->operands[1]];
    switch (node->op) {
    case IR_ADD: return multiply(f, x->exponential, y->exponential);
    case IR_SUB: return multiply(f, x->exponential, emit(f, STEP_INVERT, y->exponential, 0));
    case IR_NEG: return emit(f, STEP_INVERT, x->exponential, 0);
    case IR_LOG: return x->value;
    case IR_LOG1P: return add(f, f->one, x->value);
    default: return plain_exponential(f, t->made[id].value);
    }
}

static void find_needs(const field_translator *t) {
    for (size_t id = t->g->count; id-- > 0;) {
        const graph_node *node = &t->g->nodes[id];
        translation *made = &t->made[id];
        bool is_sum = node->op == IR_ADD || node->op == IR_SUB || node->op == IR_NEG;
        bool is_log = node->op == IR_LOG || node->op == IR_LOG1P;
        bool is_exp = node->op == IR_EXP || node->op == IR_EXPM1;
        made->needs_value |= node->weight > 0 || (made->needs_exponential && !is_sum && !is_log);
        for (size_t i = 0; i < node->count; i++) {
            translation *operand = &t->made[node->operands[i]];
            operand->needs_value |=
                (made->needs_value && !is_exp) || (made->needs_exponential && is_log);
            operand->needs_exponential |=
                (made->needs_value && is_exp) || (made->needs_exponential && is_sum);
        }
    }
}

fingerprint *fingerprint_new(job *job, const unknowns *all) {
    fingerprint *f = JOB_KEEP(job, (fingerprint){.job = job, .input_count = all->count});
    field_translator t = {f, all->g, JOB_ARRAY(job, translation, all->g->count)};
    for (size_t i = 0; i < all->count; i++)
        t.made[i].value = append(f, (field_step){.kind = STEP_INPUT}, 0);
    f->total = f->zero = constant(f, 0);
    f->one = constant(f, RESIDUE_ONE);
    f->half = constant(f, residue_of_real(0.5));
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].centre != 0)
            t.made[i].value =
                add(f, (step_id)i, constant(f, residue_of_real(all->items[i].centre)));
    find_needs(&t);
    for (node_id id = 0; id < all->g->count; id++) {
        translation *made = &t.made[id];
        if (made->needs_value)
            made->value = translate_value(&t, id);
        if (made->needs_exponential)
            made->exponential = translate_exponential(&t, id);
        uint32_t weight = all->g->nodes[id].weight;
        step_id term = weight > 1 ? multiply(f, made->value, constant(f, residue_of_count(weight)))
                                  : made->value;
        if (weight > 0)
            f->total = add(f, f->total, term);
    }
    f->adjoints = JOB_BLOCK(job, residue, f->count);
    return f;
}

static void add_to(residue *sum, residue term) {
    *sum = residue_add(*sum, term);
}

/* The slope of a hash is another hash. */
static void differentiate(const fingerprint *f) {
    const residue *values = f->values;
    residue *adjoints = f->adjoints;
    memset(adjoints, 0, f->count * sizeof *adjoints);
    adjoints[f->total] = RESIDUE_ONE;
    for (size_t i = f->count; i-- > f->input_count;) {
        field_step s = f->steps[i];
        residue pull = adjoints[i];
        if (s.kind == STEP_ADD || s.kind == STEP_SUBTRACT) {
            add_to(&adjoints[s.a], pull);
            add_to(&adjoints[s.b], s.kind == STEP_ADD ? pull : residue_negate(pull));
        } else if (s.kind == STEP_MULTIPLY) {
            add_to(&adjoints[s.a], residue_multiply(pull, values[s.b]));
            add_to(&adjoints[s.b], residue_multiply(pull, values[s.a]));
        } else if (s.kind != STEP_CONSTANT) {
            residue slope = s.kind == STEP_HASH
                                ? residue_hash(values[s.a], SALT_SLOPE + s.b)
                                : residue_negate(residue_multiply(values[i], values[i]));
            add_to(&adjoints[s.a], residue_multiply(pull, slope));
        }
    }
}

residue fingerprint_take(fingerprint *f, const residue *point, residue *gradient) {
    job_poll(f->job);
    memcpy(f->values, point, f->input_count * sizeof *point);
    f->was_singular = false;
    for (size_t i = f->input_count; i < f->count; i++) {
        field_step s = f->steps[i];
        if (s.kind != STEP_CONSTANT)
            f->values[i] = evaluate(s, f->values);
        f->was_singular |= s.kind == STEP_INVERT && f->values[i] == 0;
    }
    if (gradient) {
        differentiate(f);
        memcpy(gradient, f->adjoints, f->input_count * sizeof *gradient);
    }
    return f->values[f->total];
}

bool fingerprint_was_singular(const fingerprint *f) {
    return f->was_singular;
}

size_t fingerprint_cost(const fingerprint *f) {
    return f->count;
}
