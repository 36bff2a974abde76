#include "compiler/explain.h"

#include "compiler/ir/copy.h"
#include "compiler/passes/passes.h"

#include <math.h>

static void release_machine(void *held) {
    machine_free(held);
}

static machine *start_machine(job *job, const ir_program *program) {
    machine *started = machine_new(engine_new(job, program));
    if (!started)
        job_fail(job, "error: out of memory");
    job_defer(job, release_machine, started);
    machine_set_muted(started, true);
    return started;
}

/* A copy of the density that tests its additions to the sums, or keeps only the first of them. */
typedef struct {
    ir_copier c;
    bool tests;
    size_t kept, seen;
    span last_kept;
    const ir_node *term; /* The mark before the next addition. */
} probe;

static void test_addition(probe *p, const ir_node *addition) {
    ir_builder *b = &p->c.b;
    const ir_node *term = p->term && p->term->block == addition->block ? p->term : NULL;
    LIST(const char *) pieces = {0};
    ir_nodes values = {0};
    LIST_PUSH(b->job, pieces, "this adds ");
    LIST_PUSH(b->job, values, ir_copied(&p->c, addition->operands[2]));
    for (size_t i = 0; term && i < term->operand_count; i++) {
        const char *start = " to the log density, for the value ";
        const char *name = job_format(b->job, " from %s(", term->detail.term->distribution);
        LIST_PUSH(b->job, pieces, i == 0 ? start : i == 1 ? name : ", ");
        LIST_PUSH(b->job, values, ir_copied(&p->c, term->operands[i]));
    }
    LIST_PUSH(b->job, pieces, !term ? " to the log density" : term->operand_count > 1 ? ")" : "");
    ir_message *message = JOB_NEW(b->job, ir_message);
    *message = (ir_message){.pieces = pieces.items, .failure = RUN_REJECT};
    ir_node *size = ir_unary(b, IR_FABS, values.items[0]);
    ir_check(b, ir_binary(b, IR_LT, size, ir_real(b, INFINITY)), message, values.items,
             values.count);
    p->term = NULL;
}

static void visit_probed(ir_copier *c, const ir_node *node) {
    probe *p = (probe *)c;
    if (node->op == IR_TERM)
        p->term = node;
    if (node->op == IR_ACCUMULATE && ir_is_sum(c->old, node->operands[0])) {
        if (p->seen++ >= p->kept)
            return;
        p->last_kept = node->where;
        if (p->tests)
            test_addition(p, node);
    }
    ir_copy_node(c, node);
}

static ir_program *with_probe(job *job, const past_call *call, probe *p) {
    ir_program *program = lower_with_callbacks(job, &call->plain->program, call->optimised);
    ir_entry *density = &program->entries.items[call->plain->density];
    p->c = ir_copier_new(job, density->function, visit_probed);
    density->function = ir_copy_function(&p->c);
    return program;
}

/* Runs the density with the first additions alone, and returns the first coordinate of the gradient
 * that is not finite, or the dimension. */
static size_t find_bad_slope(job *job, const past_call *call, probe *p, double *gradient) {
    ir_program *program = with_probe(job, call, p);
    program->entries.items[call->plain->density].needs_derivative = true;
    machine *runner = start_machine(job, passes_run(job, program, &(pass_session){0}));
    size_t dimension = call->plain->dimension, bad = 0;
    for (size_t i = 0; i < dimension; i++)
        gradient[i] = 0;
    double sums[2] = {0};
    void *arguments[] = {call->position, call->discrete, &sums[0], &sums[1], gradient};
    if (machine_call_derivative(runner, call->plain->density, arguments) != RUN_OK)
        return dimension;
    while (bad < dimension && isfinite(gradient[bad]))
        bad++;
    return bad;
}

static const char *parameter_at(const lowered *model, size_t coordinate) {
    const model_variable *v = model->variables.items;
    while (v->role != ROLE_PARAMETER || v->is_integer ||
           coordinate - v->position_offset >= v->position_count)
        v++;
    return v->name;
}

/* Bisects for the first addition that spoils the gradient. */
static const char *explain_gradient(job *job, const past_call *call, size_t addition_count) {
    double *gradient = JOB_BLOCK(job, double, call->plain->dimension + 1);
    const char *message = "error: the log density is too large to hold";
    for (size_t good = 0, kept = addition_count, bad = kept + 1; good + 1 < bad;
         kept = (good + bad) / 2) {
        probe p = {.kept = kept};
        size_t coordinate = find_bad_slope(job, call, &p, gradient);
        if (coordinate == call->plain->dimension) {
            good = kept;
            continue;
        }
        bad = kept;
        const char *cause = job_format(job, "the derivative of this term by '%s' is %g",
                                       parameter_at(call->plain, coordinate),
                                       isnan(gradient[coordinate]) ? NAN : gradient[coordinate]);
        message = span_message(job, p.last_kept, "error", cause);
    }
    return message;
}

static const char *describe_failure(job *job, const machine *runner) {
    span where;
    const char *cause = machine_failure(runner, &where);
    return span_message(job, where, "error", cause);
}

const char *explain_call(job *job, const past_call *call, run_status *status) {
    const lowered *model = call->plain;
    machine *runner =
        start_machine(job, lower_with_callbacks(job, &model->program, call->optimised));
    double sums[2] = {0};
    void *arguments[] = {call->position, call->discrete, &sums[0], &sums[1]};
    random_stream random = call->random;
    if (call->wrote_output) {
        arguments[LOWERED_ROW] = JOB_BLOCK(job, double, model->output_count + 1);
        machine_set_random(runner, &random);
    }
    *status = machine_call(runner, call->wrote_output ? model->output : model->density, arguments);
    if (*status != RUN_OK)
        return describe_failure(job, runner);
    /* What is left, such as an interrupt or a failure in an adjoint, needs no values. */
    if (call->failed)
        return describe_failure(job, call->failed);
    probe p = {.tests = true, .kept = SIZE_MAX};
    runner = start_machine(job, with_probe(job, call, &p));
    arguments[LOWERED_TARGET] = &sums[0];
    if (machine_call(runner, model->density, arguments) != RUN_OK)
        return describe_failure(job, runner);
    return explain_gradient(job, call, p.seen);
}
