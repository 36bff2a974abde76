/* What the long moves and the alternating kernel share. */
#pragma once

#include "runtime/marginal/dilation.h"
#include "runtime/marginal/latent_view.h"
#include "runtime/marginal/transport.h"

struct transport {
    const exploration *exploration;
    const indicators *indicators;
    const guide *guide;
    chain *chain;
    laplace_space *space;
    latent_view *view; /* NULL if the latent values are normal. */
    laplace *fit, *proposed;
    /* The first is NULL unless the fit is current. */
    const latent_point *warm_start, *proposed_warm_start;
    double *whitened;
    dilation *dilation; /* NULL unless a scan was corrected. */
    point *trial;
    double long_chance, tries, accepts;
    bool forgoes_gradient; /* The kernel beside its long moves reads none. */
    bool uses_slices, has_moved;

    guidance guidance;
    double joint_rate, joint_moves_due;
    hyper_vector shift; /* Of the joint proposals, from where the scans put them. */
    /* Under a guide the whitened values are kept from one iteration to the next, and so is the
     * force on them in the view. */
    bool keeps_whitened, has_force;
    char apart_from_next[CACHE_LINE];
};

/* Fits the approximation at the chain's point, and whitens its latent values. */
bool transport_pick_up(transport *c, size_t peak);

void transport_flip_indicators(transport *c);
void transport_dilate(transport *c);
/* A long move along each scan of one peak, each followed by a slice move with that chance. */
void transport_move_hyperparameters(transport *c, double slice_chance);
/* One proposal from the guide, after the latent values have been picked up. */
void transport_move_jointly(transport *c);

/* Whether the latent values move by an independent draw, and not along a trajectory. */
static inline bool transport_redraws(const transport *transport) {
    return transport->guidance == GUIDE_USED ? transport->guide->stand_in.is_nearly_exact
                                             : !transport->view;
}

/* Whether an accepted move leaves the gradient in the chain's point, for the next trajectory. */
static inline bool transport_keeps_gradient(const transport *transport) {
    return transport->guidance == GUIDE_USED && !transport_redraws(transport);
}

static inline bool transport_passes(const transport *transport, double log_ratio) {
    return log(random_uniform(&transport->chain->random)) < log_ratio;
}
