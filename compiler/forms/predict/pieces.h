/* A density, taken apart into the terms that it sums: one for each number, or for each vector of a
 * multivariate distribution. */
#pragma once

#include "compiler/forms/predict/model_info.h"

enum { PIECE_MOST_COMPANIONS = 5 };

typedef struct {
    const ast_expression *call; /* For a regression form, that of the distribution inside it. */
    const value **arguments;
    ast_type *types;
    size_t count;
    ir_node *index;   /* Among the terms, or NULL if there is only one. */
    bool is_member;   /* The arguments are members of the arrays that the call takes. */
    bool is_repeated; /* Every term has the same outcome. */
    /* Values with the shape of the outcome, or NULL. They are indexed along with it. */
    const value *companions[PIECE_MOST_COMPANIONS];
} density_piece;

typedef void piece_visitor(lowering *l, density_piece *piece, void *context);

/* The caller sets the call, its count of operands and the companions. If the outcome is not NULL,
 * it takes the place of the first operand. */
void pieces_visit(lowering *l, density_piece p, const value *outcome, piece_visitor *visit,
                  void *context);
ir_node *piece_density(lowering *l, const density_piece *piece);
