#include "runtime/sparse/unknowns.h"

#include <string.h>

static inline double row_value(const latent_rows *rows, size_t row, const double *factors,
                               const double *unknowns) {
    double sum = 0;
    for (size_t at = rows->starts[row]; at < rows->starts[row + 1]; at++) {
        const latent_entry *entry = &rows->entries[at];
        sum += entry->number * factors[entry->factor] * unknowns[entry->unknown];
    }
    return sum;
}

double unknowns_stretch(const latent_form *form, const double *factors, size_t unknown) {
    if (form->elements.count == 0)
        return 1;
    const latent_entry *entry = form->elements.entries + form->elements.starts[unknown];
    while ((size_t)entry->unknown != unknown)
        entry++;
    return entry->number * factors[entry->factor];
}

/* The map is triangular, so each unknown follows from its element and the earlier ones. */
void unknowns_from_position(const latent_form *form, const double *factors, const double *position,
                            double *unknowns) {
    for (size_t k = 0; k < form->unknown_count; k++) {
        double value = position[form->latents[k]];
        if (form->elements.count) {
            unknowns[k] = 0;
            value = (value - row_value(&form->elements, k, factors, unknowns)) /
                    unknowns_stretch(form, factors, k);
        }
        unknowns[k] = value;
    }
}

void unknowns_to_position(const latent_form *form, const double *factors, const double *unknowns,
                          double *position) {
    for (size_t k = 0; k < form->unknown_count; k++)
        position[form->latents[k]] =
            form->elements.count ? row_value(&form->elements, k, factors, unknowns) : unknowns[k];
}

void unknowns_move_position(const latent_form *form, const double *factors, const double *unknowns,
                            const double *from, double *to) {
    for (size_t k = 0; k < form->unknown_count; k++)
        to[form->latents[k]] =
            from[form->latents[k]] + row_value(&form->elements, k, factors, unknowns);
}

void unknowns_pull_back(const latent_form *form, const double *factors, const double *gradient,
                        double *pulled) {
    const latent_rows *rows = &form->elements;
    memset(pulled, 0, (form->unknown_count + 1) * sizeof *pulled);
    for (size_t k = 0; k < form->unknown_count; k++) {
        double slope = gradient[form->latents[k]];
        if (rows->count == 0) {
            pulled[k] = slope;
            continue;
        }
        for (size_t at = rows->starts[k]; at < rows->starts[k + 1]; at++) {
            const latent_entry *entry = &rows->entries[at];
            pulled[entry->unknown] += entry->number * factors[entry->factor] * slope;
        }
    }
}

void unknowns_predict(const latent_form *form, const double *factors, const double *unknowns,
                      double *predictors) {
    for (size_t r = 0; r < form->predictors.count; r++)
        predictors[r] = row_value(&form->predictors, r, factors, unknowns);
}

static inline void add_row(const latent_rows *rows, size_t row, const double *factors,
                           double multiple, double *sums) {
    for (size_t at = rows->starts[row]; at < rows->starts[row + 1]; at++) {
        const latent_entry *entry = &rows->entries[at];
        sums[entry->unknown] += multiple * entry->number * factors[entry->factor];
    }
}

void unknowns_gradient(const latent_form *form, const double *factors, const double *unknowns,
                       const double *slopes, double *gradient) {
    const latent_rows *rows = &form->rows;
    memset(gradient, 0, (form->unknown_count + 1) * sizeof *gradient);
    for (const latent_product *p = form->products; p < form->products + form->product_count; p++) {
        size_t left = (size_t)p->left, right = (size_t)p->right;
        double weight = (left == right ? 2 : 1) * p->number * factors[p->factor];
        add_row(rows, left, factors, weight * row_value(rows, right, factors, unknowns), gradient);
        if (left != right)
            add_row(rows, right, factors, weight * row_value(rows, left, factors, unknowns),
                    gradient);
    }
    for (size_t r = 0; r < form->predictors.count; r++)
        add_row(&form->predictors, r, factors, slopes[r], gradient);
}
