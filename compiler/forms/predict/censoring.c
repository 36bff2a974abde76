/* What the data say of each censored value, for the predictive checks. */
#include "compiler/forms/predict/distributions.h"
#include "compiler/forms/predict/outcome_tables.h"
#include "compiler/forms/predict/predict.h"
#include "compiler/forms/predict/query.h"

#include <math.h>

enum { END_COUNT = 3 };

typedef struct {
    const outcome_tables *all;
    query query;
    slice slice;
    const term *current;
} end_marker;

static void mark_piece(lowering *l, density_piece *p, void *context) {
    const end_marker *m = context;
    if (m->current->is_restated) {
        ast_density_parts parts = m->current->parts;
        const value *ends[END_COUNT] = {p->arguments[parts.count], p->arguments[parts.count + 1],
                                        parts.lower ? p->arguments[parts.lower]
                                                    : value_of(l, ir_real(&l->b, -INFINITY))};
        for (int k = 0; k < END_COUNT; k++)
            value_put(l, p->companions[k], NULL, value_scalar(l, ends[k], IR_REAL));
        return;
    }
    const value *ends = distribution_ends(l, (distribution_use){m->current, .piece = p});
    for (int k = 0; k < END_COUNT; k++)
        value_put(l, p->companions[k], NULL, value_element(l, ends, VALUES(ir_int(&l->b, k))));
}

static bool mark_term(lowering *l, const ast_statement *statement) {
    end_marker *m = l->context;
    const term *term = m->current = slice_find_root(&m->slice, statement);
    if (!term)
        return false;
    const model_info *info = m->all->info;
    size_t offset = m->all->outcomes.items[outcome_tables_find_outcome(info, term->subject)].offset;
    value *shape = value_shape(l, model_info_shape(info, term->subject));
    shape->type = IR_REAL;
    density_piece whole = {.call = term->call, .count = term->call->operands.count};
    for (size_t k = 0; k < END_COUNT; k++)
        whole.companions[k] =
            density_locate(l, term->call->operands.items[0],
                           saved_place(l, shape, m->query.values, offset + k * m->all->width));
    pieces_visit(l, whole, NULL, mark_piece, m);
    return true;
}

const draw_function *predict_censoring(const outcome_tables *all) {
    const model_info *info = all->info;
    end_marker m = {all, .slice = model_info_slice(info)};
    for (const term *each = info->terms.items; each < info->terms.items + info->terms.count;
         each++) {
        size_t outcome = outcome_tables_find_outcome(info, each->subject);
        if (each->parts.is_censored && outcome != SIZE_MAX && !all->outcomes.items[outcome].refusal)
            LIST_PUSH(info->job, m.slice.roots, *each);
    }
    if (m.slice.roots.count == 0)
        return NULL;
    m.query = query_begin(info, END_COUNT * all->width, 1);
    slice_cut(&m.slice, info->body);
    query_fill(&m.query, NAN);
    query_lower(&m.query, &m.slice, mark_term, &m);
    return query_finish(&m.query);
}
