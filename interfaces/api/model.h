/* The inside of the public model handle. */
#pragma once

#include "compiler/model/compile.h"
#include "interfaces/api/entry.h"
#include "runtime/fit/folder.h"

#include <stdatomic.h>

/* How a fit's copies are to be read, as in data_options. */
typedef struct {
    const bool *are_extracts;
    const data_spellings *spellings;
    const include_search *search; /* It may be NULL. */
    bool has_row_major_tuples;    /* As in lower_options. */
} saved_reading;

struct mc_model {
    session session;
    mc_model_options options; /* The strings that are read after opening are copies. */
    const char *name;         /* Of the file, with no folder or ending. */
    /* The fit folder that it was reopened from, which confines its includes; or NULL. */
    const char *fence;
    const saved_reading *saved; /* NULL, or it lasts only while the model is opened. */
    const compile_options *compile;
    compiled_model *compiled; /* NULL for groups, and when a check was given no data. */
    const model *model;
    workspace *work; /* For densities; made when first needed. */
    double prepare_seconds;
    folder_copies copies;
    privacy privacy;      /* Of the files that were copied. */
    json_object *inputs;  /* The places of the copies, and how the data were read. */
    atomic_int fit_count; /* Each fit keeps the model alive, since its workspaces refer to it. */
};

/* As mc_model_open, but the model may include only files inside the fence, unless that is NULL. */
mc_model *model_open_within(const mc_model_options *options, const char *fence,
                            const saved_reading *saved, mc_failure **error);
/* Opens the copies in a fit folder, given the `settings` of its record. It passes on none of the
 * warnings that the fit showed. The caller frees the model, which is NULL for a rank that has
 * served a shard. */
mc_model *model_reopen(job *job, const char *folder, json_object *settings, mc_listener listener,
                       const mc_team *team, int threads);
/* The model compiled again, for other data. It lives in the job, and must not be freed. */
mc_model *model_variant(job *job, const mc_model *whole, const compile_options *compile);

/* The processes that share the chains or the groups, or NULL. */
static inline const mc_team *model_spread(const mc_model *model) {
    return model->options.shard ? NULL : model->options.team;
}

/* The path of a copy that the settings name. Fails unless it lies in the folder. */
const char *model_find_copy(job *job, const char *folder, json_object *place);

/* Fails if the model was only checked. */
void model_require_compiled(job *job, const mc_model *model);
/* The one for densities. It fails the model's own job. */
workspace *model_workspace(mc_model *model);
/* Warns if native code was wanted and could not be had. */
void model_warn_of_engine(mc_model *model);

/* Reads starting values. Those not given are NaN in the position, and left as they are among the
 * discrete values, which may be NULL. */
double *model_read_start(job *job, mc_model *model, const char *path, int64_t *discrete);

/* The same for a point that has every value. */
void model_read_point(job *job, mc_model *model, const char *path, double *position);

/* The same as model_workspace, for calls that deal in positions alone. */
workspace *model_continuous_workspace(mc_model *model);
/* The named array of reals in a file of data, with one dimension or two. */
data_value model_read_array(job *job, const char *path, const char *name, int rank);
