/* The script around the model: its imports, helpers and data, and the run. */
#include "compiler/forms/pymc/translator.h"

#include <string.h>

static const char helpers_source[] = {
#include "pymc_helpers.inc"
    0};

/* Python's keywords, and the names that a script gives a meaning. */
static const char reserved_in_python[] =
    "False None True and as assert async await break class continue def del elif else except "
    "finally for from global if import in is lambda nonlocal not or pass raise return try while "
    "with yield abs int len print range super np pm pt xr json pickle tempfile Path Exception "
    "OSError SystemExit Any Callable data coords model idata";
/* The dimensions that every variable has in the draws. */
static const char reserved_in_pymc[] = "chain draw";

typedef struct {
    const char *name, *source;
} python_helper;

typedef LIST(python_helper) helpers;

/* Two empty lines part the definitions of helpers.py from each other, and from its imports. */
static helpers split_helpers(job *job) {
    static const char gap[] = "\n\n\n";
    helpers found = {0};
    for (const char *at = strstr(helpers_source, gap); at;) {
        const char *start = at + strlen(gap), *name = strchr(start, ' ') + 1;
        at = strstr(start, gap);
        LIST_PUSH(
            job, found,
            (python_helper){job_string(job, name, strcspn(name, "(:")),
                            job_string(job, start, at ? (size_t)(at - start) : strlen(start) - 1)});
    }
    return found;
}

static void reserve(job *job, name_space *space, const char *words) {
    name_list names = text_split(job, words);
    for (size_t i = 0; i < names.count; i++)
        name_claim(job, space, names.items[i], false);
}

/* The program's own variables get their names before anything that is made for them. */
static void name_variables(translator *t) {
    for (ast_block block = BLOCK_PARAMETERS; block < BLOCK_COUNT; block++) {
        ast_variables declared = known_declared(t->model, block);
        for (size_t i = 0; i < declared.count; i++) {
            python_binding *bound = &t->globals[declared.items[i]->slot];
            bound->value.code = name_claim(t->job, &t->python, declared.items[i]->name, false);
            bound->saved_name = name_claim(t->job, &t->pymc, declared.items[i]->name, false);
        }
    }
    for (ast_block block = BLOCK_DATA; block <= BLOCK_TRANSFORMED_DATA; block++) {
        ast_variables declared = known_declared(t->model, block);
        for (size_t i = 0; i < declared.count; i++)
            values_declare(t, declared.items[i]);
    }
}

static void translate_model(translator *t) {
    name_variables(t);
    parameters_find_priors(t);
    ast_variables data = known_declared(t->model, BLOCK_DATA);
    for (size_t i = 0; i < data.count; i++)
        if (known_imputing(t->model, data.items[i]))
            parameters_impute(t, data.items[i]);
    for (ast_block block = BLOCK_PARAMETERS; block < BLOCK_COUNT; block++)
        translate_block(t, block);
    if (t->body.length == 0)
        write_line(t, "pass");
}

/* A helper uses only those before it. */
static void write_helpers(job *job, helpers all, name_table *words, text *out) {
    for (size_t i = all.count; i-- > 0;)
        if (names_get(words, all.items[i].name))
            name_collect(job, all.items[i].source, words);
    for (size_t i = 0; i < all.count; i++)
        if (names_get(words, all.items[i].name))
            text_append(job, out, "\n%s\n\n", all.items[i].source);
    if (out->length)
        text_append(job, out, "\n");
}

static void write_imports(job *job, const name_table *words, bool has_json, text *script) {
    text_append(job, script,
                "\"\"\"A model from mcmcc, in PyMC. Running this file samples it and saves the "
                "draws.\"\"\"\n\n%simport pickle\nimport tempfile\n%sfrom pathlib import "
                "Path\n%s\n%simport pymc as pm\n%simport xarray as xr\n\n",
                has_json ? "import json\n" : "",
                names_get(words, "Callable") ? "from collections.abc import Callable\n" : "",
                names_get(words, "Any") ? "from typing import Any\n" : "",
                names_get(words, "np") ? "import numpy as np\n" : "",
                names_get(words, "pt") ? "import pytensor.tensor as pt\n" : "");
}

/* Its helpers come after the model, which is what people open the script to read. */
static void write_run(job *job, helpers all, uint64_t seed, text *script) {
    const char *run = job_format(
        job,
        "if __name__ == \"__main__\":\n"
        "    saved = Path(__file__).absolute().with_suffix(\"%s\")\n"
        "    check_saving(saved)\n"
        "    idata = pm.sample(model=model, chains=4, target_accept=0.9, random_seed=%llu)\n"
        "    save_draws(idata, saved)\n",
        PYMC_DRAWS_ENDING, (unsigned long long)seed);
    name_table words = {0};
    name_collect(job, run, &words);
    text_append(job, script, "\n");
    write_helpers(job, all, &words, script);
    text_append(job, script, "%s", run);
}

pymc_files pymc_translate(job *job, const lowered *model, uint64_t seed) {
    translator *t = JOB_NEW(job, translator);
    t->job = job;
    t->model = model;
    t->globals = JOB_ARRAY(job, python_binding, known_program(model)->slot_count + 1);
    t->at = (context){.bindings = t->globals, .indent = 1, .suffix = "", .round_count = 1};
    helpers all = split_helpers(job);
    reserve(job, &t->python, reserved_in_python);
    reserve(job, &t->pymc, reserved_in_pymc);
    for (size_t i = 0; i < all.count; i++)
        name_claim(job, &t->python, all.items[i].name, false);
    translate_model(t);

    pymc_files files = {.left_out = t->left_out};
    name_table words = {0};
    text values = {0}, definitions = {0};
    name_collect(job, t->body.characters, &words);
    values_write(t, &words, &values, &files.data);
    name_collect(job, text_string(&values), &words);
    write_helpers(job, all, &words, &definitions);
    write_imports(job, &words, files.data.length > 0, &files.script);
    text_append(job, &files.script, "%s%s%swith pm.Model(%s) as model:\n%s",
                text_string(&definitions), text_string(&values), values.length ? "\n" : "",
                t->dimensions.count ? "coords=coords" : "", t->body.characters);
    write_run(job, all, seed, &files.script);
    return files;
}
