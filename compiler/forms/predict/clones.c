/* Which variables follow the new rows, and what is known of their twins. */
#include "compiler/forms/predict/cloner.h"

static const ast_variable *first_size(const ast_variable *variable) {
    const ast_expression *size = variable->column ? NULL : walk_extent(variable->layout, 0);
    return size && size->kind == EXPRESSION_VARIABLE ? size->variable : NULL;
}

/* Columns that come from JSON belong to no table, and pair with any of their length. */
static bool is_in_same_table(const model_info *info, const ast_variable *a, const ast_variable *b) {
    int first = model_info_global(info, a)->data->table,
        second = model_info_global(info, b)->data->table;
    if (a->by.text || ast_rank(a->type) == 0 || ast_has_parts(a->type))
        return false;
    if (a == b || (first >= 0 && second >= 0))
        return first == second;
    return (a->column || b->column) && (a->column || first >= 0) && (b->column || second >= 0) &&
           model_info_row_count(info, a) == model_info_row_count(info, b);
}

static void mark_data(cloner *t) {
    const ast_variables *data = &t->info->unit->declared[BLOCK_DATA];
    for (size_t i = 0; i < data->count; i++) {
        const ast_variable *variable = data->items[i];
        clone_form *own = &t->slots[variable->slot].form;
        if (variable->by.text)
            own->rows.axes[0] = clone_level_axis(t, variable->labels.of[0]);
        if (!is_in_same_table(t->info, variable, t->request.column))
            continue;
        own->rows.axes[0] = AXIS_ROWS;
        if (first_size(variable))
            t->slots[first_size(variable)->slot].form.rows.counts = AXIS_ROWS;
    }
}

row_clones clones_make(const model_info *info, clone_request request) {
    cloner *t = JOB_NEW(info->job, cloner);
    row_clones made = {.cloner = t};
    *t = (cloner){.info = info,
                  .request = request,
                  .slots = JOB_ARRAY(info->job, clone_slot, info->first_clone + 1),
                  .first_clone = info->first_clone,
                  .result = &made};
    mark_data(t);
    const ast_statements *blocks = info->unit->options.program->blocks;
    ast_statements declarations = {0};
    for (ast_block block = BLOCK_DATA; block <= BLOCK_PARAMETERS; block++)
        for (size_t i = 0; i < blocks[block].count; i++)
            clone_statement(t, blocks[block].items[i],
                            block == BLOCK_TRANSFORMED_DATA ? &made.preparation : &declarations);
    made.preparation_guards = made.guards;
    made.guards = (clone_guards){0};
    for (size_t i = 0; i < info->body.count; i++)
        clone_statement(t, info->body.items[i], &made.body);
    t->result = NULL;
    return made;
}

ast_variable *clones_new_variable(job *job, const ast_variable *variable, size_t first_clone) {
    ast_variable *clone = job_copy(job, variable, 1, sizeof *variable);
    clone->slot += first_clone;
    clone->labels = (ast_labels){0};
    if (clone->role == VARIABLE_DERIVED)
        clone->role = VARIABLE_LOCAL;
    return clone;
}

term_list clones_terms(job *job, const row_clones *clones) {
    term_list terms = {0};
    for (size_t i = 0; i < clones->terms.count; i++)
        LIST_PUSH(job, terms, clones->terms.items[i].clone);
    return terms;
}

ast_variable *clones_variable(const row_clones *clones, const ast_variable *variable) {
    return clones->cloner->slots[variable->slot].clone;
}

row_axis clones_axis(const row_clones *clones, const ast_variable *variable, int dimension) {
    return clones->cloner->slots[variable->slot].form.rows.axes[dimension];
}

bool clones_have_rows(const row_clones *clones, const ast_variable *variable) {
    return rows_count_axes(&clones->cloner->slots[variable->slot].form.rows, AXIS_ROWS) > 0;
}

bool clones_counts_rows(const row_clones *clones, const ast_variable *variable) {
    return clones->cloner->slots[variable->slot].form.rows.counts == AXIS_ROWS;
}

const value *clones_shape(lowering *l, const row_clones *clones, const ast_variable *variable) {
    value *shape = value_shape(l, model_info_shape(clones->cloner->info, variable));
    for (int d = 0; d < shape->rank; d++) {
        row_axis own = clones_axis(clones, variable, d);
        if (own)
            shape->extents[d] = ir_int(&l->b, (int64_t)clone_length(clones->cloner, own));
    }
    return shape;
}

const ast_variable *clones_find_column(const model_info *info, const ast_variable *outcome) {
    if (ast_rank(outcome->type) == 0 || outcome->by.text)
        return NULL;
    if (outcome->role == VARIABLE_DATA)
        return outcome;
    slice sources = model_info_slice(info);
    sources.needs[outcome->slot] = true;
    slice_cut(&sources, info->unit->options.program->blocks[BLOCK_TRANSFORMED_DATA]);
    const ast_variables *data = &info->unit->declared[BLOCK_DATA];
    for (size_t i = 0; i < data->count; i++) {
        const ast_variable *column = data->items[i];
        if (!sources.needs[column->slot] || !is_in_same_table(info, column, column))
            continue;
        row_clones tried = clones_make(info, (clone_request){.column = column});
        if (clones_axis(&tried, outcome, 0) == AXIS_ROWS)
            return column;
    }
    return NULL;
}
