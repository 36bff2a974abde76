/* Sorts the additions to the density into products and general terms. */
#pragma once

#include "compiler/forms/latent/affine_rows.h"
#include "compiler/forms/latent/templates.h"

enum { TERM_MOST_PARTS = 6 };

/* How a term reads the latent values. The core is the affine node that is left of each use when
 * offsets and scales are taken off, and the predictor is as much as all the uses have in common. */
typedef struct {
    int32_t core;
    symbolic predictor;
} predictor_use;

typedef struct {
    predictor_use use;
    symbolic parts[TERM_MOST_PARTS];
    size_t count;
} general_term;

typedef struct {
    latent_graph *g;
    expander expander;
    row_list rows, predictors;
    LIST(latent_product) products;
    template_set templates;
    LIST(symbolic) pending; /* The additions that are yet to be sorted. */

    int32_t constant_row;
    LIST(symbolic) linear_parts;
    LIST(general_term) open_terms;
} term_sorter;

/* The rows and the products are made in the job. */
term_sorter *term_sorter_new(job *job, latent_graph *g);

/* Sorts all but the first pending additions. Returns whether the rows now name a node, which is
 * then among so many that will last. */
bool term_sorter_flush(term_sorter *s, size_t first, size_t lasting_nodes);
