#include "compiler/forms/predict/model_info.h"

#include "compiler/analysis/guards.h"
#include "compiler/forms/idioms/idioms.h"

#include <string.h>

slice model_info_slice(const model_info *info) {
    return slice_new(info->job, info->unit->slot_count);
}

const bool *model_info_reads_of(const model_info *info, const term *term) {
    slice reads = slice_begin(info->index);
    LIST_PUSH(info->job, reads.roots, *term);
    slice_cut(&reads, info->body);
    return reads.needs;
}

bool model_info_needs_any(const bool *needs, ast_variables variables) {
    for (size_t i = 0; i < variables.count; i++)
        if (needs[variables.items[i]->slot])
            return true;
    return false;
}

bool model_info_has_outcome(const model_info *info, const bool *needs) {
    return model_info_needs_any(needs, info->outcomes);
}

bool model_info_lacks_any(const model_info *info, const bool *needs) {
    for (size_t slot = 0; slot < info->first_clone; slot++)
        if (needs[slot] && info->unit->globals[slot].absence)
            return true;
    return false;
}

ast_variables model_info_saved(const model_info *info, ast_block last) {
    ast_variables found = {0};
    for (ast_block block = BLOCK_PARAMETERS; block <= last; block++)
        for (size_t i = 0; i < info->unit->declared[block].count; i++)
            LIST_PUSH(info->job, found, info->unit->declared[block].items[i]);
    return found;
}

const ast_variable *model_info_original(const model_info *info, const ast_variable *variable) {
    const ast_variables *declared = &info->unit->declared[variable->block];
    for (size_t i = 0; i < declared->count; i++)
        if (declared->items[i]->slot + info->first_clone == variable->slot)
            return declared->items[i];
    return variable;
}

/* A test of each entry applies to drawn values, whereas a summary stays that of the given data. */
static void add_flattened(model_info *info, const ast_statements *statements) {
    for (size_t i = 0; i < statements->count; i++) {
        ast_statement *s = statements->items[i];
        ast_statement *test = guard_rewrite_entries(info->job, s, guard_every_entry, info->job);
        if (s->kind == STATEMENT_BLOCK)
            add_flattened(info, &s->statements);
        else
            LIST_PUSH(info->job, info->body, test ? test : s);
    }
}

struct term_weights {
    const term **firsts; /* By slot. */
};

static const term **find_weights(const model_info *info) {
    const term **firsts = JOB_ARRAY(info->job, const term *, info->unit->slot_count + 1);
    for (const term *t = info->terms.items; t < info->terms.items + info->terms.count; t++) {
        if (t->is_distribution || t->counts_censored)
            continue;
        const bool *needs = model_info_reads_of(info, t);
        ast_variables read = slice_index_needed(info->index);
        if (t->is_likelihood && model_info_has_outcome(info, needs))
            continue;
        for (size_t i = 0; i < read.count; i++)
            if (!firsts[read.items[i]->slot])
                firsts[read.items[i]->slot] = t;
    }
    return firsts;
}

const term *model_info_weight_on(const model_info *info, const ast_variable *variable) {
    if (!info->weights->firsts)
        info->weights->firsts = find_weights(info);
    return info->weights->firsts[variable->slot];
}

void model_info_reindex(model_info *info) {
    info->index = slice_index_new(info->job, info->unit->slot_count, info->body);
    info->weights = JOB_NEW(info->job, struct term_weights);
    info->distributions = JOB_ARRAY(info->job, term_list, info->unit->slot_count + 1);
    for (const term *t = info->terms.items; t < info->terms.items + info->terms.count; t++)
        if (t->is_distribution)
            LIST_PUSH(info->job, info->distributions[t->subject->slot], *t);
}

/* With no statements yet. */
static model_info *begin(job *job, original_model original, size_t slot_count) {
    const unit *fitted = original.plain->unit;
    model_info *made = JOB_NEW(job, model_info);
    *made = (model_info){.job = job,
                         .original = original,
                         .unit = job_copy(job, fitted, 1, sizeof *fitted),
                         .first_clone = slot_count};
    unit *copy = made->unit;
    copy->job = job;
    copy->frame_count = copy->depth = 0;
    copy->slot_count = 2 * slot_count;
    copy->globals = JOB_ARRAY(job, global, copy->slot_count + 1);
    memcpy(copy->globals, fitted->globals, fitted->slot_count * sizeof(global));
    return made;
}

static bool is_among(ast_statements statements, const ast_statement *s) {
    for (size_t i = 0; i < statements.count; i++)
        if (statements.items[i] == s)
            return true;
    return false;
}

static void list_terms(model_info *info, ast_statements written_out) {
    term_list all = terms_list(info->job, info->unit->dependencies, &info->jacobian);
    for (size_t i = 0; i < all.count; i++)
        if (!is_among(written_out, all.items[i].statement))
            LIST_PUSH(info->job, info->terms, all.items[i]);
    info->written_out = written_out;
    info->guards = guards_list(info->job, info->body);
    info->outcomes = terms_outcomes(info->job, info->unit->dependencies, info->body);
    model_info_reindex(info);
}

model_info *model_info_new(job *job, original_model original) {
    model_info *made = begin(job, original, original.plain->unit->slot_count);
    for (ast_block block = BLOCK_TRANSFORMED_PARAMETERS; block <= BLOCK_MODEL; block++)
        add_flattened(made, &made->unit->options.program->blocks[block]);
    list_terms(made, (ast_statements){0});
    return made;
}

/* The bound of a hand-written truncation is in a tail, as a censored outcome is. But once its term
 * is a distribution, it is only an argument. */
static bool is_observed(const model_info *info, const ast_variable *variable) {
    for (const term *t = info->terms.items; t < info->terms.items + info->terms.count; t++)
        if (t->is_distribution ? t->subject == variable
                               : model_info_reads_of(info, t)[variable->slot])
            return true;
    return false;
}

static model_info *restate(const model_info *written, bool ignores_switches) {
    job *job = written->job;
    unit scratch = *written->unit;
    scratch.slot_count = written->first_clone;
    restated_program restated = idioms_restate(&scratch, written->body, written->outcomes,
                                               ignores_switches, written->original.wants_walks);
    model_info *made = begin(job, written->original, restated.slot_count);
    made->switched_off = restated.switched_off;
    add_flattened(made, &restated.body);
    ast_program *program = job_copy(job, scratch.options.program, 1, sizeof *program);
    program->slot_count = restated.slot_count;
    for (ast_block block = BLOCK_TRANSFORMED_PARAMETERS; block <= BLOCK_MODEL; block++)
        program->blocks[block] = block == BLOCK_PRIORS ? made->body : (ast_statements){0};
    made->unit->dependencies = dependencies_find(job, program);
    list_terms(made, restated.written_out);
    for (term *t = made->terms.items; t < made->terms.items + made->terms.count; t++)
        for (size_t i = 0; !t->is_distribution && !t->counts_censored && i < made->terms.count; i++)
            t->counts_censored = idioms_counts_censored(made->unit, t, &made->terms.items[i]);
    ast_variables candidates = made->outcomes;
    made->outcomes = (ast_variables){0};
    for (size_t i = 0; i < candidates.count; i++)
        if (is_observed(made, candidates.items[i]))
            LIST_PUSH(job, made->outcomes, candidates.items[i]);
    return made;
}

static size_t count_terms(const model_info *info, bool is_likelihood) {
    size_t count = 0;
    for (size_t i = 0; i < info->terms.count; i++)
        count += info->terms.items[i].is_likelihood == is_likelihood;
    return count;
}

/* A fit of the prior alone still predicts, from the likelihood that its data switched off. */
model_info *model_info_restated(job *job, original_model original) {
    const model_info *written = model_info_new(job, original);
    model_info *fitted = restate(written, false);
    model_info *whole =
        fitted->switched_off.source && !fitted->outcomes.count ? restate(written, true) : NULL;
    fitted->switched_off = (span){0};
    return whole && whole->outcomes.count && count_terms(whole, false) == count_terms(fitted, false)
               ? whole
               : fitted;
}
