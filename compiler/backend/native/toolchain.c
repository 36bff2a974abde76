#include "compiler/backend/native/toolchain.h"

#include "base/files.h"
#include "base/list.h"
#include "base/platform/platform.h"
#include "base/source.h"
#include "base/text.h"
#include "compiler/backend/native/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

enum { LONGEST_QUOTE = 200 };

/* The IR is optimised already, so little is asked of the compiler but to choose registers. */
static const char *const FLAGS[] = {"-O1",
                                    "-fexpensive-optimizations",
                                    "-std=gnu11",
                                    "-ffp-contract=off",
                                    "-fno-math-errno",
                                    "-fno-trapping-math",
                                    "-fwrapv",
                                    "-fno-strict-aliasing",
                                    "-fno-stack-protector",
                                    "-pipe",
                                    "-w",
                                    NULL};

void toolchain_find(job *job, toolchain *tools, const char *const *processor_flags) {
    tools->processor_flags = processor_flags;
    for (const char *at = getenv("PATH"); at && *at; at += *at == ':') {
        size_t length = strcspn(at, ":");
        const char *path = job_format(job, "%.*s/cc", (int)length, at);
        struct stat status;
        if (length > 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            access(path, X_OK) == 0) {
            tools->path = path;
            return;
        }
        at += length;
    }
    job_fail(job, "no C compiler was found (there is no `cc` on the PATH)");
}

static void push_all(job *job, name_list *list, const char *const *items) {
    for (; *items; items++)
        LIST_PUSH(job, *list, *items);
}

static name_list command(job *job, const toolchain *tools) {
    name_list words = {0};
    LIST_PUSH(job, words, tools->path);
    push_all(job, &words, FLAGS);
    push_all(job, &words, PLATFORM_LIBRARY_FLAGS);
    push_all(job, &words, tools->processor_flags);
    return words;
}

const char *toolchain_key(job *job, const toolchain *tools, const char *code) {
    struct stat status = {0};
    stat(tools->path, &status);
    text identity = {0};
    text_append(job, &identity, "%jd %jd", (intmax_t)status.st_size, (intmax_t)status.st_mtime);
    name_list words = command(job, tools);
    for (size_t i = 0; i < words.count; i++)
        text_append(job, &identity, " %s", words.items[i]);
    XXH128_hash_t hash = XXH3_128bits_withSeed(code, strlen(code),
                                               XXH3_64bits(identity.characters, identity.length));
    return job_format(job, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

/* The compiler's temporary files go in the folder, so none is left if it is stopped. */
static name_list environment(job *job, const char *folder) {
    name_list variables = {0};
    for (char **variable = platform_environment(); *variable; variable++)
        if (strncmp(*variable, "TMPDIR=", strlen("TMPDIR=")) != 0)
            LIST_PUSH(job, variables, *variable);
    text_push(job, &variables, "TMPDIR=%s", folder);
    LIST_PUSH(job, variables, NULL);
    return variables;
}

/* Starts it in a process group of its own, so that it can be stopped with all that it starts. */
static int spawn(pid_t *child, const char **words, const char **variables, const char *log) {
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    int error = 0;
    if (posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ||
        posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log, O_WRONLY | O_CREAT,
                                         S_IRUSR | S_IWUSR) ||
        posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO) ||
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP))
        error = ENOMEM;
    else
        error = posix_spawn(child, words[0], &files, &attributes, (char *const *)words,
                            (char *const *)variables);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return error;
}

/* Returns whether it succeeded. The child is reaped only under the lock, so that its number cannot
 * pass to another process while toolchain_cancel may use it. */
static bool run(job *job, toolchain *tools, name_list words, name_list variables, const char *log) {
    pid_t child = 0;
    pthread_mutex_lock(&tools->lock);
    int error = tools->is_cancelled ? ECANCELED : spawn(&child, words.items, variables.items, log);
    tools->running = error ? 0 : child;
    pthread_mutex_unlock(&tools->lock);
    if (error)
        job_fail(job, "the C compiler %s could not be started (%s)", tools->path, strerror(error));
    siginfo_t end = {0};
    while (waitid(P_PID, (id_t)child, &end, WEXITED | WNOWAIT) != 0 && errno == EINTR)
        continue;
    pthread_mutex_lock(&tools->lock);
    tools->running = 0;
    waitpid(child, NULL, WNOHANG);
    pthread_mutex_unlock(&tools->lock);
    return end.si_status == 0;
}

void toolchain_cancel(toolchain *tools) {
    pthread_mutex_lock(&tools->lock);
    tools->is_cancelled = true;
    if (tools->running)
        kill(-tools->running, SIGKILL);
    pthread_mutex_unlock(&tools->lock);
}

static _Noreturn void fail_with_log(job *job, const toolchain *tools, const char *log) {
    const char *said = source_read(job, log)->text, *error = strstr(said, "error");
    said = error ? error : said;
    int length = (int)MIN(strcspn(said, "\n"), (size_t)LONGEST_QUOTE);
    job_fail(job, "the C compiler %s failed%s%.*s", tools->path, length ? ": " : "", length, said);
}

const char *toolchain_build(job *job, toolchain *tools, const char *code, const char *folder) {
    const char *input = job_format(job, "%s/model.c", folder);
    const char *output = job_format(job, "%s/model.so", folder);
    const char *log = job_format(job, "%s/log", folder);
    int error = files_write(input, code, strlen(code), false);
    if (error)
        cache_fail_to_write(job, input, error);
    name_list words = command(job, tools);
    push_all(job, &words, (const char *[]){"-o", output, input, NULL});
    LIST_PUSH(job, words, NULL);
    if (!run(job, tools, words, environment(job, folder), log))
        fail_with_log(job, tools, log);
    return output;
}
