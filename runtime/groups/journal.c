#include "runtime/groups/journal.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/platform/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct journal {
    FILE *file;
    double synced;
};

static const char *journal_path(job *job, const char *folder, size_t rank) {
    return job_format(job, "%s/groups-%zu.jsonl", folder, rank);
}

journal *journal_open(job *job, const char *folder, size_t rank) {
    const char *path = journal_path(job, folder, rank);
    journal *made = JOB_NEW(job, journal);
    FILE *file = files_open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW, "a");
    if (!file)
        job_fail(job, "%s: error: cannot save the results there: %s", path, strerror(errno));
    *made = (journal){files_own(job, file, path), clock_seconds()};
    return made;
}

/* Each record starts with a newline, since a killed run may have left a partial line. */
int journal_append(journal *journal, const char *record) {
    if (fprintf(journal->file, "\n%s", record) < 0 || fflush(journal->file) != 0)
        return errno;
    if (clock_seconds() - journal->synced > FILES_DURABLE_SECONDS) {
        (void)platform_sync_data(fileno(journal->file));
        journal->synced = clock_seconds();
    }
    return 0;
}

void journal_split(job *job, const char *lines, name_list *records) {
    for (size_t length; *lines; lines += length + (lines[length] == '\n')) {
        length = strcspn(lines, "\n");
        const char *line = job_string(job, lines, length);
        if (results_label(job, line))
            LIST_PUSH(job, *records, line);
    }
}

name_list journal_read_all(job *job, const char *folder) {
    name_list records = {0};
    for (size_t rank = 0; access(journal_path(job, folder, rank), F_OK) == 0; rank++) {
        journal_split(job, source_read(job, journal_path(job, folder, rank))->text, &records);
    }
    return records;
}
