/* A predictor is as large an affine part of the term as shares none of its sums with another part,
 * so that a linear predictor is found once, however many formulas offset or scale it. */
#include "compiler/forms/rows/row_program.h"

enum { MOST_DEPTH = 2000 };

typedef struct {
    ir_builder *b;
    row_program *program;
    row_loop *loop;
    uint32_t *uses; /* By id, as are the next two. */
    enum { NOT_AFFINE, OF_ONE_INPUT, OF_SEVERAL } * kinds;
    bool *is_seen;
    ir_node *offset, *coefficients[ROW_MOST_INPUTS]; /* Of the predictor in hand. */
} predictor_finder;

static void count_uses(predictor_finder *f, const ir_node *node, size_t depth) {
    if (depth > MOST_DEPTH)
        job_fail(f->b->job, "a term is too large");
    if (f->uses[node->id]++ == 0)
        for (size_t i = 0; i < node->operand_count; i++)
            count_uses(f, node->operands[i], depth + 1);
}

static bool is_affine_operation(const ir_node *node) {
    ir_node *const *x = node->operands;
    switch (node->op) {
    case IR_ADD:
    case IR_SUB:
    case IR_NEG: return true;
    case IR_MUL: return x[0]->is_known || x[1]->is_known;
    case IR_DIV: return x[1]->is_known;
    case IR_SELECT: return x[0]->is_known;
    default: return false;
    }
}

/* An infinite arm stands for a refusal, which no coefficient can. */
static void classify(predictor_finder *f, const ir_node *node) {
    if (node->is_known || f->is_seen[node->id])
        return;
    f->is_seen[node->id] = true;
    if (row_term_is_input(node)) {
        f->kinds[node->id] = OF_ONE_INPUT;
        return;
    }
    bool is_affine = is_affine_operation(node);
    unsigned inputs = 0;
    for (size_t i = 0; i < node->operand_count; i++) {
        const ir_node *x = node->operands[i];
        classify(f, x);
        bool is_private = f->uses[x->id] == 1 || row_term_is_input(x);
        is_affine &= x->is_known ? !ir_is_real(x, -INFINITY) : f->kinds[x->id] && is_private;
        inputs += f->kinds[x->id];
    }
    f->kinds[node->id] = is_affine ? MIN(inputs, OF_SEVERAL) : NOT_AFFINE;
}

/* Adds the node times the scale, where the guard holds. Outside that, the scale may be anything. */
static void expand(predictor_finder *f, ir_node *node, ir_node *scale, ir_node *guard) {
    ir_builder *b = f->b;
    ir_node *const *x = node->operands;
    if (node->is_known || row_term_is_input(node)) {
        ir_node **sum = node->is_known ? &f->offset : &f->coefficients[x[1]->low];
        ir_node *part = node->is_known ? ir_binary(b, IR_MUL, scale, node) : scale;
        part = ir_is_real(node, 0) ? node : ir_select(b, guard, part, ir_real(b, 0));
        *sum = *sum ? ir_binary(b, IR_ADD, *sum, part) : part;
    } else if (node->op == IR_SELECT) {
        expand(f, x[1], scale, ir_binary(b, IR_AND, guard, x[0]));
        expand(f, x[2], scale, ir_binary(b, IR_AND, guard, ir_unary(b, IR_NOT, x[0])));
    } else if (node->op == IR_MUL || node->op == IR_DIV) {
        bool known = x[1]->is_known;
        expand(f, x[!known], ir_binary(b, node->op, scale, x[known]), guard);
    } else {
        for (size_t i = 0; i < node->operand_count; i++) {
            bool is_negated = node->op != IR_ADD && i + 1 == node->operand_count;
            expand(f, x[i], is_negated ? ir_unary(b, IR_NEG, scale) : scale, guard);
        }
    }
}

static void add_predictor(predictor_finder *f, ir_node *node) {
    job *job = f->b->job;
    if (f->program->predictor_count == ROW_MOST_PREDICTORS)
        job_fail(job, "a term has too many predictors");
    f->offset = ir_real(f->b, 0);
    expand(f, node, ir_real(f->b, 1), ir_bool(f->b, true));
    affine_predictor made = {node, f->offset, JOB_ARRAY(job, const ir_node *, ROW_MOST_INPUTS)};
    size_t *inputs = JOB_ARRAY(job, size_t, ROW_MOST_INPUTS), count = 0;
    for (size_t k = 0; k < ROW_MOST_INPUTS; k++)
        if (f->coefficients[k]) {
            made.coefficients[count] = f->coefficients[k];
            inputs[count++] = k;
            f->coefficients[k] = NULL;
        }
    f->loop->predictors[f->loop->predictor_count++] = (row_predictor){count, inputs};
    f->program->predictors[f->program->predictor_count++] = made;
}

static void find_predictors(predictor_finder *f, ir_node *node) {
    if (node->is_known || f->uses[node->id] == 0)
        return;
    f->uses[node->id] = 0;
    if (f->kinds[node->id] == OF_SEVERAL || row_term_is_input(node))
        add_predictor(f, node);
    else
        for (size_t i = 0; i < node->operand_count; i++)
            find_predictors(f, node->operands[i]);
}

row_program row_program_new(job *job, row_term *term, row_loop *loop) {
    row_program program = {.value = term->value};
    size_t count = term->b.function->node_count;
    predictor_finder f = {&term->b,
                          &program,
                          loop,
                          .uses = JOB_ARRAY(job, uint32_t, count),
                          .kinds = job_alloc(job, count, sizeof *f.kinds),
                          .is_seen = JOB_ARRAY(job, bool, count)};
    count_uses(&f, term->value, 0);
    classify(&f, term->value);
    find_predictors(&f, term->value);
    program.node_count = term->b.function->node_count;
    return program;
}
