/* Calling a compiled model: the density, the output, and why a call failed. */
#pragma once

#include "compiler/model/compiled.h"

/* Sets the model's functions that make or take a workspace. */
void workspace_install(model *model, bool needs_output);
/* Then, for a model whose discrete values are summed out: its output first draws them. */
void workspace_install_summed(model *model);

/* From now on, the workspace shows nothing that the program prints. */
void workspace_mute(workspace *work);

/* An index that some value puts out of range would stop the sum everywhere, even if a `reject`
 * keeps the model itself from ever using that value. */
bool workspace_stops_on_trial(job *job, compiled_model *summed);
