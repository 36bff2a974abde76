/* MPI's default handler ends the job at any error, such as a lost rank, so no call here fails. */
#include "interfaces/mpi/module.h"

#include <mpi.h>

enum { MOST_BYTES_A_MESSAGE = 1 << 30 };

static void share(void *context, int sender, void *bytes, size_t size) {
    (void)context;
    for (size_t done = 0; done < size; done += MOST_BYTES_A_MESSAGE)
        MPI_Bcast((char *)bytes + done,
                  size - done < MOST_BYTES_A_MESSAGE ? (int)(size - done) : MOST_BYTES_A_MESSAGE,
                  MPI_BYTE, sender, MPI_COMM_WORLD);
}

static void add(void *context, double *values, size_t count) {
    const mc_team *team = context;
    MPI_Reduce(team->rank == 0 ? MPI_IN_PLACE : values, values, (int)count, MPI_DOUBLE, MPI_SUM, 0,
               MPI_COMM_WORLD);
}

static bool join(mc_team *team) {
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    *team = (mc_team){.context = team, .share = share, .add = add};
    MPI_Comm_rank(MPI_COMM_WORLD, &team->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &team->size);
    return level >= MPI_THREAD_SERIALIZED;
}

static void leave(void) {
    MPI_Finalize();
}

static void abandon(int status) {
    MPI_Abort(MPI_COMM_WORLD, status);
}

MC_API const mpi_module mcmcc_mpi_module = {join, leave, abandon};
