/* A progress bar on standard error. */
#pragma once

#include "mcmcc.h"

/* Fits mc_fit_options.progress. Given no chains, it erases the bar. */
void progress_show(void *context, const mc_progress *chains, size_t count);

/* Fits mc_listener.show_reading. */
void progress_show_reading(void *context, const char *file, double share);
