/* The twin of an expression is the same operation on the twins of its parts, unless it is one of
 * the summaries that rerun.h lists. */
#include "compiler/forms/forecast/rerunner.h"

enum { DEEPEST_CALL = 6 };

/* What is wanted of a count of rows: a size or an index follows them, and a number is the fit's. */
typedef enum { AS_SIZE, AS_NUMBER, AS_END_OF_SEQUENCE } count_use;

static rerun_form follow(rerunner *r, const ast_expression *e, count_use use);

static bool is_random(const ast_expression *e, const void *unused) {
    (void)unused;
    return function_is_call(e, SUFFIX_RNG);
}

ast_expression *rerun_value(rerunner *r, const ast_expression *e, rerun_form form) {
    const ast_expression *draw = walk_find(e, is_random, NULL);
    if (!draw)
        return form.twin ? form.twin : (ast_expression *)e;
    r->poison = ast_expression_new(r->info->job, EXPRESSION_STRING, draw->where);
    r->poison->text = "this random draw was made for the fitted rows";
    return r->poison;
}

static bool is_whole_number(const ast_expression *e) {
    return e->type.base == TYPE_INT && e->type.depth == 0;
}

/* In linspaced_vector(N, 1, N), the last N numbers the last row. */
static count_use use_of_part(const ast_expression *e, count_use own, bool follows_count) {
    if (e->kind == EXPRESSION_CONVERT && is_whole_number(e->operands.items[0]))
        return own == AS_END_OF_SEQUENCE ? AS_SIZE : AS_NUMBER;
    if (e->kind == EXPRESSION_CALL && !ast_is_scalar(e->type) && follows_count)
        return AS_END_OF_SEQUENCE;
    bool is_arithmetic = e->kind == EXPRESSION_OPERATOR && is_whole_number(e);
    return own == AS_NUMBER && is_arithmetic ? AS_NUMBER : AS_SIZE;
}

typedef struct {
    rerun_form *parts;
    row_step step;
    rerun_form any; /* What holds for any of the parts, with only a first axis. */
} followed_parts;

static followed_parts follow_parts(rerunner *r, const ast_expression *e, count_use use) {
    job *job = r->info->job;
    size_t count = walk_part_count(e);
    followed_parts all = {.parts = JOB_ARRAY(job, rerun_form, count + 1)};
    row_form *rows = JOB_ARRAY(job, row_form, count + 1);
    for (size_t i = 0; i < count; i++) {
        const ast_expression *part = *walk_part(e, i);
        if (!part)
            continue;
        rerun_form own = all.parts[i] = follow(r, part, use_of_part(e, use, all.any.rows.counts));
        rows[i] = own.rows;
        all.any.is_local |= own.is_local;
        all.any.is_stepping |= own.is_stepping;
        all.any.rows.counts |= own.rows.counts;
        all.any.rows.axes[0] |= rows_have_axis(&own.rows) ? AXIS_ROWS : AXIS_NONE;
    }
    all.step = rows_step(job, e, rows);
    return all;
}

/* A single number that meets every row is a centre or a scale. Within a loop, a count of rows may
 * still be part of an index. */
static void keep_centres(const rerunner *r, const ast_expression *e, followed_parts *all,
                         bool is_density) {
    bool has_rows = rows_have_axis(&all->any.rows);
    bool is_by_element = e->kind == EXPRESSION_OPERATOR || e->map != MAP_NONE || is_density;
    for (size_t i = 0; is_by_element && i < e->operands.count; i++) {
        rerun_form *part = &all->parts[i];
        if (ast_is_scalar(e->operands.items[i]->type) && !part->is_local &&
            !(is_density && i == 0) &&
            (has_rows || (all->any.is_local && !r->is_in_one_row && !part->rows.counts)))
            part->twin = NULL;
    }
}

static rerun_form rebuilt(const rerunner *r, const ast_expression *e, const followed_parts *all) {
    rerun_form made = {.is_local = all->any.is_local};
    for (size_t i = 0; i < walk_part_count(e); i++) {
        const rerun_form *part = &all->parts[i];
        if (!part->twin || (all->step.roles[i] == PART_SAMPLE && !part->is_local))
            continue;
        made.twin = made.twin ? made.twin : walk_copy(r->info->job, e);
        *walk_part(made.twin, i) = part->twin;
    }
    for (int d = 0; d < ast_rank(e->type); d++)
        made.rows.axes[d] = all->step.form.axes[d] ? AXIS_ROWS : AXIS_NONE;
    if (is_whole_number(e) && e->kind != EXPRESSION_INDEX) {
        made.rows.counts = made.twin && !made.is_local ? all->any.rows.counts : AXIS_NONE;
        made.is_stepping = all->any.is_stepping;
    }
    return made;
}

/* A range that moves with a loop is a window, such as the last few weeks, and no sample of rows. */
static rerun_form of_index(const ast_expression *e, const rerun_form *parts, rerun_form made) {
    made.rows = (row_form){0};
    for (int d = 0, kept = 0; d < ast_rank(e->operands.items[0]->type); d++) {
        row_axis own = parts[0].rows.axes[d];
        if ((size_t)d < e->indices.count) {
            ast_index_kind kind = e->indices.items[d].kind;
            const rerun_form *first = &parts[1 + 2 * d], *last = first + 1;
            if (kind == INDEX_SINGLE || kind == INDEX_PAIRED)
                continue;
            own = first->is_stepping || last->is_stepping ? AXIS_NONE : own | first->rows.axes[0];
        }
        made.rows.axes[kept++] = own;
    }
    return made;
}

static bool pools_rows(const ast_expression *call, const followed_parts *all) {
    bool pools = false;
    for (size_t i = 0; i < all->step.findings.count; i++) {
        row_use use = all->step.findings.items[i].use;
        if (use == ROWS_ORDERED && !ast_is_scalar(call->type))
            return false;
        pools |= use == ROWS_SUMMED || use == ROWS_POOLED;
    }
    return rows_have_axis(&all->any.rows) && !rows_have_axis(&all->step.form) &&
           (pools || ast_is_scalar(call->type));
}

/* Where the row analysis cannot name a result's dimensions, they are taken to be those of a matrix
 * that goes in, or else all of them. */
static rerun_form with_likely_axes(const ast_expression *e, const followed_parts *all,
                                   rerun_form made) {
    if (rows_have_axis(&made.rows) || all->any.is_stepping ||
        !(rows_have_axis(&all->any.rows) || all->any.rows.counts))
        return made;
    int rank = ast_rank(e->type);
    for (size_t i = 0; i < e->operands.count; i++)
        if (ast_rank(e->operands.items[i]->type) == rank && rows_have_axis(&all->parts[i].rows))
            return (rerun_form){made.twin, all->parts[i].rows, .is_local = made.is_local};
    for (int d = 0; d < (e->type.depth ? 1 : rank); d++)
        made.rows.axes[d] = AXIS_ROWS;
    return made;
}

static rerun_form of_call(rerunner *r, const ast_expression *call, const followed_parts *all,
                          rerun_form made) {
    if (!made.twin)
        return made;
    const ast_function *function = call->function;
    if (function_is_users(function) && call->map == MAP_NONE && function->body &&
        !function->is_recursive && r->call_depth < DEEPEST_CALL)
        return rerun_call(r, call, all->parts);
    if (!made.is_local && function_fact(call, FACT_LEARNS))
        return follow(r, clones_name_sample(r->info, call), AS_SIZE);
    if (!made.is_local && pools_rows(call, all))
        return (rerun_form){0};
    return with_likely_axes(call, all, made);
}

static rerun_form of_variable(const rerunner *r, const ast_expression *e) {
    const rerun_slot *slot = &r->slots[e->variable->slot];
    rerun_form made = e->skips_blanks ? (rerun_form){0} : slot->form;
    if (slot->twin && !e->skips_blanks) {
        made.twin = walk_copy(r->info->job, e);
        made.twin->variable = slot->twin;
    }
    return made;
}

static rerun_form of_levels(const rerunner *r, const ast_expression *e) {
    const size_t *counts = r->request->level_counts;
    if (!counts || !counts[e->variable->slot])
        return (rerun_form){0};
    ast_expression *count = walk_copy(r->info->job, e);
    count->kind = EXPRESSION_INTEGER;
    count->integer = (int64_t)counts[e->variable->slot];
    return (rerun_form){count, .rows.counts = AXIS_ROWS};
}

static rerun_form of_operation(rerunner *r, const ast_expression *e, count_use use) {
    followed_parts all = follow_parts(r, e, use);
    keep_centres(r, e, &all, false);
    rerun_form made = rebuilt(r, e, &all);
    if (walk_is_size(e) && !made.is_local) {
        bool follows = all.step.form.counts || all.step.findings.count;
        return follows ? (rerun_form){made.twin, .rows.counts = AXIS_ROWS} : (rerun_form){0};
    }
    switch (e->kind) {
    case EXPRESSION_INDEX: return of_index(e, all.parts, made);
    case EXPRESSION_CALL: return of_call(r, e, &all, made);
    case EXPRESSION_SOLVER: return with_likely_axes(e, &all, made);
    default: return made;
    }
}

static rerun_form follow(rerunner *r, const ast_expression *e, count_use use) {
    rerun_form made = e->kind == EXPRESSION_VARIABLE ? of_variable(r, e)
                      : e->kind == EXPRESSION_LEVELS ? of_levels(r, e)
                      : walk_part_count(e)           ? of_operation(r, e, use)
                                                     : (rerun_form){0};
    return use == AS_NUMBER && made.rows.counts && !made.is_local ? (rerun_form){0} : made;
}

rerun_form rerun_expression(rerunner *r, const ast_expression *e) {
    return e ? follow(r, e, AS_SIZE) : (rerun_form){0};
}

rerun_form rerun_density(rerunner *r, const ast_expression *call) {
    followed_parts all = follow_parts(r, call, AS_SIZE);
    keep_centres(r, call, &all, true);
    return rebuilt(r, call, &all);
}
