/* What a new fit and a resumed one share. */
#pragma once

#include "interfaces/api/fit.h"
#include "interfaces/api/model.h"
#include "runtime/sampling/sampling.h"

typedef struct {
    mc_fit *handle; /* It has its model and its settings. */
    const mc_fit_options *options;
    destination *destination; /* NULL for a fit that is not saved. */
    bool resumes;
    long extension;      /* As in sampling_options. */
    bool has_checkpoint; /* Set once the run has tried to write one. */
    long first_draws;    /* As in sampling_options. */
    bool skips_cautions; /* Nobody will read those about the priors. */
} run_request;

/* Checks the options, gives every rank the same seed, and records the settings. If this process is
 * to save the fit, begins its folder and returns it. */
destination *run_begin(job *job, mc_model *model, mc_use use, mc_fit_options *options,
                       folder_copies *copies, privacy *privacy, json_object **settings);

typedef struct {
    destination *destination; /* NULL on the ranks that only help. */
    const char *folder;
    json_object *record, *settings;
    mc_fit_options options;
} resumption;

/* Locks the folder, and reads how its fit is to go on. */
resumption resume_begin(job *job, const mc_resume_options *given);
/* Keeps the folder of a run that has failed, and says how to go on. */
void run_leave_unfinished(job *job, destination *destination);

/* Samples, judges the draws and finishes the folder, in the handle's job. */
void run_sample(run_request *request);

struct outcome_tables;
/* Draws from the prior and the prior predictive distribution. */
draws *run_simulate(job *job, const mc_model *model, const struct outcome_tables *all,
                    const mc_fit_options *options, verdict *verdict);

/* Records the run of a fit that has been judged, which began at `start`, and finishes its folder.
 */
void run_finish(const run_request *request, const sampling_result *result, double start);

/* Frees a fit that has no draws, as on the ranks that only help. */
mc_fit *run_unless_empty(mc_fit *handle);
