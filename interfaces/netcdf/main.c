#include "interfaces/netcdf/program.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    job *job;
    char *
        *words; /* The caller's version, "read" or "write", the path, and for reading the groups. */
} request;

static void serve(void *argument) {
    const request *call = argument;
    if (strcmp(call->words[0], MCMCC_VERSION) != 0)
        job_fail(call->job, "mcmcc-netcdf has version %s, but mcmcc has %s; install them together",
                 MCMCC_VERSION, call->words[0]);
    H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    H5PLset_loading_state(0);
    array_file *array_file = array_file_new(call->job, STDIN_FILENO);
    if (call->words[3])
        read_file(array_file, call->words[2], call->words[3]);
    else
        write_file(array_file, call->words[2]);
}

int main(int count, char **arguments) {
    bool reads = count == 5 && strcmp(arguments[2], "read") == 0;
    if (!reads && !(count == 4 && strcmp(arguments[2], "write") == 0)) {
        (void)fputs("mcmcc runs this program to read and write NetCDF files.\n"
                    "Use 'mcmcc export FIT --to netcdf' or 'mcmcc summary FILE.nc'.\n",
                    stderr);
        return 2;
    }
    /* A file that is too large is then an ordinary failed write. */
    (void)signal(SIGXFSZ, SIG_IGN);
    /* Ctrl-C ends the caller at once, so a writer lives on to remove the unwanted file. */
    (void)signal(SIGPIPE, SIG_IGN);
    if (!reads)
        (void)signal(SIGINT, SIG_IGN);
    request call = {job_new(), arguments + 1};
    bool is_done = call.job && job_run(call.job, serve, &call);
    const char *fault = call.job ? job_error(call.job) : "out of memory", *lead = "error: ";
    fault += strncmp(fault, lead, strlen(lead)) == 0 ? strlen(lead) : 0;
    (void)fputs(is_done ? ARRAY_FILE_DONE : fault, stdout);
    if (fflush(stdout) != 0 && !reads)
        (void)unlink(arguments[3]);
    job_free(call.job);
    return !is_done;
}
