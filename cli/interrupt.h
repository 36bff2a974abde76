/* Ctrl-C, SIGTERM and SIGHUP, which end the process with status 130. */
#pragma once

#include "mcmcc.h"

void interrupt_install(void);

/* While a model is named here, Ctrl-C first gives its fit a moment to stop and clean up. */
void interrupt_through(mc_model *model);
/* Likewise for any call whose listener has this interrupt. */
void interrupt_raise(mc_interrupt *interrupt);
