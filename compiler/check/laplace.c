/* The embedded Laplace functions. Each becomes one solver node, whose operands are the covariance,
 * the block size and the options, and then the likelihood's arguments. A built-in likelihood is a
 * function of the library, such as _laplace_poisson_log. */
#include "compiler/check/checker.h"
#include "compiler/check/stan_rules.h"

typedef enum { GIVES_DENSITY, GIVES_DRAW, GIVES_NORMAL } laplace_result;

typedef struct {
    laplace_result result;
    bool has_options;
    const char *family;    /* NULL for the user's own likelihood. */
    size_t argument_count; /* Of those that describe the likelihood. */
} laplace_form;

static bool skip(const char **rest, const char *words) {
    bool is_there = has_prefix(*rest, words);
    *rest += is_there ? strlen(words) : 0;
    return is_there;
}

static bool read_name(const char *name, laplace_form *form) {
    static const struct {
        const char *ending;
        size_t argument_count;
    } families[] = {{"_poisson_log", 3}, {"_bernoulli_logit", 3}, {"_neg_binomial_2_log", 4}};
    *form = (laplace_form){.argument_count = 2};
    if (skip(&name, "laplace_latent"))
        form->result = skip(&name, "_solve") ? GIVES_NORMAL : GIVES_DRAW;
    else if (!skip(&name, "laplace_marginal"))
        return false;
    form->has_options = skip(&name, "_tol");
    for (size_t i = 0; i < COUNT_OF(families) && !form->family; i++)
        if (skip(&name, families[i].ending)) {
            form->family = families[i].ending;
            form->argument_count = families[i].argument_count;
        }
    bool is_mass = form->result == GIVES_DENSITY && form->family;
    return same_text(name, form->result == GIVES_DRAW ? "_rng" : is_mass ? "_lpmf" : "");
}

static bool has_effect(const ast_expression *e, const void *context) {
    (void)context;
    return e->kind == EXPRESSION_CALL && function_ends_in(e->function, SUFFIX_RNG | SUFFIX_TARGET);
}

/* Adds the parts of a tuple to a function's arguments. */
static void add_parts(checker *checker, ast_expressions *arguments, ast_expression *written,
                      const char *function) {
    ast_expression *tuple = expression_check(checker, written);
    if (tuple->type.base != TYPE_TUPLE || tuple->type.depth > 0)
        check_fail(checker, tuple->where,
                   "the arguments for %s must be a tuple, but this is %s\n"
                   "A tuple of one value is written (x,).",
                   function, type_phrase(checker, tuple->type));
    if (tuple->kind == EXPRESSION_TUPLE) {
        LIST_PUSH_ALL(checker->job, *arguments, tuple->operands.items, tuple->operands.count);
        return;
    }
    /* Each part evaluates the tuple again. */
    if (walk_find(tuple, has_effect, NULL))
        check_fail(checker, tuple->where,
                   "this tuple calls an _rng or _lp function, so assign it to a variable first");
    for (size_t i = 0; i < tuple->type.part_count; i++) {
        ast_expression *part = node_new(checker, EXPRESSION_PART, tuple->where,
                                        tuple->type.parts[i], LIST_OF(checker, tuple));
        part->integer = (int64_t)i;
        LIST_PUSH(checker->job, *arguments, part);
    }
}

/* A call of the likelihood, with a placeholder for the latent values. */
static ast_expression *call_likelihood(checker *checker, const ast_expression *node,
                                       const laplace_form *form) {
    ast_expression **given = node->operands.items;
    ast_expressions arguments =
        LIST_OF(checker, node_placeholder(checker, node->where, VECTOR_TYPE));
    if (!form->family) {
        const char *name = solver_function_name(checker, node, 0);
        add_parts(checker, &arguments, given[1], name);
        ast_expression *call = solver_call_given(checker, node, 0, arguments, REAL_TYPE);
        if (!type_equal(call->operands.items[0]->type, VECTOR_TYPE))
            check_fail(checker, given[0]->where, "%s needs %s to take a vector first", node->text,
                       name);
        stan_rules_likelihood(checker, call->function, given[0]->where);
        return call;
    }
    static const char *const names[] = {"the outcome", "the group of each outcome"};
    for (size_t i = 0; i < form->argument_count; i++) {
        ast_expression *value = expression_check(checker, given[i]);
        if (i < COUNT_OF(names))
            value = node_require(checker, value, ARRAY_TYPE(TYPE_INT, 1), names[i]);
        else if (ast_is_scalar(value->type))
            value = node_convert(checker, value, REAL_TYPE);
        else
            value = node_require(checker, value, VECTOR_TYPE,
                                 i + 1 < form->argument_count ? "the precision" : "the mean");
        LIST_PUSH(checker->job, arguments, value);
    }
    return call_library(checker, job_format(checker->job, "_laplace%s", form->family), node->where,
                        arguments);
}

static ast_expression *check_options(checker *checker, const ast_expression *node,
                                     const laplace_form *form) {
    ast_expression *options = call_library(checker, "generate_laplace_options", node->where,
                                           LIST_OF(checker, node_integer(checker, node->where, 0)));
    if (!form->has_options)
        return options;
    ast_expression *given =
        expression_check(checker, node->operands.items[node->operands.count - 1]);
    stan_rules_options(checker, given);
    given = node_require(checker, given, options->type, "the options");
    ast_expression *checked =
        call_library(checker, "_laplace_options", given->where, LIST_OF(checker, given));
    checked->text = node->text;
    return checked;
}

static ast_expression *check_form(checker *checker, const ast_expression *node,
                                  const laplace_form *form) {
    static const ast_type normal[] = {{.base = TYPE_VECTOR}, {.base = TYPE_MATRIX}};
    ast_expression **given = node->operands.items;
    size_t at = form->argument_count, count = at + 3 + form->has_options;
    if (node->operands.count != count)
        check_fail(checker, node->where,
                   "%s takes %zu arguments, but has %zu\nThey are %s, the Hessian's block size, "
                   "the covariance function, %s.",
                   node->text, count, node->operands.count,
                   !form->family ? "the likelihood function, a tuple of its arguments"
                   : at == 3     ? "the outcomes, their groups, the mean"
                                 : "the outcomes, their groups, the precision, the mean",
                   form->has_options ? "a tuple of its arguments, and the options"
                                     : "and a tuple of its arguments");
    const ast_expression *likelihood = call_likelihood(checker, node, form);
    ast_expression *size = expression_check_int(checker, given[at], "the Hessian's block size");
    ast_expressions arguments = {0};
    add_parts(checker, &arguments, given[at + 2], solver_function_name(checker, node, at + 1));
    ast_expression *covariance = solver_call_given(checker, node, at + 1, arguments, normal[1]);
    ast_expressions operands =
        LIST_OF(checker, covariance, size, check_options(checker, node, form));
    size_t fixed_count = operands.count;
    LIST_PUSH_ALL(checker->job, operands, likelihood->operands.items + 1,
                  likelihood->operands.count - 1);

    bool is_density = form->result == GIVES_DENSITY;
    ast_type pair = {.base = TYPE_TUPLE, .parts = normal, .part_count = COUNT_OF(normal)};
    ast_expression *solved =
        node_new(checker, EXPRESSION_SOLVER, node->where, is_density ? REAL_TYPE : pair, operands);
    solved->solver = is_density ? SOLVER_LAPLACE_MARGINAL : SOLVER_LAPLACE_POSTERIOR;
    solved->function = likelihood->function;
    solved->fixed_count = fixed_count;
    solved->text = node->text;
    if (form->result == GIVES_NORMAL && overload_is_active(checker, solved))
        check_fail(checker, node->where,
                   "%s has no derivative, so outside generated quantities it takes only data",
                   node->text);
    return form->result == GIVES_DRAW
               ? call_library(checker, "_laplace_normal_rng", node->where, LIST_OF(checker, solved))
               : solved;
}

ast_expression *laplace_check(checker *checker, const ast_expression *node, const char *name) {
    laplace_form form;
    if (!read_name(name, &form))
        return NULL;
    call_check_spelling(checker, node, name);
    return check_form(checker, node, &form);
}

bool laplace_check_tilde(checker *checker, ast_statement *statement) {
    const ast_tilde *tilde = statement->tilde;
    const char *name = job_format(checker->job, "%s_lpmf", tilde->call->text);
    laplace_form form;
    if (!read_name(name, &form) || function_user(checker, name))
        return false;
    if (tilde->lower || tilde->upper)
        check_fail(checker, statement->where, "%s cannot be truncated", tilde->call->text);
    ast_expression call = *tilde->call;
    call.operands = LIST_OF(checker, tilde->outcome);
    LIST_PUSH_ALL(checker->job, call.operands, tilde->call->operands.items,
                  tilde->call->operands.count);
    statement->value = check_form(checker, &call, &form);
    statement->kind = STATEMENT_TARGET;
    statement->tilde = NULL;
    return true;
}
