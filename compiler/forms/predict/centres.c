/* A centre is drawn as any value is, so one prior may read another's centre, or its own earlier
 * elements. A non-centred effect, such as u = tau * z, is centred through its standardised part. */
#include "compiler/forms/predict/centres.h"

#include "compiler/forms/predict/drawing.h"

#include <string.h>

/* By slot, what these variables or their distributions read, through transformed data too. */
static slice all_reads(const model_info *info, slice begun) {
    ast_statements later = begun.statements;
    begun.roots = (term_list){0};
    slice_cut(&begun, info->unit->options.program->blocks[BLOCK_TRANSFORMED_DATA]);
    LIST_PUSH_ALL(info->job, begun.statements, later.items, later.count);
    return begun;
}

static const bool *reads_of(const model_info *info, const ast_variable *variable) {
    slice reads = model_info_slice(info);
    reads.needs[variable->slot] = true;
    slice_cut(&reads, info->body);
    return all_reads(info, reads).needs;
}

static const ast_variable *find_named(const model_info *info, const char *name) {
    ast_variables saved = model_info_saved(info, BLOCK_PRIORS);
    name_list names = {0};
    for (size_t i = 0; i < saved.count; i++) {
        if (strcmp(saved.items[i]->name, name) == 0)
            return saved.items[i];
        LIST_PUSH(info->job, names, saved.items[i]->name);
    }
    job_fail(info->job, "error: --without names '%s', which is not a parameter of the model%s",
             name, text_suggestion(info->job, name, names.items, names.count));
}

/* Scales and correlations are constrained, and the rest of what is shared is scalar. */
static const ast_variable *standardised_part(const model_info *info, const ast_variable *derived) {
    const bool *reads = reads_of(info, derived);
    ast_variables saved = model_info_saved(info, BLOCK_PRIORS);
    const ast_variable *found = NULL;
    name_list parts = {0};
    for (size_t i = 0; i < saved.count; i++) {
        const ast_variable *own = saved.items[i];
        if (own->role != VARIABLE_PARAMETER || !reads[own->slot] || ast_rank(own->type) == 0 ||
            own->layout->lower || own->layout->upper ||
            (own->layout->constraint && own->layout->constraint != CONSTRAINT_SUM_TO_ZERO_VECTOR))
            continue;
        LIST_PUSH(info->job, parts, (found = own)->name);
    }
    if (!found || parts.count > 1)
        span_fail(
            info->job, derived->where,
            "--without names '%s', which has no prior of its own\nName the parameters that it "
            "is made from%s%s.",
            derived->name, found ? ", among " : "", text_join(info->job, parts));
    return found;
}

static void require_centre(const model_info *info, const ast_variable *parameter) {
    term_list own = info->distributions[parameter->slot];
    const char *reason = own.count ? NULL : "no statement gives it a distribution";
    for (size_t i = 0; i < own.count; i++)
        if (own.count > 1 && own.items[i].is_whole)
            reason = "it has several distributions";
    if (parameter->type.base == TYPE_INT)
        reason = "it is discrete";
    if (reason)
        span_fail(info->job, parameter->where, "--without finds no centre for '%s', because %s",
                  parameter->name, reason);
}

static bool is_loop_variable(const ast_expression *e, const void *unused) {
    (void)unused;
    return e->kind == EXPRESSION_VARIABLE && e->variable->role == VARIABLE_LOOP;
}

/* Whether it is certain that all the levels of an effect get the same centre. */
static bool is_level(const model_info *info, const ast_variable *named,
                     const ast_variable *centred) {
    term_list own = info->distributions[centred->slot];
    const ast_expression *call = own.items[0].call;
    const ast_expression *location = call->operands.count > 1 ? call->operands.items[1] : NULL;
    bool is_alike = own.count == 1 && !centred->has_reference;
    if (function_fact(call, FACT_TAKES_ARRAYS))
        is_alike &= location && ast_rank(named->type) > 1 && location->type.depth == 0 &&
                    !walk_find(location, is_loop_variable, NULL);
    else
        for (size_t i = 1; i < call->operands.count; i++)
            is_alike &= ast_is_scalar(call->operands.items[i]->type) &&
                        !walk_find(call->operands.items[i], is_loop_variable, NULL);
    const bool *reads = reads_of(info, named);
    const ast_variables *data = &info->unit->declared[BLOCK_DATA];
    for (size_t i = 0; i < data->count; i++)
        is_alike &= !reads[data->items[i]->slot] || ast_rank(data->items[i]->type) == 0;
    return is_alike;
}

typedef struct {
    const bool *is_level; /* By slot. */
    int *other_uses;      /* By slot: those that are not as an index of such an effect. */
} use_counter;

static void count_uses(void *context, const ast_expression *e) {
    const use_counter *c = context;
    if (e->kind == EXPRESSION_VARIABLE)
        c->other_uses[e->variable->slot]++;
    const ast_variable *base = e->kind == EXPRESSION_INDEX ? walk_root(e) : NULL;
    for (size_t i = 0; base && c->is_level[base->slot] && i < e->indices.count; i++) {
        const ast_expression *index = e->indices.items[i].first;
        if (index && index->type.factor && walk_root(index))
            c->other_uses[walk_root(index)->slot]--;
    }
}

static void free_idle_factors(const model_info *info, const slice *reads, const bool *is_level,
                              column_changes *changes) {
    use_counter c = {is_level, JOB_ARRAY(info->job, int, info->first_clone + 1)};
    for (size_t i = 0; i < reads->statements.count; i++)
        walk_all(reads->statements.items[i], count_uses, &c);
    const ast_variables *data = &info->unit->declared[BLOCK_DATA];
    for (size_t i = 0; i < data->count; i++) {
        const ast_variable *own = data->items[i];
        if (own->type.factor && !own->by.text && reads->needs[own->slot] &&
            !c.other_uses[own->slot] && !changes_set(changes, own) && !changes_read(changes, own))
            changes_add_any_level(changes, own);
    }
}

static _Noreturn void refuse_unread(const model_info *info, const ast_variable *effect) {
    span_fail(info->job, effect->where,
              "--without would change nothing, because the predictions do not read '%s'\n"
              "If it is in the prior of another effect, name that one too.",
              effect->name);
}

/* Centring a standardised part moves all that is made from it, so the outcomes must read it only
 * through the effects that were named. */
static void require_all_named(const model_info *info, drawn_list outcomes, const bool *is_named,
                              const ast_variable *effect, const ast_variable *part) {
    slice others = model_info_slice(info);
    others.is_given = is_named;
    others.draws_roots = true;
    for (const drawn *d = outcomes.items; d < outcomes.items + outcomes.count; d++)
        LIST_PUSH_ALL(info->job, others.roots, d->distributions.items, d->distributions.count);
    slice_cut(&others, info->body);
    if (is_named[part->slot] || !others.needs[part->slot])
        return;
    ast_variables saved = model_info_saved(info, BLOCK_PRIORS);
    name_list kin = {0};
    for (size_t i = 0; i < saved.count; i++) {
        const ast_variable *own = saved.items[i];
        if (own != part && others.needs[own->slot] && !is_named[own->slot] &&
            reads_of(info, own)[part->slot])
            LIST_PUSH(info->job, kin, own->name);
    }
    span_fail(
        info->job, effect->where,
        "--without cannot leave out '%s' alone, because '%s' also acts %s%s\nName '%s' to leave "
        "out all that is made from it.",
        effect->name, part->name, kin.count ? "through " : "by itself", text_join(info->job, kin),
        part->name);
}

/* Whether another effect that is centred or drawn reads it in its prior. */
static bool is_in_other_prior(const model_info *info, drawn_list centred,
                              const ast_variable *effect, bool draws_states) {
    ast_variables saved = model_info_saved(info, BLOCK_PRIORS);
    drawn_list others = {0};
    for (size_t i = 0; i < saved.count; i++) {
        const ast_variable *own = saved.items[i];
        bool is_state = draws_states && own->role == VARIABLE_PARAMETER && ast_rank(own->type);
        if (own != effect && (is_state || drawn_find(centred, own)))
            LIST_PUSH(info->job, others, drawn_own(info, own));
    }
    return drawing_slice(info, others.items, others.count, info->body).needs[effect->slot];
}

void centres_choose(model_info *info, name_list names, const bool *is_wanted, bool draws_states,
                    column_changes *changes) {
    drawn_list outcomes = {0};
    for (size_t i = 0; i < info->outcomes.count; i++)
        if (is_wanted[i])
            LIST_PUSH(info->job, outcomes, drawn_own(info, info->outcomes.items[i]));
    slice reads = all_reads(info, drawing_slice(info, outcomes.items, outcomes.count, info->body));
    bool *is_centred = JOB_ARRAY(info->job, bool, info->first_clone + 1);
    bool *are_level = JOB_ARRAY(info->job, bool, info->first_clone + 1);
    bool *is_named = JOB_ARRAY(info->job, bool, info->unit->slot_count + 1);
    for (size_t i = 0; i < names.count; i++)
        is_named[find_named(info, names.items[i])->slot] = true;
    drawn_list centred = {0};
    for (size_t i = 0; i < names.count; i++) {
        const ast_variable *named = find_named(info, names.items[i]);
        if (named->process && named->process->values == named) {
            const ast_variable *rows = named->process->rows;
            if (!reads.needs[rows->slot])
                refuse_unread(info, rows);
            is_centred[rows->slot] = true;
            continue;
        }
        const ast_variable *own =
            named->role == VARIABLE_PARAMETER ? named : standardised_part(info, named);
        require_centre(info, own);
        require_all_named(info, outcomes, is_named, named, own);
        is_centred[own->slot] = true;
        are_level[named->slot] = is_level(info, named, own);
        LIST_PUSH(info->job, centred, drawn_own(info, own));
    }
    for (const drawn *d = centred.items; d < centred.items + centred.count; d++)
        if (!reads.needs[d->variable->slot] &&
            !is_in_other_prior(info, centred, d->variable, draws_states))
            refuse_unread(info, d->variable);
    info->is_centred = is_centred;
    if (changes)
        free_idle_factors(info, &reads, are_level, changes);
}

void centres_bind(query *query) {
    const model_info *info = query->info;
    ast_variables saved = model_info_saved(info, BLOCK_PRIORS);
    drawn_list centred = {0};
    for (size_t i = 0; i < saved.count; i++)
        if (centres_has(info, saved.items[i]))
            LIST_PUSH(info->job, centred, drawn_parameter(query->l, info, saved.items[i]));
    bool was_random = query->is_random;
    if (centred.count)
        drawing_feed(query, centred, info->body, true);
    query->is_random = was_random;
}

void centres_clear_process(const query *query, const ast_statement *s) {
    lowering *l = query->l;
    if (s->kind == STATEMENT_DECLARE && centres_has(query->info, s->variable))
        function_bind(l, s->variable,
                      value_new(l, function_look_up(l, s->variable), IR_FILL_ZERO, NULL));
}

const value *centres_value(lowering *l, distribution_use use) {
    const ast_density_parts *parts = &use.term->parts;
    location_scale_form form = function_location_scale(parts->family->facts);
    if (!form.location || form.is_skewed || parts->wrapper)
        return distribution_mean(l, use);
    ir_node *location =
        value_scalar(l, use.piece->arguments[parts->first + form.location - 1], IR_REAL);
    return value_of(l, form.is_on_log_scale ? ir_unary(&l->b, IR_EXP, location) : location);
}
