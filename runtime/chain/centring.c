#include "runtime/chain/centring.h"

#include "base/vector.h"

#include <math.h>
#include <string.h>

/* The derivatives of one link's element. */
typedef struct {
    double by_coordinate;
    double by_location; /* Also the derivative of the log Jacobian by the log scale. */
    double by_log_scale;
    double mean;
} link_slopes;

_Static_assert(sizeof(link_slopes) == CENTRING_VECTORS * sizeof(double), "one for each element");

/* What one link hands to the next: most share a scale, and a product saves a log for each. */
typedef struct {
    double log_scale, prior_precision;
    double product, log_sum;
} centring_sweep;

static const centring_sweep sweep_start = {.prior_precision = 1, .product = 1};

/* Leaves in by_log_scale only the part that comes from the mean. */
static inline link_slopes condition(centring_sweep *sweep, const centring_link *link,
                                    const double *position) {
    double log_scale = affine_value(&link->log_scale, position);
    if (log_scale != sweep->log_scale) {
        sweep->log_scale = log_scale;
        sweep->prior_precision = exp(-2 * log_scale);
    }
    double location = affine_value(&link->location, position);
    double variance = 1 / (sweep->prior_precision + link->precision);
    double shift = (link->pull - link->precision * location) * variance;
    double prior_share = sweep->prior_precision * variance;
    sweep->product *= variance;
    if (!(sweep->product > 1e-100 && sweep->product < 1e100)) {
        sweep->log_sum += log(sweep->product);
        sweep->product = 1;
    }
    return (link_slopes){sqrt(variance), prior_share, 2 * prior_share * shift, location + shift};
}

static double log_jacobian(const centring_sweep *sweep) {
    return 0.5 * (sweep->log_sum + log(sweep->product));
}

double centring_apply(const centring *centring, const double *coordinates, double *position,
                      double *scratch) {
    link_slopes *slopes = (link_slopes *)scratch;
    centring_sweep sweep = sweep_start;
    memcpy(position, coordinates, centring->stride * sizeof *position);
    for (size_t k = 0; k < centring->link_count; k++) {
        const centring_link *link = &centring->links[k];
        link_slopes found = condition(&sweep, link, position);
        double deviation = found.by_coordinate * coordinates[link->element];
        position[link->element] = found.mean + deviation;
        found.by_log_scale += found.by_location * deviation;
        slopes[k] = found;
    }
    return log_jacobian(&sweep);
}

double centring_invert(const centring *centring, const double *position, double *coordinates,
                       double *scratch) {
    link_slopes *slopes = (link_slopes *)scratch;
    centring_sweep sweep = sweep_start;
    memcpy(coordinates, position, centring->stride * sizeof *position);
    for (size_t k = 0; k < centring->link_count; k++) {
        const centring_link *link = &centring->links[k];
        link_slopes found = condition(&sweep, link, position);
        double deviation = position[link->element] - found.mean;
        coordinates[link->element] = deviation / found.by_coordinate;
        found.by_log_scale += found.by_location * deviation;
        slopes[k] = found;
    }
    return log_jacobian(&sweep);
}

static inline void spread(const affine_map *function, double adjoint, double *gradient) {
    for (size_t k = 0; k < function->input_count; k++)
        gradient[function->inputs[k].element] += function->inputs[k].weight * adjoint;
}

void centring_pull_back(const centring *centring, const double *scratch, const double *gradient,
                        double *pulled) {
    const link_slopes *slopes = (const link_slopes *)scratch;
    memcpy(pulled, gradient, centring->stride * sizeof *pulled);
    for (size_t k = centring->link_count; k-- > 0;) {
        const centring_link *link = &centring->links[k];
        double adjoint = pulled[link->element];
        pulled[link->element] = adjoint * slopes[k].by_coordinate;
        spread(&link->location, adjoint * slopes[k].by_location, pulled);
        spread(&link->log_scale, adjoint * slopes[k].by_log_scale + slopes[k].by_location, pulled);
    }
}

static void transfer_affine(archive *archive, affine_map *function, size_t dimension) {
    archive_real(archive, &function->constant);
    function->input_count = archive_length(archive, function->input_count, 2);
    if (archive->is_loading)
        function->inputs = JOB_ARRAY(archive->job, affine_input, function->input_count);
    for (size_t k = 0; k < function->input_count; k++) {
        affine_input *input = (affine_input *)&function->inputs[k];
        ARCHIVE_COUNT(archive, input->element, dimension - 1);
        archive_real(archive, &input->weight);
    }
}

void centring_transfer(archive *archive, centring *centring, size_t dimension) {
    ARCHIVE_COUNT(archive, centring->link_count, dimension);
    if (archive->is_loading) {
        centring->stride = vector_stride(dimension);
        centring->links = JOB_ARRAY(archive->job, centring_link, centring->link_count);
    }
    for (size_t k = 0; k < centring->link_count; k++) {
        centring_link *link = (centring_link *)&centring->links[k];
        ARCHIVE_COUNT(archive, link->element, dimension - 1);
        transfer_affine(archive, &link->location, dimension);
        transfer_affine(archive, &link->log_scale, dimension);
        archive_real(archive, &link->precision);
        archive_real(archive, &link->pull);
    }
}
