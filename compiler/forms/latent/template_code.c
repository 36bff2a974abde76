/* Each operation of a template's derivatives is one call of a vector routine on a block of
 * instances. This needs no machine, so a call allocates nothing and threads share the code. */
#include "compiler/forms/latent/template_code.h"

#include "base/vector.h"
#include "compiler/backend/vector/routines.h"
#include "compiler/forms/latent/template_function.h"
#include "compiler/ir/cost.h"

#include <string.h>

enum { BLOCK = 128 };

/* The registers that are not temporary. */
enum { PREDICTORS, SLOPES, CURVATURES, FIRST_TEMPORARY };

/* A column with a number for each instance, a block of one constant, or else a register. */
typedef struct {
    const double *column, *constant;
    size_t number;
} block_source;

/* IR_LOAD fills its target with factors, and IR_STORE copies its input. */
typedef struct {
    ir_op op;
    size_t target, input_count;
    const block_source *inputs;
    const special_info *special;
    int32_t factor;
    const int32_t *factors;
} block_step;

struct template_program {
    const lanes_routines *routines;
    LIST(block_step) steps;
    const int32_t *predictors;
    size_t count, register_count;
    bool has_special;
};

typedef struct {
    job *job;
    latent_graph *g;
    const term_template *template;
    template_program *program;
    block_source *sources; /* By id, as is the next. */
    const ir_node **last_users;
    LIST(size_t) spare;
} block_planner;

static size_t take_register(block_planner *p) {
    return p->spare.count ? p->spare.items[--p->spare.count] : p->program->register_count++;
}

static block_source source_of(block_planner *p, const ir_node *node) {
    block_source *source = &p->sources[node->id];
    if (ir_is_constant(node) && !source->constant) {
        ir_scalar value = node->detail.constant, *block = JOB_ARRAY(p->job, ir_scalar, BLOCK);
        if (node->type == IR_BOOL)
            value.integer = -value.integer;
        p->program->routines->spread(block, value, BLOCK);
        source->constant = &block->real;
    }
    return *source;
}

static block_source plan_load(block_planner *p, const ir_node *node) {
    if (node->operands[0]->detail.number == TEMPLATE_ARGUMENT_PREDICTOR)
        return (block_source){.number = PREDICTORS};
    int64_t parameter = node->operands[1]->detail.constant.integer;
    const template_slot *slot = &p->template->slots[parameter / 2];
    size_t count = p->program->count;
    if (parameter % 2 == 0) {
        double *column = JOB_ARRAY(p->job, double, count + LANES);
        return (block_source){.column = memcpy(column, slot->numbers, count * sizeof *column)};
    }
    int32_t *factors = slot->factors ? JOB_ARRAY(p->job, int32_t, count) : NULL;
    for (size_t i = 0; factors && i < count; i++)
        factors[i] = hyper_number(&p->g->factors, slot->factors[i]);
    block_step step = {IR_LOAD, take_register(p), .factors = factors,
                       .factor = hyper_number(&p->g->factors, slot->factor)};
    LIST_PUSH(p->job, p->program->steps, step);
    return (block_source){.number = step.target};
}

static void plan_operation(block_planner *p, const ir_node *node) {
    const lanes_routines *routines = p->program->routines;
    bool is_store = node->op == IR_STORE, is_special = node->op == IR_SPECIAL;
    if (!is_store && !is_special && !routines->arithmetic[node->op] && !routines->maths[node->op])
        latent_graph_give_up(p->g, "a term has no vector code");
    ir_node *const *x = node->operands + (is_store ? 2 : 0);
    block_step step = {node->op, .input_count = is_store ? 1 : node->operand_count,
                       .special = is_special ? node->detail.special : NULL};
    block_source *inputs = JOB_ARRAY(p->job, block_source, step.input_count);
    for (size_t i = 0; i < step.input_count; i++) {
        inputs[i] = source_of(p, x[i]);
        if (p->last_users[x[i]->id] == node && inputs[i].number >= FIRST_TEMPORARY) {
            LIST_PUSH(p->g->job, p->spare, inputs[i].number);
            p->last_users[x[i]->id] = NULL;
        }
    }
    step.inputs = inputs;
    step.target = is_store ? SLOPES + (size_t)node->operands[1]->low : take_register(p);
    p->sources[node->id].number = step.target;
    LIST_PUSH(p->job, p->program->steps, step);
}

/* Returns the cost. */
static double plan_program(job *job, latent_graph *g, const term_template *t,
                           template_program *program) {
    const ir_function *function = template_differentiate(g, t);
    *program = (template_program){
        .routines = lanes_routines_up_to(LANES),
        .predictors = job_copy(job, t->predictors.items, t->predictors.count, sizeof(int32_t)),
        .count = t->predictors.count,
        .register_count = FIRST_TEMPORARY};
    for (const int32_t *word = t->words; word < t->words + t->word_count; word += 3 + word[2])
        program->has_special |= word[0] == IR_SPECIAL;
    block_planner p = {job,
                       g,
                       t,
                       program,
                       .sources = JOB_ARRAY(g->job, block_source, function->node_count),
                       .last_users = JOB_ARRAY(g->job, const ir_node *, function->node_count)};
    IR_EACH (node, function->body)
        for (size_t i = 0; i < node->operand_count; i++)
            p.last_users[node->operands[i]->id] = node;
    double cost = 0;
    IR_EACH (node, function->body) {
        if (node->op == IR_LOAD)
            p.sources[node->id] = plan_load(&p, node);
        else
            plan_operation(&p, node);
        cost += ir_operation_cost(node);
    }
    return cost * (double)program->count;
}

template_code template_code_new(job *job, const template_set *set) {
    template_program *programs = JOB_ARRAY(job, template_program, set->templates.count);
    template_code code = {programs, .count = set->templates.count};
    for (size_t i = 0; i < code.count; i++) {
        code.cost += plan_program(job, set->g, &set->templates.items[i], &programs[i]);
        code.scratch_size = MAX(code.scratch_size, programs[i].register_count * BLOCK);
    }
    return code;
}

typedef struct {
    const template_program *program;
    const double *factors;
    double *registers;
    size_t start, count;
} block_call;

static void load_factors(const block_call *call, const block_step *step, double *out) {
    size_t padded = (call->count + LANES - 1) / LANES * LANES;
    size_t gathered = step->factors ? call->count : 0;
    for (size_t i = 0; i < gathered; i++)
        out[i] = call->factors[step->factors[call->start + i]];
    vector_fill(out + gathered, padded - gathered, call->factors[step->factor]);
}

static void run_step(const block_call *call, const block_step *step) {
    const lanes_routines *routines = call->program->routines;
    double *out = call->registers + step->target * BLOCK;
    const double *x[SPECIAL_MAX_ARITY] = {out, out, out};
    for (size_t i = 0; i < step->input_count; i++) {
        const block_source *source = &step->inputs[i];
        x[i] = source->column     ? source->column + call->start
               : source->constant ? source->constant
                                  : call->registers + source->number * BLOCK;
    }
    if (step->op == IR_LOAD) {
        load_factors(call, step, out);
    } else if (step->op == IR_STORE) {
        memcpy(out, x[0], call->count * sizeof *out);
    } else if (step->special) {
        routines->special(step->special, out, x, NULL, call->count);
    } else if (routines->maths[step->op]) {
        routines->maths[step->op](out, x[0], x[1], NULL, call->count);
    } else {
        lanes_operand a[3];
        for (size_t i = 0; i < COUNT_OF(a); i++)
            a[i] = (lanes_operand){(const ir_scalar *)x[i], LANES};
        routines->arithmetic[step->op]((ir_scalar *)out, &a[0], &a[1], &a[2], call->count);
    }
}

/* Each predictor is moved by so much of its size, or of 1. */
static void run_block(const block_call *call, const double *predictors, double shift) {
    const template_program *program = call->program;
    const int32_t *places = program->predictors + call->start;
    double *x = call->registers;
    for (size_t i = 0; i < call->count; i++)
        x[i] = predictors[places[i]];
    for (size_t i = 0; shift != 0 && i < call->count; i++)
        x[i] += shift * fmax(fabs(x[i]), 1);
    vector_fill(x + call->count, -call->count % LANES, x[0]);
    for (size_t i = 0; i < program->steps.count; i++)
        run_step(call, &program->steps.items[i]);
}

/* A slope that a special function gives has no derivative, so a central difference stands in. */
static void mend_curvatures(const block_call *call, const double *predictors, double *curvatures) {
    const double shift = 1e-5, *slopes = call->registers + (size_t)SLOPES * BLOCK;
    const int32_t *places = call->program->predictors + call->start;
    double above[BLOCK];
    run_block(call, predictors, shift);
    memcpy(above, slopes, call->count * sizeof *above);
    run_block(call, predictors, -shift);
    for (size_t i = 0; i < call->count; i++)
        if (isnan(curvatures[places[i]]))
            curvatures[places[i]] =
                (above[i] - slopes[i]) / (2 * shift * fmax(fabs(predictors[places[i]]), 1));
}

void template_code_run(const template_code *code, const double *factors, const double *predictors,
                       double *slopes, double *curvatures, double *scratch) {
    const double *first = scratch + (size_t)SLOPES * BLOCK;
    const double *second = scratch + (size_t)CURVATURES * BLOCK;
    for (const template_program *p = code->programs; p < code->programs + code->count; p++)
        for (size_t start = 0; start < p->count; start += BLOCK) {
            block_call call = {p, factors, scratch, start, MIN(BLOCK, p->count - start)};
            run_block(&call, predictors, 0);
            for (size_t i = 0; i < call.count; i++) {
                slopes[p->predictors[start + i]] = first[i];
                curvatures[p->predictors[start + i]] = second[i];
            }
            if (p->has_special && !vector_is_finite(second, call.count))
                mend_curvatures(&call, predictors, curvatures);
        }
}
