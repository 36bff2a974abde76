/* Messages for names that mean nothing here, with what the user most likely meant. */
#include "compiler/check/foreign_names.h"
#include "compiler/check/processes.h"
#include "compiler/library/library.h"

#include <ctype.h>

enum { MOST_SIGNATURES_SHOWN = 8 };

typedef struct {
    const char *name, *advice;
} name_hint;

const char *hint_nearest_variable(checker *checker, const char *name) {
    ast_strings names = {0};
    for (size_t i = 0; i < checker->frame->in_scope.count; i++)
        if (!same_text(checker->frame->in_scope.items[i]->name, name))
            LIST_PUSH(checker->job, names, checker->frame->in_scope.items[i]->name);
    return text_suggestion(checker->job, name, names.items, names.count);
}

static void add_candidate(checker *checker, ast_strings *names, const char *name,
                          bool wants_distributions) {
    if (name[0] == '_')
        return;
    if (!wants_distributions)
        LIST_PUSH(checker->job, *names, name);
    else if (has_suffix(name, "_lpdf") || has_suffix(name, "_lpmf"))
        LIST_PUSH(checker->job, *names,
                  job_string(checker->job, name, strlen(name) - strlen("_lpdf")));
}

static const char *nearest_function(checker *checker, const char *name, bool wants_distributions) {
    ast_strings names = {0};
    for (size_t i = 0; i < checker->user_functions.entries.count; i++)
        add_candidate(checker, &names, checker->user_functions.entries.items[i].name,
                      wants_distributions);
    for (size_t i = 0; i < library_entry_count; i++)
        add_candidate(checker, &names, library_name(checker->job, &library_entries[i]),
                      wants_distributions);
    return text_suggestion(checker->job, name, names.items, names.count);
}

/* Where a statement at the top of a block introduces the name; no place if none does. */
static span find_introduction(const checker *checker, const char *name, ast_block *block) {
    for (*block = BLOCK_DATA; *block < BLOCK_COUNT; (*block)++) {
        ast_statements statements = checker->program->blocks[*block];
        for (size_t i = 0; i < statements.count; i++) {
            const ast_statement *statement = statements.items[i];
            if (statement->kind == STATEMENT_DECLARE && same_text(statement->variable->name, name))
                return statement->variable->where;
            const ast_expression *left =
                statement->kind == STATEMENT_ASSIGN ? statement->target : NULL;
            if (statement->kind == STATEMENT_TILDE && *block == BLOCK_PRIORS)
                left = statement->tilde->outcome;
            if (left && left->kind == EXPRESSION_INDEX && statement->tilde)
                left = left->operands.items[0];
            if (left && left->kind == EXPRESSION_VARIABLE && same_text(left->text, name) &&
                !checker->program->is_stan)
                return left->where;
        }
    }
    return (span){0};
}

static void fail_if_declared_elsewhere(checker *checker, const char *name, span where) {
    ast_block block, here = checker->frame->block;
    span declared =
        checker->frame->is_library ? (span){0} : find_introduction(checker, name, &block);
    if (!declared.source)
        return;
    if (here == BLOCK_FUNCTIONS)
        check_fail(checker, where, "a function cannot see '%s'\nPass it in as an argument.", name);
    if (block < here)
        check_fail(checker, where, "'%s' is local to the %s block\nDefine it in %s to use it here.",
                   name, ast_block_names[block],
                   checker->program->is_stan ? "transformed parameters" : "priors");
    check_fail(checker, where, "'%s' is used before it is declared, on line %d", name,
               span_line(declared));
}

void hint_unknown_variable(checker *checker, const ast_expression *node) {
    const char *name = node->text;
    fail_if_declared_elsewhere(checker, name, node->where);
    if (names_get(&checker->shared_sets, name))
        check_fail(checker, node->where,
                   "'%s' is a set of levels, not a column\nIndex with one of its factors, or count "
                   "it with levels(%s).",
                   name, name);
    const char *advice = foreign_names_of_variable(checker->job, name);
    if (!advice)
        advice = hint_nearest_variable(checker, name);
    if (!*advice && checker->frame->block == BLOCK_LIKELIHOOD)
        advice = "\nDeclare a column in the data block, or give a parameter its prior in priors.";
    if (!*advice && checker->frame->block == BLOCK_MODEL)
        advice = checker->program->is_stan
                     ? "\nDeclare it in the data block or the parameters block."
                     : "\nIn the model block, ~ declares nothing. Put priors in priors { ... }, "
                       "and outcomes in likelihood { ... }.";
    check_fail(checker, node->where, "'%s' is not declared%s", name, advice);
}

/* The existing function that the name gives with one ending swapped for another, or NULL. */
static const char *with_other_ending(checker *checker, const char *name) {
    static const name_hint endings[] = {{"_ccdf_log", "_lccdf"}, {"_cdf_log", "_lcdf"},
                                        {"_log", "_lpdf"},       {"_log", "_lpmf"},
                                        {"_lpdf", "_lpmf"},      {"_lpmf", "_lpdf"}};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (!has_suffix(name, endings[i].name))
            continue;
        int stem = (int)(strlen(name) - strlen(endings[i].name));
        const char *other = job_format(checker->job, "%.*s%s", stem, name, endings[i].advice);
        if (function_exists(checker, other))
            return other;
    }
    return NULL;
}

static bool is_capitalised_distribution(checker *checker, const char *name) {
    return isupper((unsigned char)name[0]) && *nearest_function(checker, name, true);
}

static void refuse_process(checker *checker, const char *name, span where) {
    const char *usage = checker->frame->is_extended ? process_usage(checker, name) : NULL;
    if (usage)
        check_fail(checker, where,
                   "%s is a process, which has a statement of its own in priors, outside any "
                   "loop\nWrite it there as in: f ~ %s(%s); and then use f.",
                   name, name, usage);
}

void hint_unknown_function(checker *checker, const char *name, span where) {
    refuse_process(checker, name, where);
    job *job = checker->job;
    const char *other = with_other_ending(checker, name);
    if (other)
        check_fail(checker, where, "there is no function '%s'\nWrite %s(y | ...).", name, other);
    if (function_exists(checker, job_format(job, "%s_rng", name)))
        check_fail(checker, where,
                   "%s is a distribution, so it follows a ~\nWrite x ~ %s(...), or %s_rng(...) for "
                   "a random value.",
                   name, name, name);
    if (scope_find(checker, name))
        check_fail(checker, where,
                   "'%s' is a variable, not a function\nIndex it as %s[i], or multiply with *.",
                   name, name);
    const char *advice = foreign_names_of_function(checker->job, name);
    if (!advice &&
        (foreign_names_of_distribution(job, name) || is_capitalised_distribution(checker, name)))
        advice = "\nA distribution follows a ~, as in: mu ~ normal(0, 1); for its log density, "
                 "write as in normal_lpdf(y | 0, 1).";
    check_fail(checker, where, "there is no function '%s'%s", name,
               advice ? advice : nearest_function(checker, name, false));
}

void hint_unknown_distribution(checker *checker, const char *name, span where) {
    refuse_process(checker, name, where);
    job *job = checker->job;
    if (call_is_density(call_normalised_name(checker, name)))
        check_fail(checker, where, "after ~, a distribution's name has no suffix; write '%.*s'",
                   (int)(strrchr(name, '_') - name), name);
    if (function_user(checker, job_format(job, "%s_log", name)))
        check_fail(checker, where, "a density's name ends in _lpdf or _lpmf; rename %s_log", name);
    const char *advice = foreign_names_of_distribution(checker->job, name);
    check_fail(checker, where, "there is no distribution '%s'%s", name,
               advice ? advice : nearest_function(checker, name, true));
}

static void append_signatures(checker *checker, text *out, const routines *overloads,
                              const char *shown, size_t first) {
    for (size_t i = 0; overloads && i < MIN(overloads->count, MOST_SIGNATURES_SHOWN); i++) {
        const ast_function *function = &overloads->items[i]->function;
        ast_variable *const *parameters = function->parameters.items;
        text_append(checker->job, out, "\n  ");
        if (first > 0 && function->parameters.count > 0)
            text_append(checker->job, out, "%s ~ ",
                        check_type_name(checker->job, parameters[0]->type));
        text_append(checker->job, out, "%s(", shown);
        for (size_t p = first; p < function->parameters.count; p++)
            text_append(checker->job, out, "%s%s %s", p > first ? ", " : "",
                        check_type_name(checker->job, parameters[p]->type), parameters[p]->name);
        text_append(checker->job, out, ")");
    }
}

static bool takes_count(const routines *overloads, size_t count) {
    for (size_t i = 0; overloads && i < overloads->count; i++)
        if (overloads->items[i]->function.parameters.count == count)
            return true;
    return false;
}

void hint_no_overload(checker *checker, const char *name, const char *shown, span where,
                      ast_expressions arguments) {
    const routines *own = function_user(checker, name);
    const routines *library = own ? NULL
                              : type_any_complex(arguments)
                                  ? function_library_complex(checker, name)
                                  : function_library(checker, name);
    /* After a ~, the outcome is not among the written arguments. */
    size_t first =
        call_is_density(name) && !call_is_density(call_normalised_name(checker, shown)) ? 1 : 0;
    text out = {0};
    append_signatures(checker, &out, own ? own : library, shown, first);
    ast_expressions written = {arguments.items + first, arguments.count - first, 0};
    if (!takes_count(own ? own : library, arguments.count))
        check_fail(checker, where, "%s cannot take %zu argument%s\nIt is defined as:%s", shown,
                   written.count, written.count == 1 ? "" : "s", text_string(&out));
    const char *outcome =
        first ? job_format(checker->job, " for %s", type_phrase(checker, arguments.items[0]->type))
              : "";
    check_fail(checker, where, "%s cannot take (%s)%s\nIt is defined as:%s", shown,
               type_list(checker, written), outcome, text_string(&out));
}
