/* How a fit's columns were written, so that new rows are read in the same way. One new row rarely
 * shows whether 1.500 is fifteen hundred, or which of 03/04 is the month. */
#pragma once

#include "base/document.h"
#include "runtime/data/data.h"

/* As a member of fit.json. A record that lacks it gives NULL. */
void spellings_record(job *job, json_object *parent, const data_spellings *spellings);
const data_spellings *spellings_recall(job *job, json_object *parent);
