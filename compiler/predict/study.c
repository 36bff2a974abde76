#include "compiler/predict/study.h"

#include <string.h>

void study_visit(const ast_expression *e, expression_visitor *visit, void *context) {
    if (!e)
        return;
    visit(context, e);
    for (size_t i = 0; i < e->operands.count; i++)
        study_visit(e->operands.items[i], visit, context);
    for (size_t i = 0; i < e->indices.count; i++) {
        study_visit(e->indices.items[i].first, visit, context);
        study_visit(e->indices.items[i].last, visit, context);
    }
}

static void visit_own(const ast_statement *s, expression_visitor *visit, void *context) {
    study_visit(s->kind == STATEMENT_DECLARE ? s->variable->value : s->value, visit, context);
    study_visit(s->target, visit, context);
    study_visit(s->last, visit, context);
    study_visit(s->tilde ? s->tilde->density : NULL, visit, context);
}

void study_visit_all(const ast_statement *s, expression_visitor *visit, void *context) {
    if (!s)
        return;
    visit_own(s, visit, context);
    study_visit_all(s->body, visit, context);
    study_visit_all(s->otherwise, visit, context);
    for (size_t i = 0; i < s->statements.count; i++)
        study_visit_all(s->statements.items[i], visit, context);
}

static bool is_density(const ast_expression *e) {
    return e->kind == EXPRESSION_CALL && e->operands.count > 0 &&
           (name_ends(e->function->name, "_lpdf") || name_ends(e->function->name, "_lpmf"));
}

static bool is_tail(const ast_expression *e) {
    return e->kind == EXPRESSION_CALL && e->operands.count > 0 &&
           (name_ends(e->function->name, "_lcdf") || name_ends(e->function->name, "_lccdf"));
}

static bool is_flattening(const ast_expression *e) {
    if (e->kind == EXPRESSION_BUILTIN)
        return e->builtin == BUILTIN_FLAT;
    if (e->kind != EXPRESSION_CALL || call_is_users(e->function))
        return false;
    const char *name = e->function->name;
    return strcmp(name, "to_vector") == 0 || strcmp(name, "to_row_vector") == 0 ||
           strcmp(name, "to_array_1d") == 0;
}

static bool only_rearranges(const ast_expression *e) {
    return e->kind == EXPRESSION_INDEX || e->kind == EXPRESSION_CONVERT || is_flattening(e) ||
           (e->kind == EXPRESSION_BUILTIN && e->builtin == BUILTIN_TRANSPOSE);
}

const value *term_locate(lowering *l, const ast_expression *outcome, const value *whole) {
    if (outcome->kind == EXPRESSION_VARIABLE)
        return whole;
    const value *base = term_locate(l, outcome->operands.items[0], whole);
    if (outcome->kind == EXPRESSION_INDEX)
        return lower_indices(l, base, outcome);
    if (outcome->kind == EXPRESSION_CONVERT)
        return base;
    return is_flattening(outcome) ? value_flat(l, base) : value_transpose(l, base);
}

static bool is_data(const ast_variable *variable) {
    return variable->role == VARIABLE_DATA || variable->role == VARIABLE_TRANSFORMED_DATA;
}

static const ast_variable *subject_of(const ast_expression *outcome) {
    while (only_rearranges(outcome))
        outcome = outcome->operands.items[0];
    const ast_variable *v = outcome->kind == EXPRESSION_VARIABLE ? outcome->variable : NULL;
    return v && (is_data(v) || v->role == VARIABLE_PARAMETER) ? v : NULL;
}

static void note_variable(void *found, const ast_expression *e) {
    *(bool *)found |= e->kind == EXPRESSION_VARIABLE;
}

/* A density is often written with the constant of its truncation taken away. */
static const ast_expression *without_constants(const ast_expression *e) {
    if (e->kind != EXPRESSION_OPERATOR || !ast_is_scalar(e->type) ||
        (e->operation != OPERATOR_ADD && e->operation != OPERATOR_SUBTRACT))
        return e;
    bool varies = false;
    study_visit(e->operands.items[1], note_variable, &varies);
    return varies ? e : without_constants(e->operands.items[0]);
}

term term_describe(ast_statement *statement) {
    term found = {.statement = statement};
    const ast_expression *call = statement->tilde ? statement->tilde->density : NULL;
    if (statement->kind == STATEMENT_TARGET) {
        call = without_constants(statement->value);
        const ast_variable *subject = is_density(call) ? subject_of(call->operands.items[0]) : NULL;
        if (!subject || subject->role != VARIABLE_PARAMETER)
            call = statement->value;
    }
    if (!call || !(is_density(call) || is_tail(call)))
        return found;
    found.call = call;
    found.subject = subject_of(call->operands.items[0]);
    found.is_law = found.subject && is_density(call) && (!call->is_mapped || call->is_mapped[0]);
    return found;
}

const term *term_find(const term_list *terms, const ast_statement *statement) {
    for (size_t i = 0; i < terms->count; i++)
        if (terms->items[i].statement == statement)
            return &terms->items[i];
    return NULL;
}

int term_censoring(const ast_statement *statement) {
    const ast_tilde *tilde = statement->tilde;
    if (!tilde || tilde->distribution == tilde->inner)
        return 0;
    return (strcmp(tilde->distribution, "right_censored") == 0) -
           (strcmp(tilde->distribution, "left_censored") == 0);
}

bool term_covers_subject(const term *term) {
    const ast_expression *outcome = term->call->operands.items[0];
    while (only_rearranges(outcome) && outcome->kind != EXPRESSION_INDEX)
        outcome = outcome->operands.items[0];
    return outcome->kind == EXPRESSION_VARIABLE;
}

static bool is_whole(const study *study, const term *term) {
    for (size_t i = 0; i < study->body.count; i++)
        if (study->body.items[i] == term->statement)
            return term_covers_subject(term);
    return false;
}

/* A variable's entry in `weights` has this bit too if it depends on parameters. */
enum { VARIES = 4, WEIGHT_BITS = VARIES - 1 };

static int join(int a, int b) {
    return MAX(a & WEIGHT_BITS, b & WEIGHT_BITS) | ((a | b) & VARIES);
}

/* A size or a switch among the data does not make a statement a likelihood; a column does. */
static int as_control(int weight) {
    return (weight & WEIGHT_BITS) == WEIGHT_OF_CONTAINERS ? weight : weight & VARIES;
}

static int weigh(const study *study, const ast_expression *e) {
    if (!e)
        return WEIGHT_NONE;
    if (e->kind == EXPRESSION_VARIABLE)
        return study->weights[e->variable->slot];
    if (e->kind == EXPRESSION_LEVELS ||
        (e->kind == EXPRESSION_BUILTIN && e->builtin <= BUILTIN_NUM_ELEMENTS))
        return WEIGHT_OF_SCALARS;
    int first = e->operands.count ? weigh(study, e->operands.items[0]) : WEIGHT_NONE, all = first;
    /* Data among the arguments of a prior are only its settings. */
    if (is_density(e) && first & VARIES && (first & WEIGHT_BITS) < WEIGHT_OF_CONTAINERS)
        return VARIES;
    for (size_t i = 1; i < e->operands.count; i++)
        all = join(all, weigh(study, e->operands.items[i]));
    for (size_t i = 0; i < e->indices.count; i++) {
        all = join(all, as_control(weigh(study, e->indices.items[i].first)));
        all = join(all, as_control(weigh(study, e->indices.items[i].last)));
    }
    /* The tail beyond a fixed point may be the truncation of an outcome, written by hand. */
    return is_tail(e) && !(first & VARIES) && all & VARIES ? join(all, WEIGHT_OF_SCALARS) : all;
}

int study_weigh(const study *study, const ast_expression *expression) {
    return weigh(study, expression) & WEIGHT_BITS;
}

typedef struct {
    study *study;
    bool has_grown, lists_terms;
} weighing;

static void add_weight(weighing *w, const ast_variable *variable, int weight) {
    unsigned char *held = &w->study->weights[variable->slot];
    w->has_grown |= join(*held, weight) != *held;
    *held = (unsigned char)join(*held, weight);
}

static void weigh_target(weighing *w, const ast_expression *target, int weight) {
    if (lower_root(target))
        add_weight(w, lower_root(target), weight);
    for (size_t i = 0; !lower_root(target) && i < target->operands.count; i++)
        weigh_target(w, target->operands.items[i], weight);
}

static void note_target_call(void *found, const ast_expression *e) {
    *(bool *)found |= e->kind == EXPRESSION_CALL && name_ends(e->function->name, "_lp");
}

static void note_jacobian_call(void *place, const ast_expression *e) {
    if (e->kind == EXPRESSION_CALL && name_ends(e->function->name, "_jacobian"))
        *(span *)place = e->where;
}

static void list_term(study *study, ast_statement *s, int weight) {
    visit_own(s, note_jacobian_call, &study->jacobian);
    study->jacobian = s->kind == STATEMENT_JACOBIAN ? s->where : study->jacobian;
    bool adds = s->kind == STATEMENT_TILDE || s->kind == STATEMENT_TARGET;
    if (!s->body)
        visit_own(s, note_target_call, &adds);
    if (!adds)
        return;
    term found = term_describe(s);
    found.is_whole = found.is_law && is_whole(study, &found);
    found.reads_parameters = weight & VARIES;
    if (found.subject)
        found.is_likelihood = is_data(found.subject);
    else
        found.is_likelihood = (weight & WEIGHT_BITS) >=
                              (found.reads_parameters ? WEIGHT_OF_SCALARS : WEIGHT_OF_CONTAINERS);
    LIST_PUSH(study->job, study->terms, found);
}

static void weigh_statement(weighing *w, ast_statement *s, int around) {
    if (!s)
        return;
    const study *study = w->study;
    int own = join(weigh(study, s->kind == STATEMENT_DECLARE ? s->variable->value : s->value),
                   join(weigh(study, s->last), weigh(study, s->tilde ? s->tilde->density : NULL)));
    int weight = join(around, s->body ? as_control(own) : own);
    if (s->kind == STATEMENT_ASSIGN)
        weigh_target(w, s->target, join(weight, weigh(study, s->target)));
    else if (s->kind == STATEMENT_DECLARE && s->variable->role == VARIABLE_DATA)
        add_weight(w, s->variable,
                   ast_is_scalar(s->variable->type) ? WEIGHT_OF_SCALARS : WEIGHT_OF_CONTAINERS);
    else if (s->variable)
        add_weight(w, s->variable, s->variable->role == VARIABLE_PARAMETER ? VARIES : weight);
    if (w->lists_terms)
        list_term(w->study, s, weight);
    weigh_statement(w, s->body, weight);
    weigh_statement(w, s->otherwise, weight);
    for (size_t i = 0; i < s->statements.count; i++)
        weigh_statement(w, s->statements.items[i], weight);
}

static void weigh_program(weighing *w) {
    const ast_statements *blocks = w->study->unit->options.program->blocks;
    for (ast_block block = BLOCK_DATA; block <= BLOCK_MODEL; block++)
        for (size_t i = 0; i < blocks[block].count; i++)
            weigh_statement(w, blocks[block].items[i], WEIGHT_NONE);
}

static void note_first_data(void *found, const ast_expression *e) {
    const ast_variable **first = found;
    if (!*first && e->kind == EXPRESSION_VARIABLE && is_data(e->variable) &&
        e->type.base != TYPE_TUPLE && ast_rank(e->type) > 0)
        *first = e->variable;
}

static void note_outcome(void *context, const ast_expression *e) {
    study *study = context;
    if (!is_density(e) && !is_tail(e))
        return;
    const ast_expression *operand = e->operands.items[0];
    const ast_variable *outcome = subject_of(operand);
    if (!outcome && !(weigh(study, operand) & VARIES))
        study_visit(operand, note_first_data, (void *)&outcome);
    bool is_new = outcome && is_data(outcome) && (is_density(e) || ast_rank(outcome->type) > 0);
    for (size_t i = 0; is_new && i < study->outcomes.count; i++)
        is_new = study->outcomes.items[i] != outcome;
    if (is_new)
        LIST_PUSH(study->job, study->outcomes, (ast_variable *)outcome);
}

static void add_flattened(study *study, const ast_statements *statements) {
    for (size_t i = 0; i < statements->count; i++) {
        if (statements->items[i]->kind == STATEMENT_BLOCK)
            add_flattened(study, &statements->items[i]->statements);
        else
            LIST_PUSH(study->job, study->body, statements->items[i]);
    }
}

study *study_new(job *job, const compiled_model *compiled) {
    const unit *fitted = compiled_lowered(compiled)->unit;
    study *made = JOB_NEW(job, study);
    *made = (study){.job = job,
                    .compiled = compiled,
                    .unit = job_copy(job, fitted, 1, sizeof *fitted),
                    .first_twin = fitted->slot_count,
                    .weights = JOB_ARRAY(job, unsigned char, fitted->slot_count + 1)};
    unit *copy = made->unit;
    copy->job = job;
    copy->frame_count = copy->depth = 0;
    copy->slot_count = 2 * fitted->slot_count;
    copy->globals = JOB_ARRAY(job, global, copy->slot_count + 1);
    memcpy(copy->globals, fitted->globals, fitted->slot_count * sizeof(global));
    for (ast_block block = BLOCK_TRANSFORMED_PARAMETERS; block <= BLOCK_MODEL; block++)
        add_flattened(made, &copy->options.program->blocks[block]);
    weighing w = {made, true, false};
    while (w.has_grown) {
        w.has_grown = false;
        weigh_program(&w);
    }
    w.lists_terms = true;
    weigh_program(&w);
    for (size_t i = 0; i < made->body.count; i++)
        study_visit_all(made->body.items[i], note_outcome, made);
    return made;
}
