#include "interfaces/cli/ranks.h"

#include "base/platform/platform.h"
#include "interfaces/mpi/module.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Ranks often meet the same error, and then only rank 0 should report it. */
enum { SECONDS_LEFT_TO_LEADER = 2 };

typedef struct {
    const char *mark, *size; /* The variables that it sets for each rank. */
    bool is_joinable;
} launcher;

/* The first that is found counts, since one launcher may run inside another's job. */
static const launcher launchers[] = {
    {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", true},
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS", true},
    {"PMI_SIZE", "PMI_SIZE", false},                       /* MPICH, Intel MPI, and Slurm's PMI-2 */
    {"MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", false}, /* MVAPICH */
    {"MPI_LOCALNRANKS", "MPI_LOCALNRANKS", false},         /* MPICH with -pmi-port */
    {"PALS_LOCAL_SIZE", "PALS_LOCAL_SIZE", false},         /* Cray */
    {"SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_TASKS", false},
};

/* NULL for a process that is alone. So is one typed into the shell of `srun --pty`. */
static const launcher *find_launcher(void) {
    for (size_t i = 0; i < sizeof launchers / sizeof *launchers; i++) {
        const char *size = getenv(launchers[i].size);
        if (!getenv(launchers[i].mark))
            continue;
        bool is_typed =
            !launchers[i].is_joinable && getenv("SLURM_PTY_PORT") && !getenv("MPI_LOCALNRANKS");
        return is_typed || (size && strcmp(size, "1") == 0) ? NULL : &launchers[i];
    }
    return NULL;
}

/* PMIx states no size, and then only a rank above 0 knows that it has company. */
static bool has_other_ranks(const launcher *found) {
    const char *rank = getenv("PMIX_RANK");
    return getenv(found->size) || (rank && strcmp(rank, "0") != 0);
}

bool ranks_are_launched(void) {
    return find_launcher() != NULL;
}

static int refuse_launcher(const launcher *found) {
    (void)fprintf(stderr,
                  "error: mcmcc cannot join the other ranks of this launcher, which set %s, so "
                  "each would do all the work\n"
                  "Use Open MPI's mpirun, srun with PMIx, or one rank. For a separate run on "
                  "each rank, start it with 'env -u %s'.\n",
                  found->mark, found->mark);
    return EXIT_FAULT;
}

/* $ORIGIN would be the folder of any library that wraps dlopen, as a sanitizer does. Open MPI's own
 * plug-ins need the module's symbols. */
static void *load_beside_program(const char *name) {
    char program[PATH_MAX] = "", path[2 * PATH_MAX];
    bool is_known = platform_own_path(program);
    (void)snprintf(path, sizeof path, "%s/%s", dirname(program), name);
    return is_known ? dlopen(path, RTLD_NOW | RTLD_GLOBAL) : NULL;
}

/* Where it is installed, or where it was built. */
static const mpi_module *load_module(void) {
    void *library = load_beside_program(MPI_MODULE_FOLDER "/" MPI_MODULE_FILE);
    if (!library)
        library = load_beside_program(MPI_MODULE_FILE);
    return library ? dlsym(library, MPI_MODULE_SYMBOL) : NULL;
}

static bool has_leaders_arguments(const command *command, const mc_team *team) {
    uint64_t own = XXH3_64bits(command->entry->name, strlen(command->entry->name));
    for (int i = 0; i < command->argument_count; i++)
        own = XXH3_64bits_withSeed(command->arguments[i], strlen(command->arguments[i]), own);
    uint64_t leaders = own;
    team->share(team->context, 0, &leaders, sizeof leaders);
    return own == leaders;
}

static bool reads_standard_input(const command *command) {
    for (size_t i = 0; command->operands[i]; i++)
        if (strcmp(command->operands[i], "-") == 0)
            return true;
    return false;
}

bool ranks_is_follower(const command *command) {
    return command->team && command->team->rank > 0;
}

void ranks_let_leader_speak(const command *command) {
    if (!ranks_is_follower(command))
        return;
    for (unsigned left = SECONDS_LEFT_TO_LEADER; left > 0;)
        left = sleep(left);
    (void)fprintf(stderr, "On rank %d:\n", command->team->rank);
}

int ranks_run(command *command, int (*run)(struct command *)) {
    const launcher *found = find_launcher();
    if (!found)
        return run(command);
    if (!found->is_joinable)
        return refuse_launcher(found);
    const mpi_module *mpi = load_module();
    if (!mpi) {
        (void)fprintf(stderr,
                      "error: this mcmcc cannot run under MPI: %s\nBuild it from source with Open "
                      "MPI installed.\n",
                      dlerror());
        return EXIT_FAULT;
    }
    mc_team team;
    const char *fault = mpi->join(&team) ? NULL : "this MPI library does not allow threads";
    /* MPI starts a world of one when it cannot reach the launcher. */
    if (!fault && team.size == 1 && has_other_ranks(found)) {
        mpi->leave();
        return refuse_launcher(found);
    }
    if (!fault && !has_leaders_arguments(command, &team))
        fault = "every rank must be given the same command";
    if (!fault && team.size > 1 && reads_standard_input(command))
        fault = "standard input reaches only one rank, so give the data as a file";
    if (fault)
        (void)fprintf(stderr, "error: %s\n", fault);
    command->team = team.size > 1 ? &team : NULL;
    int status = fault ? EXIT_FAULT : run(command);
    (void)fflush(stdout);
    if (status != EXIT_DONE && status != EXIT_UNTRUSTED)
        mpi->abandon(status);
    mpi->leave();
    return status;
}
