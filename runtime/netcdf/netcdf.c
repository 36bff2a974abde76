#include "runtime/netcdf/netcdf.h"

#include "base/path.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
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
    return array_file_new(job, memfd_create(program_name, MFD_CLOEXEC));
}

/* It is beside the command or the shared library that holds this code, or else on the PATH. */
static const char *find_program(job *job) {
    Dl_info information;
    struct link_map *object = NULL;
    dladdr1(program_name, &information, (void **)&object, RTLD_DL_LINKMAP);
    const char *holder = object && *object->l_name ? object->l_name : "/proc/self/exe";
    char *real = realpath(holder, job_alloc(job, PATH_MAX, 1));
    const char *beside = real ? job_format(job, "%s/%s", dirname(real), program_name) : NULL;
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
        error = posix_spawnp(child, words[0], &files, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&files);
    return error;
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
    if (pipe2(ends, O_CLOEXEC) != 0)
        return strerror(errno);
    int error = start(words, fileno(array_file->file), ends[1], &child);
    close(ends[1]);
    ssize_t got = 1;
    for (size_t length = 0; got > 0; length += (size_t)got)
        got = TEMP_FAILURE_RETRY(read(ends[0], answer + length, LONGEST_ANSWER - length));
    close(ends[0]);
    if (error)
        job_fail(job,
                 "error: cannot run %s, which reads and writes NetCDF files: %s\nIt belongs beside "
                 "mcmcc, or on the PATH.",
                 program_name, strerror(error));
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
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
