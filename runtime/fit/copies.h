/* The copies of a model and its data that let a fit folder stand alone. */
#pragma once

#include "base/list.h"
#include "base/source.h"
#include "base/text.h"
#include "runtime/fit/destination.h"

#include <stdio.h>
#include <sys/stat.h>

/* A copy of an input, and its path within the folder. */
typedef struct {
    const char *path;
    const source
        *source; /* If NULL, the bytes are still in this file, which was then as follows. */
    int file;
    struct stat status;
} folder_copy;

typedef LIST(folder_copy) folder_copies;

/* Adds a model and its includes, placed so that the includes are still found. Returns the model's
 * place, and lists those of its include paths. */
const char *folder_add_model(job *job, folder_copies *copies, const source *const *sources,
                             size_t count, name_list *include_places);
/* Adds data that are already in memory, and returns their place. */
const char *folder_add_frame(job *job, folder_copies *copies, const source *packed);
/* The same for the open file behind a path or a pipe. A small one is read now. A large one must
 * stay open and unchanged until it is written, and never passes through memory. */
const char *folder_add_data(job *job, folder_copies *copies, const char *path, FILE *file);

/* It replaces any file in that place. */
void folder_write_copy(job *job, const destination *destination, const folder_copy *copy);
