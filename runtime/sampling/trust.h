/* Reasons to withhold trust that R-hat and ESS cannot show: mass that the audit finds missing,
 * regions that discarded draws reached, and discrete modes that the chains never visited. */
#pragma once

#include "runtime/diagnostics/problem.h"
#include "runtime/sampling/run.h"

/* Why the run's draws cannot be audited, as the end of a sentence; or NULL if they can. */
const char *trust_why_unaudited(const ensemble *ensemble);
/* Whether the audit includes scans by thermodynamic integration. */
bool trust_use_integration(const ensemble *ensemble);
/* Whether the draws are good enough for an audit to mean something. */
bool trust_may_audit(const run *run);
/* Audits the draws as they stand. */
audit_finding trust_audit(run *run);

/* Remembers the draws, which are about to be discarded. */
void trust_note_discarded(run *run);

/* For a finished run. */
problem_list trust_find_problems(run *run);
