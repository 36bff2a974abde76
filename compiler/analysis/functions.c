#include "compiler/analysis/functions.h"

#include <stdlib.h>
#include <string.h>

ast_density_parts function_parts(const ast_function *density) {
    size_t count = density->parameters.count;
    return density->parts
               ? *density->parts
               : (ast_density_parts){density, 1, count, .drawn_end = count, .count = count};
}

location_scale_form function_location_scale(const char *facts) {
    const char *numbers = fact_find(facts, FACT_LOCATION_SCALE);
    if (!numbers)
        return (location_scale_form){0};
    char *rest;
    size_t location = strtoul(numbers, &rest, 10);
    return (location_scale_form){location, strtoul(rest, NULL, 10),
                                 fact_has_word(facts, FACT_LOCATION_SCALE, "log"),
                                 fact_has_word(facts, FACT_LOCATION_SCALE, "skewed")};
}

bool function_ends_in(const ast_function *function, unsigned suffixes) {
    static const struct {
        const char *text;
        function_suffix suffix;
    } all[] = {{"_lpdf", SUFFIX_LPDF},        {"_lpmf", SUFFIX_LPMF}, {"_lcdf", SUFFIX_TAIL},
               {"_lccdf", SUFFIX_TAIL},       {"_rng", SUFFIX_RNG},   {"_lp", SUFFIX_LP},
               {"_jacobian", SUFFIX_JACOBIAN}};
    const char *last = strrchr(function->name, '_');
    for (size_t i = 0; last && i < COUNT_OF(all); i++)
        if (suffixes & all[i].suffix && strcmp(last, all[i].text) == 0)
            return true;
    return false;
}

const char *function_stem(job *job, const ast_function *function) {
    return job_string(job, function->name, (size_t)(strrchr(function->name, '_') - function->name));
}
