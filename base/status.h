#pragma once

typedef enum {
    RUN_OK,
    RUN_REJECT, /* Outside the support; the chain goes on. */
    RUN_FATAL   /* A bad index or size, fatal_error(), an interrupt, or no memory. */
} run_status;
