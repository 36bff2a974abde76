#include "interfaces/cli/ranks.h"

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

bool ranks_are_launched(void) {
    const char *size = getenv("OMPI_COMM_WORLD_SIZE");
    if (!size && !getenv("PMIX_RANK"))
        return false;
    size = size ? size : getenv("SLURM_STEP_NUM_TASKS");
    return !size || strcmp(size, "1") != 0;
}

/* $ORIGIN would be the folder of any library that wraps dlopen, as a sanitizer does. Open MPI's own
 * plug-ins need the module's symbols. */
static void *load_beside_program(const char *name) {
    char program[PATH_MAX] = "", path[2 * PATH_MAX];
    bool is_known = readlink("/proc/self/exe", program, sizeof program - 1) > 0;
    (void)snprintf(path, sizeof path, "%s/%s", is_known ? dirname(program) : "$ORIGIN", name);
    return dlopen(path, RTLD_NOW | RTLD_GLOBAL);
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
    if (!ranks_are_launched())
        return run(command);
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
