/* The compiler's side of a model's classify. */
#pragma once

#include "runtime/model/model.h"

const element_kind *classify_elements(job *job, const model *model);
