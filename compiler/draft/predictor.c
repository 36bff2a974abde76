/* Writes the parameters of a linear predictor, with their priors. */
#include "compiler/draft/writing.h"

#include "base/dates.h"

#include <ctype.h>
#include <math.h>

/* The scales of the priors for a coefficient and for a standard deviation, as multiples of the
 * predictor's own. The first is that of Gelman et al. (2008), and of rstanarm. */
static const double COEFFICIENT_WIDTH = 2.5, SPREAD_WIDTH = 2;

double predictor_scale(const drafting *d) {
    for (size_t e = 0; e < d->fixed.effects.count; e++)
        if (d->fixed.effects.items[e].holds_location)
            return d->outcome.scale;
    return hypot(d->outcome.scale, d->outcome.location);
}

const char *predictor_location(const model_writer *w, const draft_effect *effect, double location) {
    double scale = COEFFICIENT_WIDTH * predictor_scale(w->d) * effect->reach;
    return job_format(w->job, "%s, %s", spell_number(w->d, spell_round(location, scale, 2)),
                      writing_scale(w, scale));
}

static const char *stem_of(const model_writer *w, const draft_effect *effect) {
    text stem = {0};
    for (size_t k = 0; k < effect->conditions.count; k++) {
        draft_condition each = effect->conditions.items[k];
        const char *label = spell_stem(w->job, each.factor->levels.labels[each.level]);
        text_append(w->job, &stem, "_%s_%s", each.factor->name,
                    *label ? label : job_format(w->job, "%zu", each.level + 1));
    }
    if (effect->index)
        text_append(w->job, &stem, "_%s", effect->index->name);
    for (size_t k = 0; k < effect->slopes.count; k++)
        text_append(w->job, &stem, "_%s", effect->slopes.items[k].number->stem);
    return text_string(&stem);
}

static void add_summand(model_writer *w, const char *coefficient, const draft_effect *effect) {
    text code = {0};
    text_append(w->job, &code, "%s", coefficient);
    for (size_t k = 0; k < effect->conditions.count; k++) {
        draft_condition each = effect->conditions.items[k];
        text_append(w->job, &code, " * (%s == %s)", each.factor->name,
                    spell_label(w->d, each.factor->levels.labels[each.level], effect->where));
    }
    for (size_t k = 0; k < effect->slopes.count; k++) {
        draft_slope each = effect->slopes.items[k];
        if (each.centre == 0)
            text_append(w->job, &code, " * %s", spell_operand(w->d, each.number, BINDS_AS_POWER));
        else
            text_append(w->job, &code, " * (%s %c %s)",
                        spell_operand(w->d, each.number, BINDS_AS_SUM), each.centre > 0 ? '-' : '+',
                        spell_number(w->d, fabs(each.centre)));
    }
    LIST_PUSH(w->job, w->summands, text_string(&code));
}

static const char *spell_centre(const model_writer *w, draft_slope slope) {
    return slope.number->is_date ? dates_text(w->job, slope.centre)
                                 : spell_number(w->d, slope.centre);
}

/* The slope that is all that the wider effect adds to the other, or NULL. */
static const draft_slope *added_slope(const draft_effect *wider, const draft_effect *effect) {
    size_t count = effect->conditions.count, added = 0;
    if (wider->index != effect->index || wider->conditions.count != count ||
        wider->slopes.count != effect->slopes.count + 1 ||
        (count && memcmp(wider->conditions.items, effect->conditions.items,
                         count * sizeof(draft_condition)) != 0))
        return NULL;
    const draft_slope *found = NULL;
    for (size_t k = 0; k < wider->slopes.count; k++) {
        bool is_shared = false;
        for (size_t i = 0; i < effect->slopes.count; i++)
            is_shared |= effect->slopes.items[i].number == wider->slopes.items[k].number;
        found = is_shared ? found : &wider->slopes.items[k];
        added += !is_shared;
    }
    return added == 1 ? found : NULL;
}

/* ", where x is 4.5, z is 0": where the effects that extend this one by a number vanish. */
static const char *describe_place(const model_writer *w, draft_effects all,
                                  const draft_effect *effect) {
    enum { MOST_PLACES = 4 };
    name_list places = {0};
    for (size_t e = 0; e < all.count && places.count <= MOST_PLACES; e++) {
        const draft_slope *added = added_slope(&all.items[e], effect);
        if (added)
            text_push(w->job, &places, "%s is %s", added->number->title, spell_centre(w, *added));
    }
    if (places.count > MOST_PLACES)
        return ", with the other numbers at their centres, or 0";
    return places.count ? job_format(w->job, ", where %s", text_join(w->job, places)) : "";
}

static const char *describe(const model_writer *w, const draft_effect *effect) {
    job *job = w->job;
    name_list parts = {0};
    for (size_t k = 0; k < effect->slopes.count; k++) {
        const draft_number *number = effect->slopes.items[k].number;
        text_push(job, &parts,
                  number->is_switch ? "added if %s is true or 1"
                  : number->is_date ? "per day of %s"
                                    : "per unit of %s",
                  number->title);
    }
    if (effect->index)
        text_push(job, &parts, "for each %s%s%s", effect->index->title,
                  effect->has_reference ? " against " : "",
                  effect->has_reference ? effect->index->levels.labels[0] : "");
    for (size_t k = 0; k < effect->conditions.count; k++) {
        draft_condition each = effect->conditions.items[k];
        text_push(job, &parts, "%s %s is %s", k ? "and" : "added if", each.factor->title,
                  each.factor->levels.labels[each.level]);
    }
    bool has_base = false;
    for (size_t e = 0; e < w->d->fixed.effects.count; e++)
        has_base |= w->d->fixed.effects.items[e].has_reference;
    if (!parts.count)
        LIST_PUSH(job, parts, has_base ? "at the first levels" : "the typical value");
    char *said = job_format(job, "%s%s.%s", text_join(job, parts),
                            describe_place(w, w->d->fixed.effects, effect),
                            effect->is_confounded ? " Other terms imply some of these." : "");
    *said = (char)toupper((unsigned char)*said);
    return said;
}

static bool is_intercept(const draft_effect *effect) {
    return !effect->index && !effect->slopes.count && !effect->conditions.count;
}

/* The intercept at 0 is saved too, if it is all that the centres have changed. */
static void write_fixed(model_writer *w, double location) {
    drafting *d = w->d;
    draft_effects effects = d->fixed.effects;
    bool is_centred = false, is_simple = true;
    for (size_t e = 0; e < effects.count; e++) {
        const draft_effect *effect = &effects.items[e];
        for (size_t k = 0; k < effect->slopes.count; k++) {
            is_centred |= effect->slopes.items[k].centre != 0;
            is_simple &= effect->slopes.items[k].centre == 0 ||
                         (effect->slopes.count == 1 && !effect->index && !effect->conditions.count);
        }
    }
    text at_zero = {0};
    for (const draft_effect *effect = effects.items; effect < effects.items + effects.count;
         effect++) {
        if (is_intercept(effect) && d->outcome.family == FAMILY_ORDINAL)
            continue;
        const char *name = spell_name(d, "%s%s%s",
                                      !is_intercept(effect) ? "b"
                                      : is_centred          ? "baseline"
                                                            : "intercept",
                                      stem_of(w, effect), w->suffix);
        const char *index = effect->index ? job_format(w->job, "[%s]", effect->index->name) : "";
        writing_line(w, &w->priors, describe(w, effect),
                     effect->has_reference ? "%s%s ~ reference(normal(%s));" : "%s%s ~ normal(%s);",
                     name, index,
                     predictor_location(w, effect, effect->holds_location ? location : 0));
        add_summand(w, job_format(w->job, "%s%s", name, index), effect);
        double centre = effect->slopes.count ? effect->slopes.items->centre : 0;
        if (is_intercept(effect))
            text_append(w->job, &at_zero, "%s", name);
        else if (centre != 0 && at_zero.length)
            text_append(w->job, &at_zero, " %c %s * %s", centre > 0 ? '-' : '+',
                        spell_number(d, fabs(centre)), name);
    }
    if (is_centred && is_simple && at_zero.length && effects.count <= WRITING_MOST_SUMMANDS)
        writing_line(w, &w->priors, "Where the numbers are 0.", "%s = %s;",
                     spell_name(d, "intercept%s", w->suffix), text_string(&at_zero));
}

static void write_correlated(model_writer *w, const draft_block *block, name_list spreads) {
    drafting *d = w->d;
    const char *group = block->group->name;
    const char *root = spell_name(d, "L_%s%s", group, w->suffix),
               *name = spell_name(d, "u_%s%s", group, w->suffix);
    const char *correlation = spell_name(d, "cor_%s%s", group, w->suffix);
    writing_line(w, &w->priors, NULL, "cholesky_factor_corr[%zu] %s ~ lkj_corr_cholesky(1);",
                 spreads.count, root);
    writing_line(w, &w->priors, NULL,
                 "%s[%s] ~ multi_normal_cholesky(zeros_vector(%zu), diag_pre_multiply([%s]', %s));",
                 name, group, spreads.count, text_join(w->job, spreads), root);
    writing_line(w, &w->priors, NULL,
                 spreads.count == 2 ? "%s = %s[2, 1];"
                                    : "%s = multiply_lower_tri_self_transpose(%s);",
                 correlation, root);
    for (size_t e = 0; e < block->effects.count; e++)
        add_summand(w, job_format(w->job, "%s[%s, %zu]", name, group, e + 1),
                    &block->effects.items[e]);
}

static void write_group(model_writer *w, const draft_block *block) {
    drafting *d = w->d;
    const char *group = block->group->name;
    bool is_correlated = block->is_correlated && block->effects.count > 1;
    writing_comment(w, &w->priors, true, "How the %zu levels of %s differ%s.",
                    block->group->levels.count, block->group->title,
                    block->effects.count == 1 ? ""
                    : is_correlated           ? ", in ways that are correlated"
                                              : ", in ways that are independent");
    name_list spreads = {0};
    for (size_t e = 0; e < block->effects.count; e++) {
        const draft_effect *effect = &block->effects.items[e];
        const char *stem = stem_of(w, effect),
                   *spread = spell_name(d, "sd_%s%s%s", group, stem, w->suffix);
        const char *comment =
            *stem ? job_format(w->job, "In the effect of %s.", effects_title(d, effect))
            : block->effects.count > 1 ? job_format(w->job, "In the intercept%s.",
                                                    describe_place(w, block->effects, effect))
                                       : NULL;
        writing_line(w, &w->priors, comment, "%s ~ half_normal(%s);", spread,
                     writing_scale(w, SPREAD_WIDTH * predictor_scale(d) * effect->reach));
        LIST_PUSH(w->job, spreads, spread);
        if (is_correlated)
            continue;
        const char *own =
            job_format(w->job, "%s[%s]", spell_name(d, "u_%s%s%s", group, stem, w->suffix), group);
        writing_line(w, &w->priors, NULL, "%s ~ normal(0, %s);", own, spread);
        add_summand(w, own, effect);
    }
    if (is_correlated)
        write_correlated(w, block, spreads);
}

static void write_smooth(model_writer *w, const draft_smooth *smooth) {
    drafting *d = w->d;
    const draft_number *input = smooth->input->numbers.items,
                       *by = smooth->by ? smooth->by->numbers.items : NULL;
    const draft_column *factor = smooth->by ? smooth->by->factor : NULL;
    const char *stem = job_format(w->job, "%s%s%s%s", input->stem, smooth->by ? "_" : "",
                                  by       ? by->stem
                                  : factor ? factor->name
                                           : "",
                                  w->suffix);
    const char *bend = spell_name(d, "bend_%s", stem), *name = spell_name(d, "s_%s", stem);
    double scale = predictor_scale(d);
    if (by) {
        draft_moments m = numbers_moments(by->values, d->row_count);
        scale /= by->is_switch ? 1 : hypot(m.mean, m.sd);
    }
    writing_comment(w, &w->priors, true,
                    "A smooth curve in %s%s%s. The data decide how much it bends.", input->title,
                    by       ? ", for the effect of "
                    : factor ? ", for each "
                             : "",
                    by       ? by->title
                    : factor ? factor->title
                             : "");
    writing_line(w, &w->priors, NULL, "%s ~ half_normal(%s);", bend,
                 writing_scale(w, SPREAD_WIDTH * scale));
    writing_line(w, &w->priors, NULL, "%s ~ smooth(%s, %s, %s%s%s);", name, input->code,
                 writing_scale(w, COEFFICIENT_WIDTH * scale), bend, factor ? ", " : "",
                 factor ? factor->name : "");
    text_push(w->job, &w->summands, "%s%s%s", name, by ? " * " : "",
              by ? spell_operand(d, by, BINDS_AS_POWER) : "");
}

void predictor_write(model_writer *w, double location) {
    const drafting *d = w->d;
    w->summands = (name_list){0};
    write_fixed(w, location);
    for (size_t i = 0; i < d->smooths.count; i++)
        write_smooth(w, &d->smooths.items[i]);
    for (size_t i = 0; i < d->groups.count; i++)
        if (d->groups.items[i].effects.count)
            write_group(w, &d->groups.items[i]);
    for (size_t i = 0; i < d->offsets.count; i++)
        LIST_PUSH(w->job, w->summands,
                  spell_operand(d, d->offsets.items[i]->numbers.items, BINDS_AS_PRODUCT));
}
