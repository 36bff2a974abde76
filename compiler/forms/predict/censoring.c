/* What the data say of each censored value, for the predictive checks. */
#include "compiler/forms/predict/distributions.h"
#include "compiler/forms/predict/marks.h"
#include "compiler/forms/predict/predict.h"

#include <math.h>

enum { END_COUNT = 3 };

static void mark_piece(lowering *l, density_piece *p, void *context) {
    const term *current = context;
    if (current->is_restated) {
        ast_density_parts parts = current->parts;
        const value *ends[END_COUNT] = {p->arguments[parts.count], p->arguments[parts.count + 1],
                                        parts.lower ? p->arguments[parts.lower]
                                                    : value_of(l, ir_real(&l->b, -INFINITY))};
        for (int k = 0; k < END_COUNT; k++)
            value_put(l, p->companions[k], NULL, value_scalar(l, ends[k], IR_REAL));
        return;
    }
    const value *ends = distribution_ends(l, (distribution_use){current, .piece = p});
    for (int k = 0; k < END_COUNT; k++)
        value_put(l, p->companions[k], NULL, value_element(l, ends, VALUES(ir_int(&l->b, k))));
}

static void mark_ends(lowering *l, const term *term, density_piece whole) {
    pieces_visit(l, whole, NULL, mark_piece, (void *)term);
}

static bool is_censored(const term *term) {
    return term->parts.is_censored;
}

const draw_function *predict_censoring(const outcome_tables *all) {
    return marks_function(all, (marking){END_COUNT, NAN, is_censored, mark_ends});
}
