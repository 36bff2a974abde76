#include "runtime/netcdf/netcdf.h"

#include "base/path.h"
#include "base/platform/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_ANSWER = 2000 };
static const char program_name[] = "mcmcc-netcdf";

bool netcdf_is_file(const char *path) {
    static const char signature[] = "\211HDF";
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (path_has_ending(path, ".nc"))
        return !exists || !S_ISDIR(status.st_mode);
    FILE *file = exists && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    char start[sizeof signature] = "";
    if (!file)
        return false;
    bool is_read = fread(start, sizeof start - 1, 1, file) == 1;
    (void)fclose(file);
    return is_read && strcmp(start, signature) == 0;
}

array_file *netcdf_new_array_file(job *job) {
    return array_file_new(job, platform_anonymous_file(program_name));
}

/* It is beside the command or the shared library that holds this code, or else on the PATH. */
static const char *find_program(job *job) {
    char *own = job_alloc(job, PATH_MAX, 1);
    const char *beside =
        platform_own_path(own) ? job_format(job, "%s/%s", dirname(own), program_name) : NULL;
    return beside && access(beside, X_OK) == 0 ? beside : program_name;
}

/* Returns zero or an errno. */
static int start(const char *const *words, int array_file_descriptor, int answer_file,
                 pid_t *child) {
    posix_spawn_file_actions_t files;
    int error = posix_spawn_file_actions_init(&files);
    if (error)
        return error;
    if (posix_spawn_file_actions_adddup2(&files, array_file_descriptor, STDIN_FILENO) ||
        posix_spawn_file_actions_adddup2(&files, answer_file, STDOUT_FILENO) ||
        posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0))
        error = ENOMEM;
    else
        error = posix_spawnp(child, words[0], &files, NULL, (char *const *)words,
                             platform_environment());
    posix_spawn_file_actions_destroy(&files);
    return error;
}

static void read_answer(int file, char *answer) {
    size_t length = 0;
    for (ssize_t got; (got = read(file, answer + length, LONGEST_ANSWER - length));) {
        if (got > 0)
            length += (size_t)got;
        else if (errno != EINTR)
            return;
    }
}

/* Returns NULL if the program did its work, and otherwise its answer, which is empty if it died.
 * The answer tells more than the exit status, which a host that ignores SIGCHLD never gets. */
static const char *run(array_file *array_file, const char *action, const char *path,
                       const char *groups) {
    job *job = array_file->job;
    const char *words[] = {find_program(job), MCMCC_VERSION, action, path, groups, NULL};
    char *answer = job_alloc(job, LONGEST_ANSWER + 1, 1);
    int ends[2], status = 0;
    pid_t child = 0;
    if (platform_pipe(ends) != 0)
        return strerror(errno);
    int error = start(words, fileno(array_file->file), ends[1], &child);
    close(ends[1]);
    read_answer(ends[0], answer);
    close(ends[0]);
    if (error)
        job_fail(job,
                 "error: cannot run %s, which reads and writes NetCDF files: %s\nIt belongs beside "
                 "mcmcc, or on the PATH.",
                 program_name, strerror(error));
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT)
        return "interrupted";
    return strcmp(answer, ARRAY_FILE_DONE) == 0 ? NULL : answer;
}

array_file *netcdf_read(job *job, const char *path, const char *groups) {
    array_file *array_file = netcdf_new_array_file(job);
    array_file->source_path = path;
    const char *fault = run(array_file, "read", path, groups);
    if (fault)
        job_fail(job, "%s: error: %s", path,
                 *fault ? fault : "the file is damaged: the HDF5 library could not get through it");
    return array_file;
}

void netcdf_write(array_file *array_file, output_file *file) {
    const char *fault = run(array_file, "write", output_file_staged(file), NULL);
    if (fault)
        output_file_fail(file, *fault ? fault : "the HDF5 library failed");
}
