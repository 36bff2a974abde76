#include "compiler/model/explain.h"

#include "base/vector.h"
#include "compiler/ir/copy.h"
#include "compiler/pipeline/passes.h"

#include <math.h>

/* A check, and the element of the user's data that its message shows first, if there is one. */
typedef struct {
    bool is_certain;
    const data_value *origin;
} suspect;

/* A copy of a function. It logs the check that fails, and it may also test the additions to the
 * sums, or keep only the first of them. */
typedef struct {
    ir_copier c;
    const lowered *model;
    bool logs, tests;
    size_t kept, seen;
    span last_kept;
    const ir_node *term; /* The mark before the next addition. */
    LIST(suspect) suspects;
} probe;

static bool runs_whatever_the_draw(const ir_block *block) {
    while (block->owner && block->owner->operands[0]->is_known)
        block = block->parent;
    return !block->owner;
}

static void log_failure(probe *p, ir_node *condition, ir_node *const *values, size_t count) {
    ir_builder *b = &p->c.b;
    suspect found = {.is_certain = condition->is_known && runs_whatever_the_draw(b->block)};
    ir_node *element = ir_int(b, 0);
    for (size_t i = 0; i < count && !found.origin; i++) {
        const ir_node *load = values[i]->op == IR_TO_REAL ? values[i]->operands[0] : values[i];
        if (load->op != IR_LOAD || load->operands[0]->op != IR_DATA)
            continue;
        found.origin = lower_find_origin(p->model, load->operands[0]->detail.data);
        element = load->operands[1];
    }
    ir_begin_if(b, ir_unary(b, IR_NOT, condition));
    ir_node *logged[] = {ir_int(b, (int64_t)p->suspects.count), element};
    for (size_t i = 0; i < COUNT_OF(logged); i++)
        ir_emit(b, IR_RECORD, IR_VOID, (ir_detail){.number = 0}, &logged[i], 1);
    ir_end(b);
    LIST_PUSH(b->job, p->suspects, found);
}

static void log_check(probe *p, const ir_node *check) {
    ir_node **operands = JOB_ARRAY(p->c.b.job, ir_node *, check->operand_count);
    for (size_t i = 0; i < check->operand_count; i++)
        operands[i] = ir_copied(&p->c, check->operands[i]);
    log_failure(p, operands[0], operands + 1, check->operand_count - 1);
}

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
    ir_node *is_finite = ir_binary(b, IR_LT, size, ir_real(b, INFINITY));
    log_failure(p, is_finite, values.items, MIN(values.count, 2));
    ir_check(b, is_finite, message, values.items, values.count);
    p->term = NULL;
}

static void visit_probed(ir_copier *c, const ir_node *node) {
    probe *p = (probe *)c;
    if (node->op == IR_TERM)
        p->term = node;
    if (node->op == IR_CHECK && p->logs)
        log_check(p, node);
    if (node->op == IR_ACCUMULATE && ir_is_sum(c->old, node->operands[0])) {
        if (p->seen++ >= p->kept)
            return;
        p->last_kept = node->where;
        if (p->tests)
            test_addition(p, node);
    }
    ir_copy_node(c, node);
}

static size_t function_of(const past_call *call) {
    return call->wrote_output ? call->plain->output : call->plain->density;
}

static ir_program *with_probe(job *job, const past_call *call, probe *p) {
    ir_program *program = lower_with_callbacks(job, &call->plain->program, call->optimised);
    ir_entry *entry = &program->entries.items[function_of(call)];
    p->model = call->plain;
    p->c = ir_copier_new(job, entry->function, visit_probed);
    entry->function = ir_copy_function(&p->c);
    return program;
}

/* Runs the density with the first additions alone, and returns the first coordinate of the gradient
 * that is not finite, or the dimension. */
static size_t find_bad_slope(job *job, const past_call *call, probe *p, double *gradient) {
    ir_program *program = with_probe(job, call, p);
    program->entries.items[call->plain->density].needs_derivative = true;
    pass_session session = {.is_careful = true};
    machine *runner = machine_for_program(job, passes_run(job, program, &session), call->stop);
    size_t dimension = call->plain->dimension, bad = 0;
    vector_fill(gradient, dimension, 0);
    double sums[2] = {0};
    void *arguments[] = {call->position, call->discrete, &sums[0], &sums[1], gradient};
    if (machine_call_derivative(runner, call->plain->density, arguments) != RUN_OK)
        return dimension;
    while (bad < dimension && isfinite(gradient[bad]))
        bad++;
    return bad;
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
        const char *cause =
            job_format(job, "the derivative of this term by '%s' is %g",
                       variable_holding(call->plain->variables.items, coordinate)->name,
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

static explanation replay(job *job, const past_call *call, probe *p) {
    machine *runner = machine_for_program(job, with_probe(job, call, p), call->stop);
    double sums[2] = {0};
    void *arguments[] = {call->position, call->discrete, &sums[0], &sums[1]};
    random_stream random = call->random;
    if (call->wrote_output) {
        arguments[LOWERED_ROW] = JOB_BLOCK(job, double, call->plain->output_count + 1);
        machine_set_random(runner, &random);
    }
    explanation found = {.status = machine_call(runner, function_of(call), arguments)};
    if (found.status == RUN_OK)
        return found;
    found.message = describe_failure(job, runner);
    size_t length;
    const ir_scalar *log = machine_log(runner, 0, &length);
    suspect culprit = length ? p->suspects.items[log[0].integer] : (suspect){0};
    found.is_certain = culprit.is_certain;
    if (culprit.origin)
        found.message = job_format(job, "%s\nThe value is from %s.", found.message,
                                   data_locate(job, culprit.origin, (size_t)log[1].integer));
    return found;
}

explanation explain_call(job *job, const past_call *call) {
    explanation found = replay(job, call, &(probe){.logs = true, .kept = SIZE_MAX});
    if (found.status != RUN_OK)
        return found;
    /* What is left, such as a failure in an adjoint, needs no values. */
    if (call->failed) {
        found.message = describe_failure(job, call->failed);
        return found;
    }
    probe p = {.tests = true, .kept = SIZE_MAX};
    found.message = replay(job, call, &p).message;
    if (!found.message)
        found.message = explain_gradient(job, call, p.seen);
    return found;
}

void explain_invalid_data(job *job, const lowered *plain, const ir_program *optimised,
                          bool has_output) {
    past_call call = {
        .plain = plain,
        .optimised = optimised,
        .position = JOB_BLOCK(job, double, plain->dimension + 1),
        .discrete = plain->discrete_start,
        .random = random_seeded(0, 0, RANDOM_OUTPUT),
    };
    vector_fill(call.position, plain->dimension, LOWERED_ANY_POSITION);
    for (int function = 0; function <= has_output; function++) {
        call.wrote_output = function;
        explanation found = replay(job, &call, &(probe){.logs = true, .kept = SIZE_MAX});
        if (found.status == RUN_FATAL || found.is_certain)
            job_fail(job, "%s", found.message);
    }
}
