/* Files with a group's record on each line. Each process appends to its own as its groups end, so
 * that a run that is stopped loses only the groups under way. */
#pragma once

#include "runtime/groups/results.h"

typedef struct journal journal;

journal *journal_open(job *job, const char *folder, size_t rank);
/* Returns zero, or an errno. Threads must take turns. */
int journal_append(journal *journal, const char *record);

/* Adds the whole records among these lines. */
void journal_split(job *job, const char *lines, name_list *records);
/* The whole records of every process. */
name_list journal_read_all(job *job, const char *folder);
