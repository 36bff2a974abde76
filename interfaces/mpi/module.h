/* The one part that links to MPI. The command loads it only under a launcher, so that other runs
 * need no MPI and do not wait for it to load. */
#pragma once

#include "mcmcc.h"

#define MPI_MODULE_FILE "mcmcc-mpi.so"
#define MPI_MODULE_SYMBOL "mcmcc_mpi_module"

typedef struct {
    /* Returns false if this MPI cannot take calls from several threads in turn. */
    bool (*join)(mc_team *team);
    /* Waits for the other ranks to leave too. */
    void (*leave)(void);
    /* Ends every rank. */
    void (*abandon)(int status);
} mpi_module;
