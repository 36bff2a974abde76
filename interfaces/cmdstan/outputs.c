/* The files that the tools write. Like any other result of mcmcc, each is closed to whoever cannot
 * read one of its inputs. It is made for its owner alone and then opened up, so that nobody else
 * can get hold of it in between. */
#include "base/files.h"
#include "base/privacy.h"
#include "interfaces/cmdstan/tools.h"

#include <string.h>
#include <unistd.h>

static void require_written(job *job, const char *path, int cause) {
    if (cause)
        job_fail(job, "%s: error: cannot write the file: %s", path, strerror(cause));
}

static privacy privacy_of(const tool *tool) {
    privacy limits = {0};
    for (size_t i = 0; i < tool->inputs.count; i++)
        privacy_add(tool->job, &limits, tool->inputs.items[i]);
    return limits;
}

static FILE *create(const char *path, mode_t mode, privacy limits) {
    mode_t mask = umask(S_IRWXG | S_IRWXO);
    FILE *file = files_create(path);
    umask(mask);
    if (file)
        (void)fchmod(fileno(file), mode & ~mask & ~privacy_denied(limits, path));
    return file;
}

void tool_spare_inputs(tool *tool, const char *path) {
    struct stat output, input;
    if (stat(path, &output) != 0 || !S_ISREG(output.st_mode))
        return;
    for (size_t i = 0; i < tool->inputs.count; i++)
        if (stat(tool->inputs.items[i], &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            job_fail(tool->job, "%s: error: the output would replace the input %s", path,
                     tool->inputs.items[i]);
}

void tool_restrict(tool *tool, const char *path) {
    privacy limits = privacy_of(tool);
    struct stat status;
    if (limits.count == 0)
        return;
    if (lstat(path, &status) != 0)
        require_written(tool->job, path, files_close(create(path, DEFFILEMODE, limits)));
    else if (S_ISREG(status.st_mode))
        require_written(tool->job, path, privacy_enforce(limits, path));
}

void tool_write(tool *tool, const char *path, const char *text) {
    tool_restrict(tool, path);
    FILE *file = fopen(path, "we");
    if (file)
        (void)fputs(text, file);
    require_written(tool->job, path, files_close(file));
}

/* A running chain may still be reading the old file, so the new one takes its place whole. */
void tool_replace(tool *tool, const char *path, const char *bytes, size_t length,
                  bool is_executable) {
    const char *staged = job_format(tool->job, "%s.%ld.part", path, (long)getpid());
    FILE *file = create(staged, is_executable ? ACCESSPERMS : DEFFILEMODE, privacy_of(tool));
    if (file)
        (void)fwrite(bytes, 1, length, file);
    require_written(tool->job, path, files_commit(file, staged, path, false));
}
