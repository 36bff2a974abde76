/* A kernel for one family of models, with a warm-up of its own. All the chains use it or none does,
 * and NUTS takes over if it fails. */
#pragma once

#include "runtime/ensemble/warmup.h"

typedef struct {
    transition *move;
    warmup_stage stage; /* That of all its rounds of warm-up. */
    bool (*advance)(warmup *warmup);
    /* Saves or loads what warm-up has learned. A load first gives the chains their contexts. */
    void (*transfer)(archive *archive, warmup *warmup);
    const char *description; /* For the details of a fit. */

    /* The rest are optional. */

    /* Sets how often the chains make long moves, if they have any. */
    void (*thin_long_moves)(const ensemble *ensemble);
    /* Whether far fewer draws than usual would meet the limits on R-hat and ESS. */
    bool (*needs_few_draws)(const ensemble *ensemble);
    bool fails_if_slow; /* Its draws should be nearly independent, so slow ones have stuck. */
} special_kernel;

static inline bool special_kernel_is_used(const special_kernel *kernel, const ensemble *ensemble) {
    return ensemble->members[0].chain->kernel.move == kernel->move;
}
