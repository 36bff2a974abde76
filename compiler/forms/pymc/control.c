/* Branches and loops. */
#include "compiler/forms/pymc/translator.h"

/* Each round of a Python loop adds to PyMC's graph, which takes minutes to compile beyond this. */
enum { MOST_UNROLLED_ROUNDS = 300 };

static void translate_nested(translator *t, const ast_statement *body) {
    size_t name_count = t->python.scoped.count;
    translate_statement(t, body);
    name_release(&t->python, name_count);
}

static void translate_indented(translator *t, const ast_statement *body) {
    size_t length = t->body.length;
    t->at.indent++;
    translate_nested(t, body);
    if (t->body.length == length)
        write_line(t, "pass");
    t->at.indent--;
}

/* Under a condition on parameters, both sides are computed and the condition chooses. */
static void translate_guarded(translator *t, const ast_statement *body, phrase condition) {
    phrase outer = t->at.guard;
    t->at.guard = outer.code ? phrase_fill(t, "{0} & {1}", PHRASES(outer, condition)) : condition;
    translate_nested(t, body);
    t->at.guard = outer;
}

/* Under a condition on data, a batch goes on with only the rounds that meet it. */
static void translate_filtered(translator *t, const ast_statement *body, phrase condition) {
    context outside = t->at;
    const char *rows = name_claim(t->job, &t->python, "rows", true);
    write_line(t, "%s = np.flatnonzero(%s)", rows, condition.code);
    LIST_PUSH(t->job, t->at.filters, rows);
    if (t->at.guard.is_batched)
        t->at.guard = phrase_fill(t, "{0}[{1}]", PHRASES(t->at.guard, phrase_of(rows)));
    translate_nested(t, body);
    t->at = outside;
}

void translate_if(translator *t, const ast_statement *branch) {
    data_value known;
    if (values_evaluate(t, branch->value, &known)) {
        const ast_statement *taken = *known.integers ? branch->body : branch->otherwise;
        if (taken)
            translate_nested(t, taken);
        return;
    }
    phrase condition = phrase_truth(t, translate_expression(t, branch->value));
    if (!condition.is_symbolic && !condition.is_batched) {
        write_line(t, "if %s:", condition.code);
        translate_indented(t, branch->body);
        if (branch->otherwise) {
            write_line(t, "else:");
            translate_indented(t, branch->otherwise);
        }
        return;
    }
    /* The first side may change what the condition reads. */
    const char *name = name_claim(t->job, &t->python, "condition", true);
    write_line(t, "%s = %s", name, condition.code);
    condition.code = name;
    void (*translate_side)(translator *, const ast_statement *, phrase) =
        condition.is_symbolic ? translate_guarded : translate_filtered;
    translate_side(t, branch->body, condition);
    condition.code = job_format(t->job, "(~%s)", name);
    if (branch->otherwise)
        translate_side(t, branch->otherwise, condition);
}

/* The arguments of range() for a counter that is one less than the program's. */
static const char *range_of(translator *t, const ast_statement *loop) {
    phrase ends[] = {phrase_plus(translate_expression(t, loop->value), -1),
                     translate_expression(t, loop->last)};
    bool starts_at_zero = !ends[0].code && ends[0].offset == 0;
    phrase both = phrase_join(t, ends + starts_at_zero, 2 - starts_at_zero);
    if (both.is_symbolic || both.is_batched)
        translator_refuse(t, "a loop whose bounds are not fixed by the data");
    return both.code;
}

static const char *bind_counter(translator *t, const ast_variable *counter, bool is_batched) {
    const char *name = name_claim(t->job, &t->python, counter->name, true);
    *translator_binding(t, counter) = (python_binding){.value = {name, 1, .is_batched = is_batched},
                                                       .is_set = true,
                                                       .filter_count = t->at.filters.count};
    return name;
}

static void translate_as_batch(translator *t, const ast_statement *loop) {
    const char *range = range_of(t, loop);
    t->at.batch = bind_counter(t, loop->variable, true);
    write_line(t, "%s = np.arange(%s)", t->at.batch, range);
    translate_statement(t, loop->body);
    t->at.batch = NULL;
}

/* Bounds that only the script will know are taken to give a short loop. */
static size_t round_count(translator *t, const ast_statement *loop) {
    data_value first, last;
    if (!values_evaluate(t, loop->value, &first) || !values_evaluate(t, loop->last, &last))
        return 1;
    double count = (double)*last.integers - (double)*first.integers + 1;
    return (size_t)MAX(1, MIN(count, MOST_UNROLLED_ROUNDS + 1));
}

static void translate_unrolled(translator *t, const ast_statement *loop) {
    context outside = t->at;
    const char *range = range_of(t, loop), *counter = bind_counter(t, loop->variable, false);
    write_line(t, "for %s in range(%s):", counter, range);
    t->at.suffix = job_format(t->job, "%s[{%s}]", t->at.suffix, counter);
    size_t count = outside.round_count * round_count(t, loop);
    /* A construct with no translation is the better thing to name, so the body comes first. */
    t->at.round_count = count > MOST_UNROLLED_ROUNDS ? 1 : count;
    translate_indented(t, loop->body);
    if (count > MOST_UNROLLED_ROUNDS)
        translator_refuse(t,
                          "this loop, which has over %d rounds and cannot be vectorised\nA loop is "
                          "vectorised if no round reads what another assigns.",
                          MOST_UNROLLED_ROUNDS);
    t->at = outside;
}

void translate_for(translator *t, const ast_statement *loop) {
    size_t name_count = t->python.scoped.count;
    if (t->at.batch || !tree_rounds_are_independent(t->job, loop) ||
        !translator_try(t, translate_as_batch, loop))
        translate_unrolled(t, loop);
    name_release(&t->python, name_count);
}
