/* Names, strings and numbers as a model may have them. */
#include "compiler/draft/drafting.h"

#include "base/printable.h"
#include "base/scratch.h"
#include "compiler/check/check.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

enum { LONGEST_STEM = 40 };

const char *spell_source(const drafting *d, const formula_node *node) {
    if (node->kind == FORMULA_NAME)
        return node->text;
    char *line = job_alloc(d->job, node->where.end - node->where.begin + 1, 1), *out = line;
    for (uint32_t i = node->where.begin; i < node->where.end; i++) {
        char c = node->where.source->text[i];
        if (!isspace((unsigned char)c))
            *out++ = c;
        else if (out > line && out[-1] != ' ')
            *out++ = ' ';
    }
    return line;
}

const char *spell_stem(job *job, const char *text) {
    /* The letters of U+00C0 to U+00FF without their accents. */
    static const char PLAIN[] = "AAAAAAACEEEEIIIIDNOOOOO_OUUUUYTsaaaaaaaceeeeiiiidnooooo_ouuuuyty";
    char *stem = job_alloc(job, LONGEST_STEM + 1, 1), *out = stem;
    for (const unsigned char *c = (const unsigned char *)text; *c && out < stem + LONGEST_STEM;
         c++) {
        char letter = (char)*c;
        if (*c == 0xC3 && (c[1] & 0xC0) == 0x80)
            letter = PLAIN[*++c & 0x3F];
        if (isalnum((unsigned char)letter))
            *out++ = letter;
        else if (out > stem && out[-1] != '_')
            *out++ = '_';
    }
    if (out > stem && out[-1] == '_')
        out[-1] = '\0';
    return stem;
}

typedef struct {
    job *job;
    source text;
} name_trial;

static void check_trial(void *argument) {
    name_trial *trial = argument;
    (void)check_program(check_new(trial->job), &trial->text);
}

/* The front end is asked, so that no second list of its reserved words is needed. */
bool spell_is_name(const drafting *d, const char *name) {
    if (!isalpha((unsigned char)*name))
        return false;
    for (const char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '_')
            return false;
    name_trial trial = {scratch_new(d->job), {.path = "name.model"}};
    trial.text.text = job_format(d->job, "data { column real %s; }", name);
    trial.text.length = strlen(trial.text.text);
    bool is_allowed = scratch_try(d->job, trial.job, check_trial, &trial);
    job_release(d->job, trial.job);
    return is_allowed;
}

const char *spell_name(drafting *d, const char *format, ...) {
    const char *wanted;
    TEXT_FORMAT_ARGUMENTS(d->job, wanted, format);
    if (!isalpha((unsigned char)*wanted))
        wanted = job_format(d->job, "x%s", wanted);
    if (!spell_is_name(d, wanted))
        wanted = job_format(d->job, "%s_value", wanted);
    const char *name = wanted;
    for (int number = 2; labels_find(&d->names, name) >= 0; number++)
        name = job_format(d->job, "%s_%d", wanted, number);
    labels_add(d->job, &d->names, name);
    return name;
}

/* A string cannot hold a quote or a line break. A loose match ignores the second, and a pattern
 * can stand for the first. */
const char *spell_header(const drafting *d, const char *header) {
    char *spelt = job_format(d->job, "\"%s\"", header);
    bool is_pattern = strchr(header, '"') != NULL;
    for (char *c = spelt + 1; c[1]; c++) {
        if (is_pattern && strchr("\"[?\r\n", *c))
            *c = '*';
        else if (*c == '\r' || *c == '\n')
            *c = ' ';
    }
    return spelt;
}

const char *spell_label(const drafting *d, const char *label, span where) {
    if (strpbrk(label, "\"\r\n"))
        span_fail(d->job, where,
                  "the model would have to name the level %s, but its strings cannot hold a quote "
                  "or a line break\nRename the level.",
                  cell_quoted(d->job, label));
    return job_format(d->job, "\"%s\"", label);
}

const char *spell_number(const drafting *d, double number) {
    return job_format(d->job, "%.15g", number == 0 ? 0 : number);
}

double spell_round(double number, double scale, int digit) {
    if (!(scale > 0 && isfinite(scale)))
        return number;
    double unit = pow(10, floor(log10(scale)) + 1 - digit);
    return round(number / unit) * unit;
}

const char *spell_operand(const drafting *d, const draft_number *number, draft_binding binding) {
    return number->binding < binding ? job_format(d->job, "(%s)", number->code) : number->code;
}
