/* An engine's careful derivatives (compiler/derive/careful.c). Few programs ever need them, so they
 * are compiled by the first call that does, on whichever thread makes it. */
#pragma once

#include "compiler/backend/engine/engine.h"

typedef struct careful_engine careful_engine;

/* Does no work yet. Returns NULL if the program has no careful derivatives. */
careful_engine *careful_new(job *job, const ir_program *program, int width);

/* Returns NULL if memory is short or the flag was set. */
machine *careful_machine_new(careful_engine *careful, const atomic_bool *interrupt);

/* Notes the time of a call, and starts on native code once the calls have cost enough. With
 * must_wait it starts at once, and waits for the build. */
void careful_charge(careful_engine *careful, long long nanoseconds, bool must_wait);
