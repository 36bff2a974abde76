#include "runtime/groups/results.h"

#include "base/printable.h"

#include <string.h>

const char *results_record(job *job, const group_outcome *outcome) {
    json_object *record = document_new(job);
    document_put_string(job, record, "group", outcome->label);
    document_put_count(job, record, "rows", outcome->rows);
    document_put_strings(job, record, "warnings", outcome->warnings.items, outcome->warnings.count);
    document_put_string(job, record, "error", outcome->error);
    if (outcome->error) {
        document_put_bool(job, record, "trusted", false);
        document_put_count(job, record, "seed", outcome->seed);
    } else {
        fit_as_json(job, outcome->fit, NULL, record);
    }
    return document_line(job, record);
}

void results_visit(job *job, const group_results *results,
                   void (*visit)(void *context, json_object *record), void *context) {
    for (size_t i = 0; i < results->records.count; i++) {
        json_object *record = document_parse(job, results->records.items[i]);
        if (!document_word(record, "group"))
            job_fail(job, "%s: error: the result of group number %zu cannot be read",
                     results->folder ? results->folder : results->by, i + 1);
        visit(context, record);
        job_release(job, record);
    }
}

text results_room(job *job, const group_results *results) {
    size_t size = 1;
    for (size_t i = 0; i < results->records.count; i++)
        size += strlen(results->records.items[i]) + 1;
    text room = {.characters = JOB_BLOCK(job, char, size), .capacity = size};
    room.characters[0] = '\0';
    return room;
}

const char *results_label(job *job, const char *record) {
    json_object *parsed = document_parse(job, record);
    const char *label = document_word(parsed, "group");
    label = label ? job_format(job, "%s", label) : NULL;
    job_release(job, parsed);
    return label;
}

const char *results_trouble(job *job, json_object *record) {
    const char *error = document_word(record, "error");
    json_object *problems = document_member(record, "problems");
    if (error)
        return job_string(job, error, strcspn(error, "\n"));
    if (document_length(problems) == 0)
        return NULL;
    return job_format(
        job, "%s",
        document_string(document_member(json_object_array_get_idx(problems, 0), "message")));
}

typedef struct {
    job *job;
    group_verdict verdict;
    bool has_raised_limit; /* Some trusted group needs its higher limit on R-hat. */
} verdict_tally;

static bool exceeds_plain_limit(json_object *variables) {
    if (!json_object_is_type(variables, json_type_object))
        return false;
    json_object_object_foreach(variables, name, variable) {
        (void)name;
        if (document_real(document_member(variable, "r_hat")) > DIAGNOSTICS_MOST_R_HAT)
            return true;
    }
    return false;
}

static void count_group(void *context, json_object *record) {
    verdict_tally *t = context;
    const char *error = document_word(record, "error");
    bool is_trusted = json_object_get_boolean(document_member(record, "trusted"));
    if (error && !t->verdict.first_error)
        t->verdict.first_error = job_format(t->job, "%s\nThat is in the group '%s'.", error,
                                            document_word(record, "group"));
    t->has_raised_limit |= is_trusted && exceeds_plain_limit(document_member(record, "variables"));
    t->verdict.failed += error != NULL;
    t->verdict.trusted += is_trusted;
    t->verdict.untrusted += !error && !is_trusted;
}

group_verdict results_verdict(job *job, const group_results *results) {
    verdict_tally t = {.job = job};
    results_visit(job, results, count_group, &t);
    group_verdict v = t.verdict;
    v.is_trusted = !results->is_partial && v.trusted == results->records.count;
    const char *all = printable_amount(job, results->records.count, "group");
    if (results->is_partial)
        v.line = job_format(job, "Not trusted: the fit is unfinished, after %s.", all);
    else if (v.is_trusted)
        v.line = job_format(
            job, "Trusted: %s, each of which passed every check.%s", all,
            t.has_raised_limit ? " Among so many values, chance allows an R-hat a little over 1.01."
                               : "");
    else
        v.line = job_format(
            job,
            "Not trusted: of %s, %s passed every check, %s did not, and %s could not be fitted.",
            all, printable_count(job, v.trusted), printable_count(job, v.untrusted),
            printable_count(job, v.failed));
    return v;
}

void results_put_verdict(job *job, const group_results *results, group_verdict verdict,
                         json_object *object) {
    document_put_bool(job, object, "finished", !results->is_partial);
    document_put_bool(job, object, "trusted", verdict.is_trusted);
    document_put_string(job, object, "verdict", verdict.line);
    document_put_string(job, object, "by", results->by);
    document_put_real(job, object, "interval", results->interval);
    json_object *counts = document_put_object(job, object, "counts");
    document_put_count(job, counts, "trusted", verdict.trusted);
    document_put_count(job, counts, "untrusted", verdict.untrusted);
    document_put_count(job, counts, "failed", verdict.failed);
}

const char *results_as_json(job *job, const group_results *results, group_verdict verdict) {
    json_object *document = document_new(job);
    results_put_verdict(job, results, verdict, document);
    if (results->folder)
        document_put_string(job, document, "folder", results->folder);
    json_object *groups = document_put_array(job, document, "groups");
    /* A tree of every record would take ten times the memory of their text. */
    for (size_t i = 0; i < results->records.count; i++)
        json_object_set_serializer(document_put_object(job, groups, NULL),
                                   json_object_userdata_to_json_string,
                                   (void *)results->records.items[i], NULL);
    return document_text(job, document);
}
