/* A fit's rule in words, and as fit.json has it, where columns go by name. */
#pragma once

#include "base/document.h"
#include "runtime/data/labels.h"
#include "runtime/draws/draws.h"
#include "runtime/relabelling/rule.h"

typedef struct {
    const symmetries *all;
    rule_list rules;
    const draws *draws;
    const draws_column *const *columns; /* For each place in the output row; NULL if not held. */
} record_source;

const char *record_note(job *job, const record_source *source);
json_object *record_write(job *job, const record_source *source);

/* The places are those of the names. */
typedef struct {
    const char *words;
    label_dictionary names;
    label_groups groups;
    rule_list rules;
    LIST(size_t) redrawn;
} recorded_rule;

/* Fails the job if the record is damaged. The path is for that message. */
recorded_rule record_read(job *job, json_object *record, const char *path);
