/* Partial non-centring, which removes funnels. An element x with the prior normal(m, s), and a
 * likelihood like exp(pull * x - precision * x^2 / 2), is sampled as its distance from the
 * conditional mean in conditional standard deviations. That is the non-centred form where s is
 * small, and close to the centred one where the data dominate. The map is triangular and its
 * Jacobian is included, so sampling is exact for any coefficients; they affect only mixing. */
#pragma once

#include "base/archive.h"

enum { CENTRING_VECTORS = 4 };

typedef struct {
    size_t element;
    double weight;
} affine_input;

/* A linear function of the position. */
typedef struct {
    double constant;
    const affine_input *inputs;
    size_t input_count;
} affine_map;

typedef struct {
    size_t element;
    affine_map location, log_scale;
    double precision, pull;
} centring_link;

/* A link reads no element that it or a later link sets. */
typedef struct {
    size_t stride;
    const centring_link *links;
    size_t link_count;
} centring;

static inline double affine_value(const affine_map *function, const double *position) {
    double value = function->constant;
    for (size_t k = 0; k < function->input_count; k++)
        value += function->inputs[k].weight * position[function->inputs[k].element];
    return value;
}

/* Both return the log Jacobian of the position by the coordinates, and leave in the scratch, which
 * has CENTRING_VECTORS vectors, what centring_pull_back needs. */
double centring_apply(const centring *centring, const double *coordinates, double *position,
                      double *scratch);
double centring_invert(const centring *centring, const double *position, double *coordinates,
                       double *scratch);

/* Turns the model's gradient into that of the coordinates' density, Jacobian included. */
void centring_pull_back(const centring *centring, const double *scratch, const double *gradient,
                        double *pulled);

void centring_transfer(archive *archive, centring *centring, size_t dimension);
