/* Removes label switching that comes from a proved symmetry. Chains keep sampling the model as it
 * is written: they are moved between images only in warm-up, and a rule that is fixed by then picks
 * the image of each draw that is written. So the draws are exact for the model with that rule as a
 * constraint.
 *
 * Every function takes NULL, which stands for a run that relabels nothing. All but
 * relabelling_write_output belong between rounds, on the job's thread. */
#pragma once

#include "base/document.h"
#include "runtime/ensemble/ensemble.h"

typedef struct relabelling relabelling;

/* NULL unless the sampler is `auto` and the warm-up is long enough. It does no work yet. */
relabelling *relabelling_new(ensemble *ensemble);

/* Whether the model has a relabelling. The first call costs a gradient or so if it plainly has
 * none, and otherwise a few hundred. The position should be a likely one, such as a peak. */
bool relabelling_find(relabelling *r, const double *position);

/* Replaces the position by its image that is nearest to the reference, under the relabellings that
 * have been found. */
void relabelling_align(relabelling *r, const double *reference, double *position);

/* Whether a peak with these standard deviations overlaps an image of itself. It then has fewer
 * images than other peaks have, so jumps between one image of each would weigh them wrongly. */
bool relabelling_overlaps(relabelling *r, const double *centre, const double *widths);

/* Between rounds of warm-up: if so many of the latest draws show chains in different images, moves
 * them and their histories to one, so that they can share a metric. */
void relabelling_gather(relabelling *r, size_t recent);

/* At the end of warm-up: fixes the rule, for those groups whose images the chains seldom cross. */
void relabelling_fix_rule(relabelling *r);
bool relabelling_has_rule(const relabelling *r);

/* Writes the member's output row, for the image of its point that the rule picks. */
run_status relabelling_write_output(const relabelling *r, member *member);

/* Adds a note to the ensemble, and returns the rule as fit.json has it; NULL if there is none. */
json_object *relabelling_report(const relabelling *r);

void relabelling_transfer(archive *archive, relabelling *r);
