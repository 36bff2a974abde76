/* What a run has to say of itself, besides its draws. */
#pragma once

#include "runtime/marginal/audit.h"
#include "runtime/sampling/run.h"

/* Audits the draws as they stand. */
audit_finding findings_audit(const run *run);

/* Remembers the draws, which are about to be discarded. */
void findings_note_discarded(run *run);

/* Adds to the ensemble's notes and details. */
void findings_describe(const run *run);

/* The reasons to withhold trust from a finished run that its draws alone do not show. */
problem_list findings_doubts(const run *run);
