/* Rewrites a density's terms so that they read indicators in place of discrete elements. */
#pragma once

#include "compiler/forms/symmetry/unknowns.h"

void indicators_substitute(const unknowns *all);
