/* standardize(x) and bspline(x, K) learn a centre or knots from their input, and the weights that
 * are fitted to the result mean nothing with any others. So it is an error to apply those weights
 * to the same function of a second input, unless the call names the sample to learn from.
 *
 * Each result is followed, through variables and the user's functions, to the first operation that
 * combines it with parameters. Those are its weights. */
#include "compiler/analysis/functions.h"
#include "compiler/check/checker.h"

#include <xxhash.h>

/* Past these, a call is not followed. */
enum { MOST_CALLS = 10000, DEEPEST_CALL = 20 };

typedef LIST(void *) pointer_set;

/* A call that learns, and then the same with its weights. */
typedef struct {
    const ast_expression *call;
    bool names_sample;
    uint64_t sample, weights; /* Their keys. */
    pointer_set parameters;   /* Those of the weights. */
    bool is_fitted;           /* It reaches the log density. */
    bool is_stacked;          /* Other rows were put above or below it. */
    size_t weighing;          /* Equal for those that one operation weighted together. */
} basis;

typedef struct {
    uint64_t key; /* Equal for values that are computed alike. */
    pointer_set parameters, unweighted, weighted;
} traced_value;

typedef struct {
    job *job;
    traced_value *variables; /* By slot, in the function being followed. */
    traced_value result;
    pointer_set weighted; /* All so far, in order. */
    size_t call_count;
    int call_depth;
} basis_tracer;

static bool has(pointer_set set, const void *item) {
    for (size_t i = 0; i < set.count; i++)
        if (set.items[i] == item)
            return true;
    return false;
}

/* Sets share their items, so one that grows is copied. */
static void add_all(job *job, pointer_set *to, pointer_set from) {
    pointer_set all = {0};
    for (size_t i = 0; i < from.count; i++)
        if (!has(*to, from.items[i]))
            LIST_PUSH(job, all, from.items[i]);
    for (size_t i = 0; all.count && i < to->count; i++)
        LIST_PUSH(job, all, to->items[i]);
    *to = all.count ? all : *to;
}

static void add_one(job *job, pointer_set *to, void *item) {
    add_all(job, to, (pointer_set){&item, 1, 1});
}

static void merge(job *job, traced_value *to, traced_value from) {
    add_all(job, &to->parameters, from.parameters);
    add_all(job, &to->unweighted, from.unweighted);
    add_all(job, &to->weighted, from.weighted);
}

static uint64_t mixed(uint64_t key, uint64_t more) {
    return XXH3_64bits_withSeed(&more, sizeof more, key);
}

static uint64_t own_key(const ast_expression *e) {
    uint64_t key = XXH3_64bits(&e->real, sizeof e->real);
    const uint64_t fields[] = {e->kind, e->operation, e->builtin, (uint64_t)e->integer,
                               (uintptr_t)e->function};
    key = XXH3_64bits_withSeed(fields, sizeof fields, key);
    return e->kind == EXPRESSION_LABEL ? XXH3_64bits_withSeed(e->text, strlen(e->text), key) : key;
}

static void follow(basis_tracer *t, const ast_statement *s);

static traced_value of_users_call(basis_tracer *t, const ast_function *function,
                                  const traced_value *arguments) {
    basis_tracer callee = *t;
    callee.variables = JOB_ARRAY(t->job, traced_value, function->slot_count + 1);
    callee.result = (traced_value){0};
    callee.call_count++;
    callee.call_depth++;
    for (size_t i = 0; i < function->parameters.count; i++)
        callee.variables[function->parameters.items[i]->slot] = arguments[i];
    follow(&callee, function->body);
    t->weighted = callee.weighted;
    t->call_count = callee.call_count;
    return callee.result;
}

/* The other parts weight the bases in one of them, if they read parameters. In a sum, a part that
 * has weighted a basis of its own is a prediction, as in the residual standardize(y) - mu. */
static void weigh(basis_tracer *t, const ast_expression *e, traced_value *parts, size_t own) {
    basis weights = {.weighing = t->weighted.count};
    size_t count = walk_part_count(e);
    bool is_sum = e->kind == EXPRESSION_OPERATOR &&
                  (e->operation == OPERATOR_ADD || e->operation == OPERATOR_SUBTRACT);
    for (size_t i = 0; parts[own].unweighted.count && i < count; i++) {
        if (i == own || !parts[i].parameters.count || (is_sum && parts[i].weighted.count))
            continue;
        weights.weights = mixed(weights.weights, parts[i].key);
        add_all(t->job, &weights.parameters, parts[i].parameters);
    }
    if (!weights.parameters.count)
        return;
    for (size_t i = 0; i < parts[own].unweighted.count; i++) {
        basis *made = job_copy(t->job, parts[own].unweighted.items[i], 1, sizeof *made);
        made->weights = weights.weights;
        made->weighing = weights.weighing;
        made->parameters = weights.parameters;
        LIST_PUSH(t->job, t->weighted, made);
        add_one(t->job, &parts[own].weighted, made);
    }
    parts[own].unweighted = (pointer_set){0};
}

/* A sample that the checker has supplied has the place of the input. */
static basis *basis_of(job *job, const ast_expression *call, const traced_value *parts) {
    if (call->kind != EXPRESSION_CALL || function_is_users(call->function) ||
        !fact_find(library_facts(call->text), FACT_LEARNS) || parts[0].parameters.count)
        return NULL;
    size_t sample = function_fact(call, FACT_LEARNS) ? 0 : call->operands.count - 1;
    basis made = {.call = call,
                  .names_sample = call->operands.items[sample]->where.begin !=
                                  call->operands.items[0]->where.begin,
                  .sample = parts[sample].key};
    return job_copy(job, &made, 1, sizeof made);
}

static traced_value of_expression(basis_tracer *t, const ast_expression *e) {
    if (e->kind == EXPRESSION_VARIABLE)
        return t->variables[e->variable->slot];
    if (e->kind == EXPRESSION_CONVERT)
        return of_expression(t, e->operands.items[0]);
    size_t count = walk_part_count(e);
    traced_value made = {.key = own_key(e)};
    traced_value *parts = count ? JOB_ARRAY(t->job, traced_value, count) : NULL;
    for (size_t i = 0; i < count; i++) {
        if (*walk_part(e, i))
            parts[i] = of_expression(t, *walk_part(e, i));
        made.key = mixed(made.key, parts[i].key);
    }
    if (count == 0 || walk_is_size(e))
        return made;
    if (e->kind == EXPRESSION_CALL && function_is_users(e->function) &&
        !e->function->is_recursive && t->call_count < MOST_CALLS && t->call_depth < DEEPEST_CALL) {
        merge(t->job, &made, of_users_call(t, e->function, parts));
        return made;
    }
    for (size_t i = 0; i < count; i++) {
        weigh(t, e, parts, i);
        merge(t->job, &made, parts[i]);
    }
    bool stacks = e->kind == EXPRESSION_CALL && same_text(e->text, "append_row");
    for (size_t i = 0; stacks && i < made.unweighted.count; i++)
        ((basis *)made.unweighted.items[i])->is_stacked = true;
    basis *own = basis_of(t->job, e, parts);
    if (own)
        add_one(t->job, &made.unweighted, own);
    return made;
}

static void follow(basis_tracer *t, const ast_statement *s) {
    traced_value all = {0};
    WALK_OWN (own, s) {
        traced_value found = of_expression(t, own);
        all.key = found.key;
        merge(t->job, &all, found);
    }
    ast_variable *variable = s->variable;
    if (variable) {
        if (!variable->value || variable->is_reassigned)
            all.key = mixed((uintptr_t)variable, t->call_count);
        if (variable->role == VARIABLE_PARAMETER)
            add_one(t->job, &all.parameters, variable);
        t->variables[variable->slot] = all;
    }
    WALK_STORED (stored, s->target)
        merge(t->job, &t->variables[stored->slot], all);
    if (s->kind == STATEMENT_RETURN)
        merge(t->job, &t->result, all);
    for (size_t i = 0; (s->tilde || s->kind == STATEMENT_TARGET) && i < all.weighted.count; i++)
        ((basis *)all.weighted.items[i])->is_fitted = true;
    WALK_INNER (inner, s)
        follow(t, inner);
}

/* The fitted basis whose weights this one takes, with another sample; or NULL. In the density,
 * b[1] and b[2] may weight different predictors, so there the weights must be the very same. The
 * columns of one matrix also have a weight each. */
static const basis *find_rival(pointer_set all, size_t number) {
    const basis *own = all.items[number], *rival = NULL;
    for (size_t i = 0; i < (own->is_fitted ? number : all.count); i++) {
        const basis *other = all.items[i];
        bool is_beside = own->weighing == other->weighing && !own->is_stacked;
        bool shares =
            own->is_fitted && own->weights == other->weights && !other->names_sample && !is_beside;
        for (size_t k = 0; !own->is_fitted && k < own->parameters.count; k++)
            shares |= has(other->parameters, own->parameters.items[k]);
        if (!shares || !other->is_fitted || !same_text(own->call->text, other->call->text))
            continue;
        if (own->sample == other->sample)
            return NULL;
        rival = rival ? rival : other;
    }
    return rival;
}

static const char *written(job *job, span where) {
    return job_string(job, where.source->text + where.begin, where.end - where.begin);
}

void samples_check(checker *checker) {
    job *job = checker->job;
    const ast_program *program = checker->program;
    basis_tracer t = {job, .variables = JOB_ARRAY(job, traced_value, program->slot_count + 1)};
    for (int block = BLOCK_DATA; !program->is_stan && block < BLOCK_COUNT; block++)
        for (size_t i = 0; i < program->blocks[block].count; i++)
            follow(&t, program->blocks[block].items[i]);
    for (size_t i = 0; i < t.weighted.count; i++) {
        const basis *own = t.weighted.items[i];
        const basis *rival = own->names_sample ? NULL : find_rival(t.weighted, i);
        if (!rival)
            continue;
        const char *call = written(job, own->call->where);
        const ast_expressions *first = &rival->call->operands;
        int open = (int)strlen(call) - 1;
        check_fail(checker, own->call->where,
                   "this %s takes its scale from a second input, but its weights are fitted to "
                   "that of the first\nName the values that set the scale, as in %.*s, %s). To "
                   "give this input a scale of its own, write %.*s, %s).",
                   own->call->text, open, call,
                   written(job, first->items[rival->names_sample ? first->count - 1 : 0]->where),
                   open, call, written(job, own->call->operands.items[0]->where));
    }
}
