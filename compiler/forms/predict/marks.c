#include "compiler/forms/predict/marks.h"

#include "compiler/forms/predict/query.h"

typedef struct {
    const outcome_tables *all;
    marking marking;
    query query;
    slice slice;
} marker;

static bool mark_term(lowering *l, const ast_statement *statement) {
    const marker *m = l->context;
    const term *term = slice_find_root(&m->slice, statement);
    if (!term)
        return false;
    const model_info *info = m->all->info;
    size_t offset = m->all->outcomes.items[outcome_tables_find_outcome(info, term->subject)].offset;
    value *shape = value_shape(l, model_info_shape(info, term->subject));
    shape->type = IR_REAL;
    density_piece whole = {.call = term->call, .count = term->call->operands.count};
    for (size_t k = 0; k < m->marking.count; k++)
        whole.companions[k] =
            density_locate(l, term->call->operands.items[0],
                           saved_place(l, shape, m->query.values, offset + k * m->all->width));
    m->marking.mark(l, term, whole);
    return true;
}

const draw_function *marks_function(const outcome_tables *all, marking marking) {
    const model_info *info = all->info;
    marker m = {all, marking, .slice = model_info_slice(info)};
    for (const term *each = info->terms.items; each < info->terms.items + info->terms.count;
         each++) {
        size_t outcome = outcome_tables_find_outcome(info, each->subject);
        if (outcome != SIZE_MAX && !all->outcomes.items[outcome].refusal && marking.applies(each))
            LIST_PUSH(info->job, m.slice.roots, *each);
    }
    if (m.slice.roots.count == 0)
        return NULL;
    m.query = query_begin(info, marking.count * all->width, 1);
    slice_cut(&m.slice, info->body);
    query_fill(&m.query, marking.unmarked);
    query_lower(&m.query, &m.slice, mark_term, &m);
    return query_finish(&m.query);
}
