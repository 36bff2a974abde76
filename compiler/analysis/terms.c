/* A term with a subject is a likelihood if the subject is data. Any other is judged by what it
 * depends on, since the language does not say which side of Bayes' rule a `target +=` is on. */
#include "compiler/analysis/terms.h"

#include "compiler/analysis/functions.h"
#include "compiler/analysis/walk.h"

static bool is_call(const ast_expression *e, unsigned suffixes) {
    return function_is_call(e, suffixes) && e->operands.count > 0;
}

static bool only_reshapes(const ast_expression *e) {
    if (e->kind == EXPRESSION_BUILTIN)
        return e->builtin == BUILTIN_FLAT || e->builtin == BUILTIN_TRANSPOSE;
    return e->kind == EXPRESSION_CONVERT || function_fact(e, FACT_FLATTENS);
}

/* Draws and predictions are of ints and reals, so a tuple or a complex outcome is no subject. */
const ast_variable *term_subject_of(const ast_expression *outcome) {
    if (ast_has_parts(outcome->type))
        return NULL;
    while (outcome->kind == EXPRESSION_INDEX || only_reshapes(outcome))
        outcome = outcome->operands.items[0];
    const ast_variable *v = outcome->kind == EXPRESSION_VARIABLE ? outcome->variable : NULL;
    return v && (term_is_data(v) || v->role == VARIABLE_PARAMETER) ? v : NULL;
}

static bool is_variable(const ast_expression *e, const void *unused) {
    (void)unused;
    return e->kind == EXPRESSION_VARIABLE;
}

/* Whether only sizes, single numbers among the data, and tails of fixed distributions are in it. */
static bool is_constant(const ast_expression *e, bool is_in_tail) {
    if (e->kind == EXPRESSION_VARIABLE)
        return term_is_data(e->variable) && (is_in_tail || ast_is_scalar(e->type));
    WALK_PARTS (part, e)
        if (!walk_is_size(e) && !is_constant(part, is_in_tail || is_call(e, SUFFIX_TAIL)))
            return false;
    return !is_call(e, SUFFIX_DENSITY) && !function_is_call(e, SUFFIX_TARGET);
}

/* A prior is often written with the constant of its truncation taken away. */
static const ast_expression *prior_within(const ast_expression *sum) {
    const ast_expression *e = sum;
    while (e->kind == EXPRESSION_OPERATOR && ast_is_scalar(e->type) &&
           (e->operation == OPERATOR_ADD || e->operation == OPERATOR_SUBTRACT) &&
           is_constant(e->operands.items[1], false))
        e = e->operands.items[0];
    const ast_variable *v =
        is_call(e, SUFFIX_DENSITY) ? term_subject_of(e->operands.items[0]) : NULL;
    return v && v->role == VARIABLE_PARAMETER ? e : sum;
}

term term_describe(job *job, const ast_statement *statement) {
    term made = {.statement = statement};
    const ast_tilde *tilde = statement->tilde;
    if (tilde || statement->kind == STATEMENT_TARGET || statement->kind == STATEMENT_JACOBIAN)
        made.value = tilde ? tilde->density : statement->value;
    if (!made.value || statement->kind == STATEMENT_JACOBIAN)
        return made;
    const ast_expression *call = tilde ? made.value : prior_within(made.value);
    if (is_call(call, SUFFIX_DENSITY | SUFFIX_TAIL)) {
        made.call = call;
        made.parts = function_parts(call->function);
        made.family = function_stem(job, made.parts.family);
        made.is_users = function_is_users(made.parts.family);
        made.drawn_count = MAX(made.parts.drawn_end, MAX(made.parts.lower, made.parts.upper) + 1);
        made.is_restated = !call->function->where.source;
        made.subject = term_subject_of(call->operands.items[0]);
        made.is_distribution = made.subject && is_call(call, SUFFIX_DENSITY) &&
                               (!call->is_mapped || call->is_mapped[0]);
    }
    if (tilde) {
        made.distribution = tilde->distribution;
        made.variable = tilde->variable;
    } else if (is_call(made.value, SUFFIX_DENSITY) && ast_is_scalar(made.value->type)) {
        made.distribution = made.family;
        made.variable = walk_root(made.value->operands.items[0]);
    }
    made.is_plain = made.distribution && made.call && !made.is_users && !call->function->parts;
    return made;
}

bool term_covers_subject(const term *term) {
    const ast_expression *outcome = term->call->operands.items[0];
    while (only_reshapes(outcome))
        outcome = outcome->operands.items[0];
    return outcome->kind == EXPRESSION_VARIABLE;
}

const term *term_find(const term_list *terms, const ast_statement *statement) {
    for (size_t i = 0; i < terms->count; i++)
        if (terms->items[i].statement == statement)
            return &terms->items[i];
    return NULL;
}

typedef struct {
    job *job;
    const dependencies *d;
    term_list terms;
    span jacobian;
    ast_variables outcomes;
} term_lister;

static bool is_call_of(const ast_expression *e, const void *suffix) {
    return function_is_call(e, *(const function_suffix *)suffix);
}

static bool has_columns_outside_indices(const dependencies *d, const ast_expression *e) {
    const ast_variable *v = e->kind == EXPRESSION_VARIABLE ? e->variable : NULL;
    if (v && v->value && !v->is_reassigned && !term_is_data(v) && !v->value->is_data)
        return has_columns_outside_indices(d, v->value);
    bool has = v && depends_on(dependencies_of(d, e), ON_COLUMNS);
    for (size_t i = 0; !has && i < e->operands.count; i++)
        has = has_columns_outside_indices(d, e->operands.items[i]);
    return has;
}

static void list(term_lister *l, const ast_statement *s, unsigned around, bool runs_once) {
    unsigned flags = dependencies_of_statement(l->d, s, around);
    bool adds = s->kind == STATEMENT_TILDE || s->kind == STATEMENT_TARGET;
    WALK_OWN (own, s) {
        const ast_expression *call =
            walk_find(own, is_call_of, &(function_suffix){SUFFIX_JACOBIAN});
        l->jacobian = call ? call->where : l->jacobian;
        adds |= !s->body && walk_find(own, is_call_of, &(function_suffix){SUFFIX_LP});
    }
    l->jacobian = s->kind == STATEMENT_JACOBIAN ? s->where : l->jacobian;
    if (adds) {
        term made = term_describe(l->job, s);
        made.is_whole = made.is_distribution && runs_once && term_covers_subject(&made);
        made.reads_parameters = flags & ON_PARAMETERS;
        made.is_likelihood = made.subject
                                 ? term_is_data(made.subject)
                                 : depends_on(flags, made.reads_parameters ? ON_SIZES : ON_COLUMNS);
        made.only_picks =
            !made.subject && made.value &&
            depends_on(dependencies_of(l->d, made.value), ON_COLUMNS | ON_PARAMETERS) &&
            !has_columns_outside_indices(l->d, made.value);
        LIST_PUSH(l->job, l->terms, made);
    }
    WALK_INNER (inner, s)
        list(l, inner, flags, runs_once && !s->body);
}

term_list terms_list(job *job, const dependencies *d, span *jacobian) {
    term_lister l = {.job = job, .d = d};
    for (ast_block block = BLOCK_TRANSFORMED_PARAMETERS; block <= BLOCK_MODEL; block++)
        for (size_t i = 0; i < d->program->blocks[block].count; i++)
            list(&l, d->program->blocks[block].items[i], 0, true);
    *jacobian = l.jacobian;
    return l.terms;
}

static bool is_data_container(const ast_expression *e, const void *unused) {
    return is_variable(e, unused) && term_is_data(e->variable) && !ast_has_parts(e->type) &&
           ast_rank(e->type) > 0;
}

static void note_outcome(void *context, const ast_expression *e) {
    term_lister *l = context;
    if (!is_call(e, SUFFIX_DENSITY | SUFFIX_TAIL))
        return;
    const ast_expression *operand = e->operands.items[0];
    const ast_variable *outcome = term_subject_of(operand);
    if (!outcome && !(dependencies_of(l->d, operand) & ON_PARAMETERS)) {
        const ast_expression *first = walk_find(operand, is_data_container, NULL);
        outcome = first ? first->variable : NULL;
    }
    bool is_new = outcome && term_is_data(outcome) &&
                  (is_call(e, SUFFIX_DENSITY) || ast_rank(outcome->type) > 0);
    for (size_t i = 0; is_new && i < l->outcomes.count; i++)
        is_new = l->outcomes.items[i] != outcome;
    if (is_new)
        LIST_PUSH(l->job, l->outcomes, (ast_variable *)outcome);
}

ast_variables terms_outcomes(job *job, const dependencies *d, ast_statements statements) {
    term_lister l = {.job = job, .d = d};
    for (size_t i = 0; i < statements.count; i++)
        walk_all(statements.items[i], note_outcome, &l);
    return l.outcomes;
}
