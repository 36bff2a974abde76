/* Turns terms into coefficients, with R's treatment contrasts.
 *
 * A factor in a term loses its first level if the term without it is also in the model. The factor
 * with the most levels indexes a labelled vector, and each combination of the others' levels gets
 * a vector of its own. A yes/no column or a comparison is a factor in this, as it is in R, but its
 * levels are written as a number and its negation.
 *
 * A number is measured from a centre only where every term that has it also comes without it, since
 * the model is then the same. That is done where it changes only the intercept's meaning, and where
 * 0 is so far from the data that no prior there could be both weak and sensible. */
#include "compiler/draft/drafting.h"

#include <math.h>

/* A number is far from 0 beyond this many standard deviations. */
enum { FAR = 4, MOST_EFFECTS = 2000 };

double effects_value(const draft_effect *effect, size_t row) {
    double value = 1;
    for (size_t k = 0; k < effect->conditions.count; k++)
        if (effect->conditions.items[k].factor->numbers[row] !=
            (double)effect->conditions.items[k].level)
            return 0;
    for (size_t k = 0; k < effect->slopes.count; k++)
        value *= effect->slopes.items[k].number->values[row] - effect->slopes.items[k].centre;
    return value;
}

bool effects_is_switch(const draft_effect *effect) {
    for (size_t k = 0; k < effect->slopes.count; k++)
        if (!effect->slopes.items[k].number->is_switch)
            return false;
    return true;
}

const char *effects_title(const drafting *d, const draft_effect *effect) {
    name_list parts = {0};
    for (size_t k = 0; k < effect->conditions.count; k++) {
        draft_condition each = effect->conditions.items[k];
        text_push(d->job, &parts, "%s %s", each.factor->title,
                  each.factor->levels.labels[each.level]);
    }
    if (effect->index)
        LIST_PUSH(d->job, parts, effect->index->title);
    for (size_t k = 0; k < effect->slopes.count; k++)
        LIST_PUSH(d->job, parts, effect->slopes.items[k].number->title);
    text title = {0};
    for (size_t k = 0; k < parts.count; k++)
        text_append(d->job, &title, "%s%s", k ? ":" : "", parts.items[k]);
    return parts.count ? text_string(&title) : "intercept";
}

void effects_leave_out(drafting *d, span where, const char *title, const char *reason) {
    span_warn(d->job, where, "'%s' is left out, since %s", title, reason);
    const char *sentence = job_format(d->job, "'%s' is left out, since %s.", title, reason);
    if (!text_is_among(sentence, d->omissions))
        LIST_PUSH(d->job, d->omissions, sentence);
}

static bool is_alone(const drafting *d, const draft_variable *variable) {
    for (size_t b = 0; b <= d->groups.count; b++) {
        draft_terms terms = b ? d->groups.items[b - 1].terms : d->fixed.terms;
        for (size_t t = 0; t < terms.count; t++)
            if (terms_has_variable(terms.items[t], variable) && (b || terms.items[t].count > 1))
                return false;
    }
    return true;
}

static bool has_levels(const draft_variable *variable) {
    return variable->factor || variable->negation;
}

static bool is_of_factors(draft_term term) {
    for (size_t i = 0; i < term.count; i++)
        if (!has_levels(term.items[i]))
            return false;
    return true;
}

static double centre_of(const drafting *d, const draft_block *block, const draft_variable *variable,
                        const draft_number *number) {
    bool has_constant = block->has_intercept;
    for (size_t t = 0; t < block->terms.count; t++)
        has_constant |= is_of_factors(block->terms.items[t]);
    for (size_t t = 0; t < block->terms.count; t++) {
        draft_term term = block->terms.items[t];
        if (terms_has_variable(term, variable) &&
            !(term.count == 1 ? has_constant : terms_has_margin(block, term, variable)))
            return 0;
    }
    draft_moments m = numbers_moments(number->values, d->row_count);
    if (m.sd == 0 || number->is_switch || (block->group && !block->is_correlated))
        return 0;
    double least = block->has_intercept && is_alone(d, variable) ? 0.5 : FAR;
    return fabs(m.mean) > least * m.sd ? spell_round(m.mean, m.sd, 1) : 0;
}

static void add_effect(drafting *d, draft_effects *effects, draft_effect effect) {
    if (effects->count == MOST_EFFECTS)
        span_fail(d->job, effect.where, "this would take more than %d statements", MOST_EFFECTS);
    LIST_PUSH(d->job, *effects, effect);
}

/* Multiplies each effect by each number of a variable, or by each of its levels from the first. */
static draft_effects multiplied(drafting *d, const draft_block *block, draft_effects effects,
                                const draft_variable *variable, size_t first) {
    draft_effects products = {0};
    size_t count = variable->factor     ? variable->factor->levels.count
                   : variable->negation ? 2
                                        : variable->numbers.count;
    for (size_t k = first; k < count; k++) {
        const draft_number *number = variable->factor      ? NULL
                                     : !variable->negation ? &variable->numbers.items[k]
                                     : k                   ? variable->numbers.items
                                                           : variable->negation;
        double centre = number ? centre_of(d, block, variable, number) : 0;
        for (size_t e = 0; e < effects.count; e++) {
            draft_effect product = effects.items[e];
            /* A full list is copied as it grows, so the products share nothing that changes. */
            product.slopes.capacity = product.slopes.count;
            product.conditions.capacity = product.conditions.count;
            if (number)
                LIST_PUSH(d->job, product.slopes, (draft_slope){number, centre});
            else
                LIST_PUSH(d->job, product.conditions, (draft_condition){variable->factor, k});
            add_effect(d, &products, product);
        }
    }
    return products;
}

/* Whether an earlier term has the rest of this one, and otherwise only factors. */
static bool has_contrasts(const draft_block *block, size_t place, const draft_variable *factor,
                          bool has_constant) {
    draft_term term = block->terms.items[place];
    for (size_t t = 0; term.count > 1 && t < place; t++) {
        draft_term other = block->terms.items[t];
        bool covers = true;
        for (size_t i = 0; i < term.count; i++)
            covers &= term.items[i] == factor || terms_has_variable(other, term.items[i]);
        for (size_t i = 0; i < other.count; i++)
            covers &= has_levels(other.items[i]) || terms_has_variable(term, other.items[i]);
        if (covers)
            return true;
    }
    return term.count == 1 && has_constant;
}

static void add_term_effects(drafting *d, draft_block *block, size_t place, bool *has_constant) {
    draft_term term = block->terms.items[place];
    const draft_variable *index = NULL;
    bool is_all_cells = is_of_factors(term), has_logical = false;
    for (size_t i = 0; i < term.count; i++) {
        const draft_variable *each = term.items[i];
        if (each->factor && !block->group &&
            (!index || each->factor->levels.count >= index->factor->levels.count))
            index = each;
        has_logical |= each->negation != NULL;
        is_all_cells = is_all_cells && !has_contrasts(block, place, each, *has_constant);
    }
    draft_effect start = {.where = term.items[term.count - 1]->node->where,
                          .holds_location = is_all_cells && !*has_constant};
    bool is_combined = index && is_all_cells && !has_logical;
    if (index) {
        start.index = is_combined ? columns_combined(d, term, start.where) : index->factor;
        start.has_reference =
            is_combined ? *has_constant : has_contrasts(block, place, index, *has_constant);
    }
    draft_effects effects = {0};
    add_effect(d, &effects, start);
    for (size_t i = 0; !is_combined && i < term.count; i++) {
        const draft_variable *each = term.items[i];
        if (each != index)
            effects =
                multiplied(d, block, effects, each,
                           has_levels(each) && has_contrasts(block, place, each, *has_constant));
    }
    for (size_t e = 0; e < effects.count; e++)
        add_effect(d, &block->effects, effects.items[e]);
    *has_constant |= is_of_factors(term);
}

static void add_block_effects(drafting *d, draft_block *block) {
    bool has_constant = block->has_intercept;
    if (has_constant)
        add_effect(d, &block->effects, (draft_effect){block->where, .holds_location = true});
    for (size_t t = 0; t < block->terms.count; t++)
        add_term_effects(d, block, t, &has_constant);
}

/* A slope's spread among groups, times its number's size, is at most about the predictor's scale.
 * Beside an intercept that is correlated with it, that size is the number's sd, and the intercept's
 * own spread grows with its distance from the data. */
static void find_group_reaches(drafting *d, draft_block *block) {
    double *values = JOB_BLOCK(d->job, double, d->row_count), distance = 0;
    bool is_free =
        block->is_correlated && block->effects.count && block->effects.items->holds_location;
    size_t kept = 0;
    for (size_t e = 0; e < block->effects.count; e++) {
        draft_effect *effect = &block->effects.items[e], slopes = {.slopes = effect->slopes};
        for (size_t i = 0; i < d->row_count; i++)
            values[i] = effects_value(&slopes, i);
        draft_moments m = numbers_moments(values, d->row_count);
        if (effect->slopes.count && m.sd == 0 && (is_free || m.mean == 0)) {
            effects_leave_out(
                d, effect->where,
                job_format(d->job, "%s | %s", effects_title(d, effect), block->group->title),
                "it is constant");
            continue;
        }
        bool is_switch = effects_is_switch(effect);
        effect->reach = is_switch ? 1 : 1 / (is_free ? m.sd : hypot(m.mean, m.sd));
        distance = is_free && !is_switch ? hypot(distance, m.mean / m.sd) : distance;
        block->effects.items[kept++] = *effect;
    }
    block->effects.count = kept;
    for (size_t e = 0; e < kept; e++)
        if (!block->effects.items[e].slopes.count)
            block->effects.items[e].reach *= hypot(1, distance);
    job_block_free(d->job, values);
}

static void design_group(drafting *d, draft_block *block) {
    block->group = columns_combined(d, block->grouping, block->where);
    size_t count = block->group->levels.count;
    const char *title = spell_source(d, &(formula_node){FORMULA_BRACKETS, .where = block->where});
    title = block->grouping.count > 1 ? job_format(d->job, "%s for %s", title, block->group->title)
                                      : title;
    if (count == 1) {
        effects_leave_out(d, block->where, title, "there is only one group");
    } else if (count == d->row_count && !block->terms.count &&
               d->outcome.family <= FAMILY_LOGNORMAL) {
        effects_leave_out(d, block->where, title,
                          "groups of one row cannot be told from the noise");
    } else {
        add_block_effects(d, block);
        find_group_reaches(d, block);
    }
}

/* A smooth has a straight part of its own. */
static void check_smooth(drafting *d, const draft_smooth *smooth) {
    const draft_variable *input = smooth->input;
    if (input->factor || input->numbers.count != 1 || (smooth->by && smooth->by->numbers.count > 1))
        span_fail(d->job, smooth->where,
                  "a smooth needs one number as its input\nFor a factor, write (1 | g).");
    const double *values = input->numbers.items->values;
    draft_moments m = numbers_moments(values, d->row_count);
    size_t inner = 0;
    while (inner < d->row_count && (values[inner] == m.least || values[inner] == m.most))
        inner++;
    if (inner == d->row_count)
        span_fail(
            d->job, input->node->where,
            "this has at most two values, so it cannot show a curve\nUse it as a plain term.");
    size_t kept = 0;
    for (size_t e = 0; e < d->fixed.effects.count; e++) {
        const draft_effect *effect = &d->fixed.effects.items[e];
        if (!smooth->by && !effect->index && !effect->conditions.count &&
            effect->slopes.count == 1 && effect->slopes.items->number == input->numbers.items)
            effects_leave_out(d, effect->where, effects_title(d, effect),
                              "its smooth has a straight part");
        else
            d->fixed.effects.items[kept++] = *effect;
    }
    d->fixed.effects.count = kept;
}

void effects_design(drafting *d) {
    /* The cut points of an ordinal outcome stand for its intercept. */
    d->fixed.has_intercept |= d->outcome.family == FAMILY_ORDINAL;
    add_block_effects(d, &d->fixed);
    for (size_t i = 0; i < d->smooths.count; i++)
        check_smooth(d, &d->smooths.items[i]);
    for (size_t i = 0; i < d->groups.count; i++)
        design_group(d, &d->groups.items[i]);
}
