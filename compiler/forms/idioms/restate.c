/* The order in which the rules are tried, and which of their results are kept.
 *
 * Each rule leaves the total unchanged. But the pieces of a term are later judged one by one, and
 * `-log(sigma)` alone would pass for a prior. So a term is taken apart only if every piece still
 * shows what it is. */
#include "compiler/forms/idioms/restater.h"

#include <math.h>

static void restate_list(restater *r, ast_statements list, ast_statements *out);

static bool is_term(const ast_statement *s) {
    return s->tilde || s->kind == STATEMENT_TARGET;
}

static bool is_lp_call(const ast_expression *e, const void *unused) {
    (void)unused;
    return function_is_call(e, SUFFIX_LP);
}

typedef struct {
    job *job;
    bool needs_distributions;
    size_t unclear, observed, priors;
} term_census;

/* Other than as an index. */
static bool reads_column(const ast_expression *e) {
    bool reads = e->kind == EXPRESSION_VARIABLE && term_is_data(e->variable) && ast_rank(e->type);
    for (size_t i = 0; !walk_is_size(e) && i < e->operands.count; i++)
        reads |= reads_column(e->operands.items[i]);
    return reads;
}

static void count_term(void *context, const ast_statement *s) {
    term_census *census = context;
    term found = is_term(s) ? term_describe(census->job, s) : (term){0};
    if (found.is_distribution)
        ++*(term_is_data(found.subject) ? &census->observed : &census->priors);
    else if (found.value)
        census->unclear +=
            census->needs_distributions ||
            ((!found.call || found.call->operands.items[0]->is_data) && !reads_column(found.value));
}

/* Within a loop a term may be all of one row's likelihood, so only distributions may replace it. */
static term_census census_of(const restater *r, ast_statements list, bool needs_distributions) {
    term_census census = {r->job, .needs_distributions = needs_distributions || r->loop_depth > 0};
    for (size_t i = 0; i < list.count; i++)
        walk_statements(list.items[i], count_term, &census);
    return census;
}

/* Switches. Neither new rows nor simulated outcomes can change a scalar among the data. */

static bool may_vary(const ast_expression *e, const void *context) {
    const restater *r = context;
    if (e->kind != EXPRESSION_VARIABLE)
        return false;
    for (size_t i = 0; i < r->outcomes.count; i++)
        if (ast_is_scalar(r->outcomes.items[i]->type) &&
            (r->outcomes.items[i] == e->variable || e->variable->role != VARIABLE_DATA))
            return true;
    return !term_is_data(e->variable) ||
           depends_on(dependencies_of(r->unit->dependencies, e), ON_COLUMNS);
}

static void note_store(void *stores_derived, const ast_statement *s) {
    WALK_STORED (variable, s->target)
        *(bool *)stores_derived |= variable->role != VARIABLE_LOCAL;
}

static void note_density(void *has_density, const ast_expression *e) {
    *(bool *)has_density |= e->kind == EXPRESSION_CALL && tree_has_density(e);
}

/* The branch that a switch takes, which may be NULL; or the statement itself. */
static ast_statement *taken_branch(restater *r, ast_statement *s) {
    double test = s->kind != STATEMENT_IF || walk_find(s->value, may_vary, r)
                      ? NAN
                      : tree_evaluate(r, s->value);
    if (test != 0 || s->otherwise)
        return isnan(test) ? s : test != 0 ? s->body : s->otherwise;
    bool stores_derived = false;
    walk_statements(s->body, note_store, &stores_derived);
    bool has_density = false;
    walk_all(s->body, note_density, &has_density);
    if (stores_derived || !has_density || r->loop_depth)
        return NULL;
    r->result.switched_off = r->result.switched_off.source ? r->result.switched_off : s->where;
    return r->ignores_switches ? s->body : NULL;
}

/* The call, if the statement stores its result or makes it alone. */
static const ast_expression *lp_call_of(const restater *r, const ast_statement *s) {
    for (size_t i = 0; i < r->result.written_out.count; i++)
        if (r->result.written_out.items[i] == s)
            return NULL;
    const ast_expression *found = NULL;
    size_t count = 0;
    WALK_OWN (own, s) {
        const ast_expression *call = walk_find(own, is_lp_call, NULL);
        count += call ? 1 + (call != walk_unconverted(own)) : 0;
        found = call ? call : found;
    }
    return count == 1 && !s->body && !is_term(s) ? found : NULL;
}

static void flatten(restater *r, ast_statement *s, ast_statements *out) {
    ast_statement *taken = s ? taken_branch(r, s) : NULL;
    if (taken != s)
        flatten(r, taken, out);
    if (!s || taken != s)
        return;
    const ast_expression *call = lp_call_of(r, s);
    ast_statements inner = s->statements;
    if (call && !inlining_write_out(r, call, false, &inner)) {
        call = NULL;
        inner.count = 0;
    }
    r->call_depth += call != NULL;
    for (size_t i = 0; i < inner.count; i++)
        flatten(r, inner.items[i], out);
    r->call_depth -= call != NULL;
    if (s->kind == STATEMENT_BLOCK || (call && s->kind == STATEMENT_CALL))
        return;
    if (call)
        LIST_PUSH(r->job, r->result.written_out, s);
    LIST_PUSH(r->job, *out, s);
}

/* Terms. */

/* NULL unless the expression, which follows these statements, has a law that needs stating. */
static ast_statement *with_law(restater *r, ast_statements before, span where, ast_expression *e) {
    ast_expression *seen =
        e && !walk_find(e, is_lp_call, NULL) ? sums_look_through(r, before, e) : NULL;
    ast_expression *prior = seen ? priors_restate(r, e) : NULL;
    if (prior)
        return tree_term(r->job, where, prior);
    law found = seen ? laws_find(r, seen) : (law){0};
    if (!found.outcome || (found.is_plain && seen == e))
        return NULL;
    found.value = found.is_mapped ? found.value : e;
    return tree_term(r->job, where, laws_as_density(r, found));
}

/* The term, with its outcome written as a part of a variable if it is one. */
static ast_statement *with_plain_outcome(const restater *r, ast_statement *s) {
    addend_list parts = tree_addends(r->job, s->tilde ? s->tilde->density : s->value);
    ast_expression *call = parts.count ? parts.items[0].value : NULL;
    if (!call || !function_is_call(call, SUFFIX_DENSITY) || call->operands.count == 0)
        return s;
    ast_expression *outcome = inlining_outcome(r, call->operands.items[0]);
    if (outcome == call->operands.items[0])
        return s;
    parts.items[0].value = walk_copy(r->job, call);
    parts.items[0].value->operands.items[0] = outcome;
    return tree_term(r->job, s->where, tree_sum(r->job, parts.items, parts.count));
}

/* A density of one row or of a parameter is a term in its own right, whatever its body adds up. */
static bool write_out_call(restater *r, const ast_statement *s, ast_statements *out) {
    term own = term_describe(r->job, s);
    ast_statements body = {0}, made = {0};
    size_t slot_count = r->result.slot_count;
    bool is_drawn = own.call && own.is_users && laws_has_own_rng(r, own.parts.family);
    if (is_drawn || !tree_has_density(own.value) ||
        (own.subject && r->unit->globals[own.subject->slot].blanks) ||
        !inlining_write_out(r, own.value, true, &body))
        return false;
    r->call_depth++;
    restate_list(r, body, &made);
    r->call_depth--;
    bool is_unit = own.subject && (!term_is_data(own.subject) || !term_covers_subject(&own));
    term_census census = census_of(r, made, is_unit);
    bool is_same_kind =
        !own.subject || (term_is_data(own.subject) ? census.observed && !(is_unit && census.priors)
                                                   : census.priors && !census.observed);
    if (census.unclear || !is_same_kind) {
        r->result.slot_count = slot_count;
        return false;
    }
    LIST_PUSH_ALL(r->job, *out, made.items, made.count);
    return true;
}

static void restate_term(restater *r, ast_statements before, ast_statement *s, ast_statements *out);

/* Each density starts a piece, and keeps the constants that follow it. If some piece is unclear,
 * only the priors are taken out. */
static bool split_sum(restater *r, ast_statements before, const ast_statement *s,
                      ast_statements *out) {
    addend_list parts = s->tilde ? (addend_list){0} : tree_addends(r->job, s->value), rest = {0};
    ast_statements all = {0}, priors = {0};
    for (size_t first = 0, end = 1; first < parts.count; first = end++) {
        while (end < parts.count &&
               (parts.items[end].is_negative || !tree_has_density(parts.items[end].value)))
            end++;
        if (end - first == parts.count)
            return false;
        ast_statements own = {0};
        ast_expression *piece = tree_sum(r->job, parts.items + first, end - first);
        restate_term(r, before, tree_term(r->job, s->where, piece), &own);
        term_census census = census_of(r, own, true);
        LIST_PUSH_ALL(r->job, all, own.items, own.count);
        if (census.unclear || census.observed)
            LIST_PUSH_ALL(r->job, rest, parts.items + first, end - first);
        else
            LIST_PUSH_ALL(r->job, priors, own.items, own.count);
    }
    bool is_clear = !census_of(r, all, false).unclear;
    if (!parts.count || (!is_clear && !priors.count))
        return false;
    LIST_PUSH_ALL(r->job, *out, (is_clear ? all : priors).items, (is_clear ? all : priors).count);
    if (!is_clear)
        restate_term(r, before,
                     tree_term(r->job, s->where, tree_sum(r->job, rest.items, rest.count)), out);
    return true;
}

static void restate_term(restater *r, ast_statements before, ast_statement *s,
                         ast_statements *out) {
    ast_statement *loop = selections_as_loop(r, s);
    if (loop) {
        restate_list(r, (ast_statements){&loop, 1, 1}, out);
        return;
    }
    s = with_plain_outcome(r, s);
    term own = term_describe(r->job, s);
    /* A prior's constants need no law, but its own density may. */
    bool is_plain_prior = own.call && own.call != own.value && !own.is_users;
    ast_statement *lawful =
        is_plain_prior ? NULL : with_law(r, before, s->where, (ast_expression *)own.value);
    if (lawful || (!write_out_call(r, s, out) && !split_sum(r, before, s, out)))
        LIST_PUSH(r->job, *out, lawful ? lawful : s);
}

static ast_statement *restate_body(restater *r, ast_statement *body) {
    ast_statements made = {0};
    if (body)
        restate_list(r, (ast_statements){&body, 1, 1}, &made);
    return body ? tree_block(r->job, made) : NULL;
}

/* A branch may be one term, and so may a term or a branch with the truncation that follows it.
 * Returns how many statements it took. */
static size_t restate_together(restater *r, ast_statements list, size_t first,
                               ast_statements *out) {
    ast_statement *s = list.items[first];
    bool has_next = first + 1 < list.count && list.items[first + 1]->kind == STATEMENT_TARGET;
    size_t least = is_term(s) ? 2 : s->kind == STATEMENT_IF ? 1 : SIZE_MAX;
    for (size_t count = 1 + has_next; count >= least; count--) {
        ast_expression *total = inlining_total(r, (ast_statements){list.items + first, count, 0});
        ast_statement *made = with_law(r, (ast_statements){list.items, first, 0}, s->where, total);
        if (made) {
            LIST_PUSH(r->job, *out, made);
            return count;
        }
    }
    return 0;
}

static void restate_each(restater *r, ast_statements list, ast_statements *out) {
    for (size_t i = 0; i < list.count; i++) {
        ast_statement *s = list.items[i];
        size_t taken = restate_together(r, list, i, out);
        if (taken) {
            i += taken - 1;
        } else if (is_term(s)) {
            restate_term(r, (ast_statements){list.items, i, 0}, s, out);
        } else if (s->kind == STATEMENT_BLOCK) {
            restate_each(r, s->statements, out);
        } else if (s->body) {
            ast_statement *made = job_copy(r->job, s, 1, sizeof *s);
            r->loop_depth += s->kind != STATEMENT_IF;
            made->body = restate_body(r, s->body);
            made->otherwise = restate_body(r, s->otherwise);
            r->loop_depth -= s->kind != STATEMENT_IF;
            LIST_PUSH(r->job, *out, made);
        } else {
            LIST_PUSH(r->job, *out, s);
        }
    }
}

/* Sums that are kept in variables. */

static const ast_variable *sum_in(addend part) {
    const ast_expression *e = walk_unconverted(part.value);
    e = function_fact(e, FACT_TOTALS) ? e->operands.items[0] : e;
    const ast_variable *v =
        e->kind == EXPRESSION_VARIABLE && !part.is_negative ? e->variable : NULL;
    return v && v->type.base != TYPE_INT &&
                   (v->role == VARIABLE_LOCAL || v->role == VARIABLE_DERIVED)
               ? v
               : NULL;
}

/* A sum may be made of other sums, which a trial follows only so far. */
static size_t count_unclear(const restater *r, ast_statements list, size_t first, bool is_strict) {
    enum { DEEPEST_TRIAL = 2 };
    restater trial = *r;
    trial.result.written_out.capacity = trial.result.written_out.count;
    ast_statements made = {0};
    (++trial.trial_depth > DEEPEST_TRIAL ? restate_each : restate_list)(
        &trial, (ast_statements){list.items + first, list.count - first, 0}, &made);
    return census_of(r, made, is_strict).unclear;
}

typedef struct {
    const ast_variable *variable;
    size_t count;
} read_counter;

static void count_read(void *context, const ast_expression *e) {
    read_counter *counter = context;
    counter->count += e->kind == EXPRESSION_VARIABLE && e->variable == counter->variable;
}

/* Whether it is declared before the term, and only the term reads it. */
static bool is_read_once(const ast_variable *sum, ast_statements before, ast_statements rest) {
    read_counter reads = {.variable = sum};
    bool is_declared = false;
    for (size_t i = 0; i < before.count + rest.count; i++) {
        const ast_statement *s = i < before.count ? before.items[i] : rest.items[i - before.count];
        walk_all(s, count_read, &reads);
        for (size_t k = 0; k <= s->statements.count; k++)
            is_declared |= (k ? s->statements.items[k - 1] : s)->variable == sum;
    }
    return sum->role == VARIABLE_LOCAL && is_declared && reads.count == 1;
}

/* The term is the first of the rest. A list with an entry for each row is a likelihood by row as
 * it stands, so only distributions may replace it. */
static bool distribute(restater *r, const ast_variable *sum, ast_statements *before,
                       ast_statements rest) {
    ast_statements made = *before;
    size_t first = sums_distribute(r, &made, sum, true);
    if (first == SIZE_MAX)
        return false;
    if (!is_read_once(sum, made, rest)) {
        made = *before;
        sums_distribute(r, &made, sum, false);
    }
    bool is_strict = !ast_is_scalar(sum->type);
    if (count_unclear(r, made, first, is_strict) &&
        count_unclear(r, made, 0, is_strict) > count_unclear(r, *before, 0, is_strict))
        return false;
    *before = made;
    return true;
}

/* With no blocks, switches or _lp calls at its top level, and with its sums distributed. */
static ast_statements prepared(restater *r, ast_statements list) {
    ast_statements flat = {0}, made = {0};
    for (size_t i = 0; i < list.count; i++)
        flatten(r, list.items[i], &flat);
    for (size_t i = 0; i < flat.count; i++) {
        ast_statement *s = flat.items[i];
        addend_list parts = {0}, left = {0};
        if (s->kind == STATEMENT_TARGET)
            parts = tree_addends(r->job, s->value);
        for (size_t k = 0; k < parts.count; k++) {
            const ast_variable *sum =
                r->loop_depth && parts.count > 1 ? NULL : sum_in(parts.items[k]);
            if (sum &&
                distribute(r, sum, &made, (ast_statements){flat.items + i, flat.count - i, 0}))
                made = prepared(r, made);
            else
                LIST_PUSH(r->job, left, parts.items[k]);
        }
        if (left.count == parts.count)
            LIST_PUSH(r->job, made, s);
        else if (left.count)
            LIST_PUSH(r->job, made,
                      tree_term(r->job, s->where, tree_sum(r->job, left.items, left.count)));
    }
    return made;
}

static void restate_list(restater *r, ast_statements list, ast_statements *out) {
    restate_each(r, prepared(r, list), out);
}

restated_program idioms_restate(unit *unit, ast_statements body, ast_variables outcomes,
                                bool ignores_switches, bool wants_walks) {
    restater r = {unit->job,        unit,        outcomes,
                  ignores_switches, wants_walks, .result.slot_count = unit->slot_count};
    ast_statements made = {0};
    restate_list(&r, body, &made);
    r.result.body = made;
    return r.result;
}
