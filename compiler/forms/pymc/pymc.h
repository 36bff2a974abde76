/* A model and its data as a Python script for PyMC. docs/guide/pymc.md says what becomes of each
 * construct. */
#pragma once

#include "base/text.h"
#include "compiler/lower/lower.h"

/* The script finds its data, and saves its draws, under its own name with these endings. */
#define PYMC_DATA_ENDING ".data.json"
#define PYMC_DRAWS_ENDING ".nc"

typedef struct {
    text script;
    text data;            /* JSON; empty if the values are few enough to be in the script. */
    ast_strings left_out; /* The generated quantities that have no translation. */
} pymc_files;

/* Fails at the first construct that the density needs and that has no exact translation. */
pymc_files pymc_translate(job *job, const lowered *model, uint64_t seed);
