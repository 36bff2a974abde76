/* The lines of the model, and the names in them. */
#include "compiler/forms/pymc/translator.h"

#include <string.h>

enum { LINE_WIDTH = 100, INDENT = 4 };

static const char word_characters[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

typedef struct {
    bool is_held;
    size_t last_number; /* Of the names made from this one. The first has only an underscore. */
} name_reservation;

_Noreturn void translator_refuse(translator *t, const char *format, ...) {
    const char *cause;
    TEXT_FORMAT_ARGUMENTS(t->job, cause, format);
    span_fail(t->job, t->where, "PyMC has no translation of %s", cause);
}

typedef struct {
    translator *translator;
    void (*translate)(translator *, const ast_statement *);
    const ast_statement *statement;
} translation_attempt;

static void run_attempt(void *argument) {
    const translation_attempt *call = argument;
    call->translate(call->translator, call->statement);
}

void write_take_back(translator *t, size_t length) {
    t->body.length = length;
    if (t->body.characters)
        t->body.characters[length] = '\0';
}

bool translator_try(translator *t, void (*translate)(translator *, const ast_statement *),
                    const ast_statement *statement) {
    context before = t->at;
    size_t length = t->body.length;
    size_t python_count = t->python.scoped.count, pymc_count = t->pymc.scoped.count;
    if (job_run(t->job, run_attempt, &(translation_attempt){t, translate, statement}))
        return true;
    /* Only a refusal may be passed over. A lack of memory or an interrupt ends the job. */
    if (!strstr(job_error(t->job), "PyMC has no translation"))
        job_fail(t->job, "%s", job_format(t->job, "%s", job_error(t->job)));
    t->at = before;
    write_take_back(t, length);
    name_release(&t->python, python_count);
    name_release(&t->pymc, pymc_count);
    return false;
}

void write_line(translator *t, const char *format, ...) {
    const char *line;
    TEXT_FORMAT_ARGUMENTS(t->job, line, format);
    text_append(t->job, &t->body, "%*s%s\n", INDENT * t->at.indent, "", line);
}

void write_keyword(translator *t, ast_strings *items, const char *keyword, phrase value) {
    if (value.code)
        text_push(t->job, items, "%s=%s", keyword, phrase_spell(t, value));
}

void write_call(translator *t, const char *target, const char *callee, ast_strings items) {
    const char *start =
        job_format(t->job, "%s%s%s(", target ? target : "", target ? " = " : "", callee);
    const char *joined = text_join(t->job, items);
    size_t width = (size_t)(INDENT * t->at.indent) + strlen(joined);
    if (width + strlen(start) < LINE_WIDTH) {
        write_line(t, "%s%s)", start, joined);
        return;
    }
    write_line(t, "%s", start);
    bool is_split = width + INDENT > LINE_WIDTH;
    const char *rest = joined;
    for (const char *at = phrase_next_space(rest); is_split && at; at = phrase_next_space(at + 1)) {
        if (at[-1] != ',')
            continue;
        write_line(t, "%*s%.*s", INDENT, "", (int)(at - rest), rest);
        rest = at + 1;
    }
    write_line(t, "%*s%s%s", INDENT, "", rest, is_split ? "," : "");
    write_line(t, ")");
}

/* A lasting name may be defined at the top of the script, so it avoids those of ended scopes. */
static bool is_free(const name_space *space, const char *name, bool is_scoped) {
    const name_reservation *found = names_get(&space->claims, name);
    return !found || (is_scoped && !found->is_held);
}

const char *name_claim(job *job, name_space *space, const char *wanted, bool is_scoped) {
    char *stem = job_format(job, "%s%s", *wanted >= '0' && *wanted <= '9' ? "value_" : "", wanted);
    for (char *at = stem; *at; at++)
        if (!strchr(word_characters, *at))
            *at = '_';
    const char *name = stem;
    name_reservation *first = names_get(&space->claims, stem);
    /* A search goes on from the last one, so that many uses of a name take linear time. */
    while (!is_free(space, name, is_scoped)) {
        size_t number = ++first->last_number;
        name = number == 1 ? job_format(job, "%s_", stem) : job_format(job, "%s_%zu", stem, number);
    }
    name_reservation *made = JOB_NEW(job, name_reservation);
    *made = (name_reservation){.is_held = true, .last_number = is_scoped};
    names_set(job, &space->claims, name, made);
    if (is_scoped)
        LIST_PUSH(job, space->scoped, name);
    return name;
}

void name_release(name_space *space, size_t kept_count) {
    while (space->scoped.count > kept_count) {
        name_reservation *held =
            names_get(&space->claims, space->scoped.items[--space->scoped.count]);
        held->is_held = false;
    }
}

const char *name_term(translator *t, const char *wanted) {
    return job_format(t->job, "%s\"%s%s\"", *t->at.suffix ? "f" : "",
                      name_claim(t->job, &t->pymc, wanted, true), t->at.suffix);
}

void name_collect(job *job, const char *code, name_table *words) {
    for (const char *at = code; *at;) {
        size_t length = strspn(at, word_characters);
        /* An attribute or a keyword argument uses no name of the script's. */
        bool is_use = length && (at == code || at[-1] != '.') && at[length] != '=';
        if (is_use)
            names_set(job, words, job_string(job, at, length), words);
        at += MAX(length, 1);
    }
}

void write_saved(translator *t, const ast_variable *variable, const char *target, phrase value) {
    ast_strings items = {0};
    text_push(t->job, &items, "\"%s\"", t->globals[variable->slot].saved_name);
    LIST_PUSH(t->job, items, phrase_spell(t, phrase_tensor(t, value)));
    const char *dimensions = values_extents_argument(t, variable, false);
    if (dimensions)
        LIST_PUSH(t->job, items, dimensions);
    write_call(t, target, "pm.Deterministic", items);
}
