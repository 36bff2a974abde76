/* Expressions for the new rows. Where the row analysis finds that an expression treats each entry
 * by itself, its twin is the same operation on the twins of its parts. Otherwise it keeps the fit's
 * value, if it has one. */
#include "compiler/forms/predict/cloner.h"

ast_expression *clone_poison(const cloner *t, span where, const char *reason) {
    ast_expression *made = ast_expression_new(t->info->job, EXPRESSION_STRING, where);
    made->text = reason;
    return made;
}

ast_expression *clone_coupling(const cloner *t, const ast_expression *e, const clone_form *f) {
    if (f->poison)
        return f->poison;
    return clone_poison(t, f->loss.source ? f->loss : e->where,
                        "this does not treat each row, or each level, by itself");
}

size_t clone_length(const cloner *t, row_axis axis) {
    return axis == AXIS_ROWS ? t->request.row_count : t->request.level_counts[axis - AXIS_LEVELS];
}

row_axis clone_level_axis(const cloner *t, const ast_variable *factor) {
    const size_t *counts = t->request.level_counts;
    return factor && counts && counts[factor->slot] ? AXIS_LEVELS + (row_axis)factor->slot
                                                    : AXIS_NONE;
}

ast_expression *clone_value(const cloner *t, const ast_expression *e, const clone_form *f) {
    if (f->poison)
        return f->poison;
    if (f->rows.position)
        return clone_poison(t, e->where, "this uses the position of a row, or of a level");
    return f->clone ? f->clone : (ast_expression *)e;
}

ast_expression *clone_size(const cloner *t, const ast_expression *e, const clone_form *f) {
    if (!f->rows.counts)
        return clone_value(t, e, f);
    ast_expression *length = ast_expression_new(t->info->job, EXPRESSION_INTEGER, e->where);
    length->type.base = TYPE_INT;
    length->integer = (int64_t)clone_length(t, f->rows.counts);
    length->is_data = true;
    return length;
}

/* An expression's parts, and its step of the row analysis. */
typedef struct {
    clone_form *parts;
    row_step step;
    bool has_axis; /* In any part. */
} analysed;

static analysed analyse(cloner *t, const ast_expression *e) {
    job *job = t->info->job;
    analysed a = {.parts = JOB_ARRAY(job, clone_form, walk_part_count(e) + 1)};
    row_form *rows = JOB_ARRAY(job, row_form, walk_part_count(e) + 1);
    for (size_t i = 0; i < walk_part_count(e); i++) {
        if (*walk_part(e, i))
            a.parts[i] = clone_expression(t, *walk_part(e, i));
        rows[i] = a.parts[i].rows;
        a.has_axis |= rows_have_axis(&rows[i]);
    }
    a.step = rows_step(job, e, rows);
    return a;
}

/* Whether the expression treats each entry by itself, apart from one use that is allowed. A length
 * or a sample stays the fit's, and clone_value has an obstacle for a position. */
static bool keeps_apart(const analysed *a, row_use allowed) {
    for (size_t i = 0; i < a->step.findings.count; i++) {
        row_finding found = a->step.findings.items[i];
        if ((found.use >= ROWS_SUMMED && found.use != allowed) ||
            (found.use == ROWS_SAMPLED && a->parts[found.part].is_local))
            return false;
    }
    return true;
}

/* The same operation on the twins of its parts. */
static clone_form rebuilt(const cloner *t, const ast_expression *e, const analysed *a) {
    clone_form made = {.rows = a->step.form};
    for (size_t i = 0; i < walk_part_count(e); i++) {
        ast_expression *own = *walk_part(e, i);
        const clone_form *part = &a->parts[i];
        part_role role = a->step.roles[i];
        made.is_local |= part->is_local;
        made.loss = made.loss.source ? made.loss : part->loss;
        if (!own || (role == PART_SAMPLE && !part->is_local))
            continue;
        ast_expression *taken = role == PART_POSITION ? part->clone
                                : role == PART_LENGTH ? clone_size(t, own, part)
                                                      : clone_value(t, own, part);
        if (taken->kind == EXPRESSION_STRING && !made.poison)
            made.poison = taken;
        if (taken == own)
            continue;
        made.clone = made.clone ? made.clone : walk_copy(t->info->job, e);
        *walk_part(made.clone, i) = taken;
    }
    return made;
}

/* What does not follow the rows one by one has the fit's value, if the fit has one. */
static clone_form as_fitted(const cloner *t, const ast_expression *e, clone_form made) {
    clone_form fitted = {.is_local = made.is_local,
                         .loss = made.loss.source ? made.loss : e->where};
    made.loss = fitted.loss;
    fitted.poison = made.is_local ? clone_coupling(t, e, &made) : NULL;
    return fitted;
}

const ast_expression *clones_name_sample(const model_info *info, const ast_expression *call) {
    job *job = info->job;
    ast_expressions operands = {0};
    ast_type types[3];
    for (size_t i = 0; i <= call->operands.count; i++) {
        LIST_PUSH(job, operands, call->operands.items[i % call->operands.count]);
        types[i] = operands.items[i]->type;
    }
    ast_expression *longer = check_resolve_in(job, info->unit->options.checker,
                                              job_format(job, "_%s", call->function->name), types,
                                              operands.count, call->where);
    longer = job_copy(job, longer, 1, sizeof *longer);
    longer->operands = operands;
    longer->text = call->text;
    return longer;
}

static clone_form of_call(cloner *t, const ast_expression *call, const analysed *a,
                          clone_form made) {
    if (function_is_call(call, SUFFIX_RNG))
        return (clone_form){.is_local = true,
                            .loss = call->where,
                            .poison = clone_poison(
                                t, call->where, "this random draw was made for the fitted rows")};
    if (keeps_apart(a, ROWS_APART))
        return made;
    if (function_is_users(call->function) && call->map == MAP_NONE && !made.is_local &&
        !made.poison) {
        clone_form followed = clone_call(t, call, a->parts);
        return followed.clone ? followed : as_fitted(t, call, made);
    }
    return function_fact(call, FACT_LEARNS) ? clone_expression(t, clones_name_sample(t->info, call))
                                            : as_fitted(t, call, made);
}

/* New levels come after the fit's, so any code may index them, but new codes index nothing else. */
static bool codes_fit(const cloner *t, const ast_expression *e, const clone_form *parts) {
    for (size_t d = 0; d < e->indices.count; d++) {
        const clone_form *codes = &parts[1 + 2 * d];
        if (e->indices.items[d].kind == INDEX_RANGE || !codes->clone || codes->rows.position)
            continue;
        row_axis levels = clone_level_axis(t, e->indices.items[d].first->type.factor);
        if (levels && levels != parts[0].rows.axes[d])
            return false;
    }
    return true;
}

static clone_form of_variable(const cloner *t, const ast_expression *e) {
    const clone_slot *slot = &t->slots[e->variable->slot];
    if (e->skips_blanks)
        return (clone_form){0};
    if (slot->is_stale)
        return (clone_form){.is_local = true,
                            .poison =
                                clone_poison(t, e->where, "this carries a value from row to row")};
    clone_form made = slot->form;
    if (slot->clone) {
        made.clone = walk_copy(t->info->job, e);
        made.clone->variable = slot->clone;
    }
    return made;
}

/* New levels have no place in the order of the fit's. */
static bool orders_levels(const cloner *t, const ast_expression *e) {
    return e->kind == EXPRESSION_OPERATOR && e->operation != OPERATOR_EQUAL &&
           e->operation != OPERATOR_NOT_EQUAL &&
           (clone_level_axis(t, e->operands.items[0]->type.factor) ||
            clone_level_axis(t, e->operands.items[e->operands.count - 1]->type.factor));
}

clone_form clone_expression(cloner *t, const ast_expression *e) {
    if (e->kind == EXPRESSION_VARIABLE)
        return of_variable(t, e);
    if (e->kind == EXPRESSION_LEVELS)
        return (clone_form){.rows.counts = clone_level_axis(t, e->variable)};
    analysed a = analyse(t, e);
    clone_form made = rebuilt(t, e, &a);
    if (e->kind == EXPRESSION_CALL)
        return of_call(t, e, &a, made);
    if (walk_is_size(e) && a.has_axis) {
        clone_form size = made.is_local ? as_fitted(t, e, made) : (clone_form){0};
        size.rows = made.rows;
        return size;
    }
    /* One level's entry is the same in the fit, which needs no twin for it. */
    bool is_one_entry =
        e->kind == EXPRESSION_INDEX && made.clone && !made.is_local && !rows_have_axis(&made.rows);
    bool follows = keeps_apart(&a, ROWS_APART) && codes_fit(t, e, a.parts) && !orders_levels(t, e);
    return follows && !is_one_entry ? made : as_fitted(t, e, made);
}

clone_form clone_addition(cloner *t, const ast_expression *e) {
    if (e->kind != EXPRESSION_CALL || !ast_is_scalar(e->type))
        return clone_expression(t, e);
    if (function_fact(e, FACT_TOTALS) && !t->loops.count)
        return clone_expression(t, e->operands.items[0]);
    analysed a = analyse(t, e);
    clone_form made = rebuilt(t, e, &a);
    made.rows.axes[0] = a.step.summed;
    return !a.has_axis || (a.step.summed && keeps_apart(&a, ROWS_SUMMED)) ? made
                                                                          : as_fitted(t, e, made);
}
