#include "compiler/forms/predict/replay.h"

static bool reads_whole_container(const ast_expression *e) {
    if (walk_is_size(e) || (ast_is_scalar(e->type) && walk_root(e)))
        return false;
    WALK_PARTS (part, e)
        if (reads_whole_container(part))
            return true;
    return e->kind == EXPRESSION_VARIABLE;
}

/* Where the order of the rows does not matter, a container with no entry for each row is a summary,
 * such as the groups' means. A scalar is one unless it is made from single entries. */
static bool may_follow(const outcome_tables *all, const ast_variable *variable, bool is_coupled) {
    if (ast_is_scalar(variable->type))
        return variable->value && !variable->is_reassigned &&
               !reads_whole_container(variable->value);
    return is_coupled || outcome_tables_has_rows(all, variable);
}

/* The variables that are not replayed keep their final values. */
static slice cut(const model_info *info, const bool *is_replayed, const ast_variable *wanted,
                 ast_statements statements) {
    const ast_variables *prepared = &info->unit->declared[BLOCK_TRANSFORMED_DATA];
    slice made = model_info_slice(info);
    bool *is_given = JOB_ARRAY(info->job, bool, info->unit->slot_count + 1);
    for (size_t i = 0; i < prepared->count; i++) {
        size_t slot = prepared->items[i]->slot;
        is_given[slot] = !is_replayed[slot];
        made.needs[slot] = wanted ? prepared->items[i] == wanted : is_replayed[slot];
    }
    made.is_given = is_given;
    slice_cut(&made, statements);
    return made;
}

static void note_stores(void *is_stored, const ast_statement *s) {
    WALK_STORED (variable, s->target)
        ((bool *)is_stored)[variable->slot] = true;
}

/* A final value will not do for a variable that changes after a replayed statement has read it, as
 * the previous value in a loop does. Returns whether it found any. */
static bool add_scratch(const model_info *info, bool *is_replayed, ast_statements block) {
    bool *is_stored = JOB_ARRAY(info->job, bool, info->first_clone + 1), has_grown = false;
    const ast_variables *prepared = &info->unit->declared[BLOCK_TRANSFORMED_DATA];
    for (size_t i = block.count; i-- > 0;) {
        walk_statements(block.items[i], note_stores, is_stored);
        const bool *reads =
            cut(info, is_replayed, NULL, (ast_statements){&block.items[i], 1, 1}).needs;
        for (size_t k = 0; k < prepared->count; k++) {
            size_t slot = prepared->items[k]->slot;
            if (reads[slot] && is_stored[slot] && !is_replayed[slot] &&
                outcome_tables_find_outcome(info, prepared->items[k]) == SIZE_MAX)
                has_grown = is_replayed[slot] = true;
        }
    }
    return has_grown;
}

ast_statements replay_body(const outcome_tables *all, ast_variables changed) {
    const model_info *info = all->info;
    const ast_variables *prepared = &info->unit->declared[BLOCK_TRANSFORMED_DATA];
    ast_statements block = info->unit->options.program->blocks[BLOCK_TRANSFORMED_DATA];
    bool *is_candidate = JOB_ARRAY(info->job, bool, info->first_clone + 1);
    bool *is_replayed = JOB_ARRAY(info->job, bool, info->first_clone + 1);
    bool is_coupled = false;
    for (size_t i = 0; i < changed.count; i++)
        is_coupled |= model_info_is_coupled(changed.items[i]);
    for (size_t i = 0; i < prepared->count; i++)
        is_candidate[prepared->items[i]->slot] =
            outcome_tables_find_outcome(info, prepared->items[i]) == SIZE_MAX &&
            may_follow(all, prepared->items[i], is_coupled);
    while (add_scratch(info, is_candidate, block))
        continue;
    for (size_t i = 0; i < prepared->count; i++) {
        const ast_variable *variable = prepared->items[i];
        is_replayed[variable->slot] =
            is_candidate[variable->slot] &&
            model_info_needs_any(cut(info, is_candidate, variable, block).needs, changed);
    }
    while (add_scratch(info, is_replayed, block))
        continue;
    ast_statements body = cut(info, is_replayed, NULL, block).statements;
    for (size_t i = 0; i < info->body.count; i++)
        LIST_PUSH(info->job, body, info->body.items[i]);
    return body;
}

ast_variables replay_sources(const model_info *info, const ast_variable *outcome) {
    slice reads = model_info_slice(info);
    reads.needs[outcome->slot] = outcome->role == VARIABLE_TRANSFORMED_DATA;
    slice_cut(&reads, info->unit->options.program->blocks[BLOCK_TRANSFORMED_DATA]);
    const ast_variables *data = &info->unit->declared[BLOCK_DATA];
    ast_variables found = {0};
    for (size_t i = 0; i < data->count; i++)
        if (reads.needs[data->items[i]->slot] && ast_rank(data->items[i]->type) > 0)
            LIST_PUSH(info->job, found, data->items[i]);
    return found;
}
