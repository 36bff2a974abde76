/* Scalar functions and random draws written in C, which library code calls as primitives.
 *
 * Both sides of a branch may run, so each accepts any arguments, returns promptly, and gives NaN
 * outside its domain. All are thread-safe. None has a derivative: the library supplies those. */
#pragma once

#include "compiler/ir/primitives.h"

#define SPECIAL(name, arity) double special_##name(const double *x);
#define RANDOM(name, arity) double special_##name(random_stream *stream, const double *x);
#include "compiler/backend/special/specials.def"
#undef SPECIAL
#undef RANDOM

/* Gives NULL when no special has that name, which is written without a leading underscore. */
const special_info *special_find(const char *name);
