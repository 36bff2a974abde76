/* Ctrl-C, SIGTERM and SIGHUP, which end the process with status 130. */
#pragma once

#include "mcmcc.h"

void interrupt_install(void);

/* While an interrupt is named here, Ctrl-C first raises it, and gives the calls that watch it a
 * moment to stop and clean up. */
void interrupt_through(mc_interrupt *interrupt);
