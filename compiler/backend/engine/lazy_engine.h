/* An engine's careful or second derivatives. Few runs need them, so they are compiled by the first
 * call that does, on whichever thread makes it. */
#pragma once

#include "compiler/backend/engine/engine.h"

typedef struct lazy_engine lazy_engine;

/* Does no work yet. Returns NULL if the program has no derivatives. */
lazy_engine *lazy_engine_new(job *job, const ir_program *program, ir_lazy_kind kind, int width);

/* Returns NULL if memory is short or the flag was set. */
machine *lazy_machine_new(lazy_engine *lazy, const atomic_bool *interrupt);

/* Notes the time of a call, and starts on native code once the calls have cost enough. With
 * must_wait it starts at once, and waits for the build. */
void lazy_engine_charge(lazy_engine *lazy, long long nanoseconds, bool must_wait);
