/* Outputs may sort, draw and search, which the algebra cannot follow, so they are tested
 * numerically: at every trial point, each value of the image must equal one of the point's own, or
 * its negative, to rounding error. A swap of components may also rename a label, and turn the
 * probability of one of two components into that of the other. */
#include "compiler/forms/symmetry/outputs.h"

#include "compiler/forms/symmetry/redrawn.h"
#include "runtime/diagnostics/ranking.h"

#include <gsl/gsl_sort_double.h>
#include <math.h>
#include <string.h>

/* Shares of a value. The far points are there to reach other branches, and at them probabilities
 * saturate, so that their logarithms keep few digits. */
#define NEAR_TOLERANCE 1e-9
#define FAR_TOLERANCE 1e-2
/* For a value such as 1 - p or sum(w) - 1, whose rounding error is that of larger ones. It shrinks
 * for a column that is always small. */
#define ABSOLUTE_TOLERANCE 1e-12
#define SIGNATURE_TOLERANCE 1e-6

typedef struct {
    job *job; /* For the result. */
    trials *t;
    size_t width;
    const model_variable **owners;
    const size_t *sorted; /* The columns by signature, which equal or opposite ones share. */
    double *signatures;   /* In that order. */
    double *sizes;        /* The greatest of each column, up to 1. */
    bool *is_settled;
    bool *is_redrawn; /* For each variable, under the present change. */
    /* Of the present change. */
    involution made;
    bool permutes, negates;
    size_t last_gap; /* Between the latest two columns that traded places. */
} matcher;

static double signature_of(const matcher *m, const double *rows, size_t column) {
    double sum = 0;
    for (size_t i = 0; i < m->t->near_count; i++) {
        double value = fabs(rows[i * m->width + column]);
        sum += isfinite(value) ? log1p(value) / sqrt((double)i + 2) : 0;
    }
    return sum;
}

/* Whether one column of the images is shift + sign * another of the rows. Far out, the order of a
 * sum can decide whether it overflows. */
static bool follows(const matcher *m, exchange e, double size) {
    const trials *t = m->t;
    for (size_t i = 0; i < t->count; i++) {
        double found = t->images[i * m->width + e.first];
        double wanted = e.shift + e.sign * t->rows[i * m->width + e.second];
        double share = i < t->near_count ? NEAR_TOLERANCE : FAR_TOLERANCE;
        if (!isfinite(found) || !isfinite(wanted)) {
            if (i < t->near_count && found != wanted && !(isnan(found) && isnan(wanted)))
                return false;
        } else if (fabs(found - wanted) > share * fabs(wanted) + ABSOLUTE_TOLERANCE * size +
                                              t->errors[i * m->width + e.second]) {
            return false;
        }
    }
    return true;
}

static bool try_exchange(matcher *m, exchange e) {
    double size = fmax(e.shift, m->sizes[e.second]);
    if (m->is_settled[e.second] || !follows(m, e, size) ||
        !follows(m, (exchange){e.second, e.first, e.sign, e.shift}, size))
        return false;
    m->is_settled[e.first] = m->is_settled[e.second] = true;
    if (e.first != e.second || e.sign < 0)
        LIST_PUSH(m->job, m->made.exchanges, e);
    m->last_gap = e.first == e.second ? m->last_gap : e.second - e.first;
    return true;
}

static bool try_partner(matcher *m, size_t column, size_t other) {
    return try_exchange(m, (exchange){column, other, 1, 0}) ||
           try_exchange(m, (exchange){column, other, -1, 0});
}

/* A partner in the same variable comes first, and then one with the same role. */
static bool find_partner(matcher *m, size_t column) {
    const model_variable *own = m->owners[column];
    size_t next = column + m->last_gap;
    if (next < m->width && m->owners[next] == own && try_partner(m, column, next))
        return true;
    double wanted = signature_of(m, m->t->images, column), room = SIGNATURE_TOLERANCE * wanted;
    size_t low = order_count_below(m->signatures, m->width, wanted - room);
    for (int distance = 0; distance < 3; distance++)
        for (size_t k = low; k < m->width && m->signatures[k] <= wanted + room; k++) {
            const model_variable *other = m->owners[m->sorted[k]];
            if ((other != own) + (other->role != own->role) == distance &&
                try_partner(m, column, m->sorted[k]))
                return true;
        }
    return false;
}

/* A single derived value such as `mu[1] > mu[2]` asks which image a draw is in, and relabelling
 * would destroy the answer. One value per row is a label, and so is the transform of a negated
 * weight. */
static bool may_rename(const matcher *m, const model_variable *variable) {
    if (variable->role == ROLE_PARAMETER)
        return true;
    return m->permutes &&
           (shape_size(&variable->shape) > 1 || (m->negates && !variable->is_integer));
}

/* Far out, probabilities underflow and tie, so only the near points say anything of a label. */
static bool is_renamed(const matcher *m, label_swap swap) {
    for (size_t at = swap.place; at < m->t->near_count * m->width; at += m->width)
        if (label_swap_apply(&swap, m->t->rows[at]) != m->t->images[at])
            return false;
    return true;
}

/* The first column that swaps two labels shows which they are. */
static void settle_labels(matcher *m, const model_variable *variable) {
    size_t end = variable->offset + shape_size(&variable->shape);
    label_swap swap = {0};
    bool is_known = false;
    for (size_t k = variable->offset; k < end && !is_known; k++)
        for (size_t at = k; at < m->t->near_count * m->width; at += m->width) {
            swap = (label_swap){k, {m->t->rows[at], m->t->images[at]}};
            if (swap.labels[0] == swap.labels[1])
                continue;
            is_known = is_renamed(m, swap);
            break;
        }
    swap = (label_swap){
        0, {fmin(swap.labels[0], swap.labels[1]), fmax(swap.labels[0], swap.labels[1])}};
    for (swap.place = variable->offset; is_known && swap.place < end; swap.place++)
        if (!m->is_settled[swap.place] && is_renamed(m, swap)) {
            m->is_settled[swap.place] = true;
            LIST_PUSH(m->job, m->made.label_swaps, swap);
        }
}

static bool settle_column(matcher *m, size_t column) {
    const model_variable *variable = m->owners[column];
    exchange same = {column, column, 1, 0};
    return m->is_settled[column] || try_partner(m, column, column) || find_partner(m, column) ||
           (may_rename(m, variable) && try_exchange(m, (exchange){column, column, -1, 1})) ||
           (variable->role != ROLE_PARAMETER && follows(m, same, 1));
}

static bool is_random(const matcher *m, const model_variable *variable) {
    return memchr(m->t->is_random + variable->offset, true, shape_size(&variable->shape)) != NULL;
}

/* A random variable either stays as it is for the same random numbers, or is drawn again. */
static bool settle_variable(matcher *m, size_t index) {
    const model_variable *variable = &m->t->model->variables[index];
    size_t first = variable->offset, end = first + shape_size(&variable->shape);
    if (is_random(m, variable)) {
        for (size_t k = first; k < end; k++)
            m->is_redrawn[index] |= !follows(m, (exchange){k, k, 1, 0}, 1);
        return true;
    }
    if (variable->is_integer && may_rename(m, variable))
        settle_labels(m, variable);
    for (size_t k = first; k < end; k++)
        if (!settle_column(m, k))
            return false;
    return true;
}

/* Turning p into 1 - p, with nothing else, neither permutes nor negates. */
static bool permutes_or_negates(const involution *change) {
    for (size_t i = 0; i < change->exchanges.count; i++)
        if (change->exchanges.items[i].shift == 0)
            return true;
    return false;
}

/* Returns false if the change is no relabelling. */
static bool match(matcher *m, const involution *change, involution *of_row, bool *is_redrawn) {
    const model *model = m->t->model;
    if (!trials_move(m->t, change))
        return false;
    m->made = (involution){0};
    m->permutes = involution_permutes(change);
    m->negates = false;
    for (size_t i = 0; i < change->exchanges.count; i++)
        m->negates |= change->exchanges.items[i].sign < 0;
    memset(m->is_redrawn, false, model->variable_count);
    for (size_t v = 0; v < model->variable_count; v++)
        memset(m->is_settled + model->variables[v].offset, is_random(m, &model->variables[v]),
               shape_size(&model->variables[v].shape));
    for (size_t v = 0; v < model->variable_count; v++)
        if (!settle_variable(m, v))
            return false;
    for (size_t v = 0; v < model->variable_count; v++)
        is_redrawn[v] |= m->is_redrawn[v];
    *of_row = m->made;
    return permutes_or_negates(of_row) && redrawn_look_alike(m->t, change, m->is_redrawn);
}

static involution copy_involution(job *job, involution change) {
    involution copy = {0};
    LIST_PUSH_ALL(job, copy.exchanges, change.exchanges.items, change.exchanges.count);
    LIST_PUSH_ALL(job, copy.label_swaps, change.label_swaps.items, change.label_swaps.count);
    return copy;
}

/* The swaps of a group may be relabellings although its flips are not. */
static void keep_group(matcher *m, label_group group, bool *is_redrawn) {
    symmetries *result = m->t->all;
    size_t size = label_group_size(&group), variable_count = m->t->model->variable_count;
    involution *of_state = JOB_ARRAY(m->job, involution, size);
    involution *of_row = JOB_ARRAY(m->job, involution, size);
    bool *would_redraw = job_copy(m->t->job, is_redrawn, variable_count, sizeof(bool));
    size_t matched = 0;
    for (; matched < size && match(m, &group.generators[matched], &of_row[matched], would_redraw);
         matched++)
        of_state[matched] = copy_involution(m->job, group.generators[matched]);
    if (matched == 0 || matched + 1 < group.label_count)
        return;
    group.has_flips &= matched == size;
    memcpy(is_redrawn, would_redraw, variable_count * sizeof(bool));
    LIST_PUSH(m->job, result->of_state,
              (label_group){group.label_count, group.has_flips, of_state});
    LIST_PUSH(m->job, result->of_row, (label_group){group.label_count, group.has_flips, of_row});
}

void outputs_keep_groups(job *job, struct job *scratch, const symmetry_request *request,
                         const unknowns *unknowns, label_groups groups, symmetries *result) {
    const model *model = request->model;
    size_t width = model->output_count;
    matcher m = {.job = job,
                 .t = trials_new(scratch, request, unknowns, groups, result),
                 .width = width,
                 .owners = JOB_ARRAY(scratch, const model_variable *, width),
                 .signatures = JOB_ARRAY(scratch, double, width),
                 .sizes = JOB_ARRAY(scratch, double, width),
                 .is_settled = JOB_ARRAY(scratch, bool, width),
                 .is_redrawn = JOB_ARRAY(scratch, bool, model->variable_count)};
    if (!m.t)
        return;
    for (const model_variable *v = model->variables; v < model->variables + model->variable_count;
         v++)
        for (size_t k = v->offset; k < v->offset + shape_size(&v->shape); k++) {
            m.owners[k] = v;
            m.signatures[k] = signature_of(&m, m.t->rows, k);
        }
    for (size_t i = 0; i < m.t->count * width; i++)
        m.sizes[i % width] = fmin(fmax(m.sizes[i % width], fabs(m.t->rows[i])), 1);
    m.sorted = order_by_keys(scratch, m.signatures, width).items;
    gsl_sort(m.signatures, 1, width);
    bool *is_redrawn = JOB_ARRAY(scratch, bool, model->variable_count);
    for (size_t g = 0; g < groups.count; g++)
        keep_group(&m, groups.items[g], is_redrawn);
    for (size_t k = 0; k < width; k++)
        if (is_redrawn[m.owners[k] - model->variables])
            LIST_PUSH(job, result->redrawn, k);
}
