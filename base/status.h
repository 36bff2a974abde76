#pragma once

typedef enum {
    RUN_OK,
    RUN_REJECT, /* Outside the support; the chain goes on. */
    RUN_FATAL,  /* A bad index or size, fatal_error(), an interrupt, or no memory. */
    /* The model allows a draw, but it cannot be computed. Only predictions tell this from a
     * rejection, since drawing again would change their distribution. */
    RUN_UNDEFINED
} run_status;
