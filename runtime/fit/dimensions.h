/* The shapes and labels of a fit's variables, which Stan CSV files do not hold. */
#pragma once

#include "base/document.h"
#include "runtime/draws/draws.h"

/* Adds the key "dimensions", for the saved variables that have labels. */
void dimensions_record(job *job, const draws *draws, json_object *record);

/* Gives draws from CSV files their shapes, from the columns' names and from a record or NULL. */
void dimensions_restore(job *job, draws *draws, json_object *record);
