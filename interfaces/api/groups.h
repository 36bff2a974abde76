/* What a new fit of groups and a resumed one share. */
#pragma once

#include "interfaces/api/result.h"
#include "interfaces/api/run.h"
#include "runtime/groups/results.h"

typedef struct {
    mc_result *result;
    unsigned flags;
    mc_model *model;
    const mc_fit_options *options;
    json_object *settings;
    destination *destination; /* NULL unless this process saves the results. */
    name_list earlier;        /* The records of groups that need no fit. */
} groups_request;

/* Fits the rest, finishes any folder, and fills in the result, in the result's job. */
void groups_fit(const groups_request *request);

void groups_show(mc_result *result, unsigned flags, const group_results *results,
                 group_verdict verdict);
