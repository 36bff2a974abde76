#include "base/document.h"
#include "base/printable.h"
#include "base/text_table.h"
#include "runtime/optimum/optimum.h"

#include <math.h>
#include <string.h>

enum { MOST_ELEMENTS = 12 };

static const struct {
    const char *key, *caption;
} OBJECTIVES[] = {
    [OBJECTIVE_POSTERIOR] = {"posterior", "Posterior mode. Log density"},
    [OBJECTIVE_LIKELIHOOD] = {"likelihood", "Maximum likelihood. Log likelihood"},
    [OBJECTIVE_MARGINAL] = {"marginal", "Marginal mode. Log marginal density"},
};

const char *optimum_as_json(job *job, const optimum *optimum) {
    json_object *document = document_new(job);
    document_put_bool(job, document, "trusted", !optimum->problems.count);
    document_put_strings(job, document, "problems", optimum->problems.items,
                         optimum->problems.count);
    document_put_strings(job, document, "notes", optimum->notes.items, optimum->notes.count);
    document_put_string(job, document, "objective", OBJECTIVES[optimum->objective].key);
    document_put_real(job, document, "lp", optimum->lp);
    document_put_count(job, document, "gradient_evaluations", optimum->gradient_count);
    json_object *variables = document_put_object(job, document, "variables");
    for (size_t i = 0; i < optimum->estimates.count; i++) {
        const point_estimate *each = &optimum->estimates.items[i];
        json_object *entry = document_put_object(job, variables, each->name);
        document_put_string(job, entry, "label", each->label);
        document_put_real(job, entry, "estimate", each->value);
        document_put_real(job, entry, "se", each->standard_error);
        if (optimum->objective == OBJECTIVE_MARGINAL)
            document_put_real(job, entry, "conditional_sd", each->conditional_sd);
    }
    return document_text(job, document);
}

static bool share_variable(const point_estimate *a, const point_estimate *b) {
    size_t length = strcspn(a->name, ".");
    return length == strcspn(b->name, ".") && strncmp(a->name, b->name, length) == 0;
}

static const char *spread_text(job *job, double spread) {
    return isnan(spread) ? "-" : job_format(job, "%.4g", spread);
}

const char *optimum_as_text(job *job, const optimum *optimum, bool shows_all) {
    text_table table = {.column_count = optimum->objective == OBJECTIVE_MARGINAL ? 4 : 3,
                        .left_count = 1};
    text_table_add_row(job, &table, (const char *[]){"", "estimate", "se", "conditional_sd"});
    for (size_t i = 0, element = 0; i < optimum->estimates.count; i++) {
        const point_estimate *each = &optimum->estimates.items[i];
        element = i && share_variable(each, each - 1) ? element + 1 : 0;
        if (element == MOST_ELEMENTS && !shows_all)
            text_table_add_row(job, &table,
                               (const char *[]){"... (--all shows the rest)", "", "", ""});
        if (element >= MOST_ELEMENTS && !shows_all)
            continue;
        text_table_add_row(job, &table,
                           (const char *[]){each->label, job_format(job, "%.6g", each->value),
                                            spread_text(job, each->standard_error),
                                            spread_text(job, each->conditional_sd)});
    }
    text out = {0};
    text_table_write(job, &table, &out);
    text_append(job, &out, "\n%s: %.8g", OBJECTIVES[optimum->objective].caption, optimum->lp);
    for (size_t i = 0; i < optimum->notes.count; i++)
        text_append(job, &out, "\n%s", optimum->notes.items[i]);
    for (size_t i = 0; i < optimum->problems.count; i++)
        text_append(job, &out, "\nNot trusted. %s",
                    printable_line(job, optimum->problems.items[i]));
    return out.characters;
}
