/* Implements `classify` of runtime/model/model.h. */
#pragma once

#include "runtime/model/model.h"

const element_kind *classify_elements(job *job, const model *model);
