/* What a new fit and a resumed one share. */
#pragma once

#include "api/fit.h"
#include "api/model.h"

typedef struct {
    mc_fit *handle; /* It has its model and its settings. */
    const mc_fit_options *options;
    destination *destination; /* NULL for a fit that is not saved. */
    bool resumes;
    long extension;      /* As in sampling_options. */
    bool has_checkpoint; /* Set once the run has tried to write one. */
} run_request;

/* Samples, judges the draws and finishes the folder, in the handle's job. */
void run_sample(run_request *request);

/* The options that decide the draws, as fit.json holds them. It adds any --init to the copies. */
json_object *settings_record(job *job, const mc_model *model, const mc_fit_options *options,
                             folder_copies *copies);
/* Fails unless they are valid, and any path that they name lies in the folder. */
mc_fit_options settings_recall(job *job, const char *folder, json_object *settings);
