/* The message for a declaration that no file supplies. */
#include "base/text.h"
#include "runtime/data/binding.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    size_t distance, position;
} name_candidate;

static int compare_candidates(const void *left, const void *right) {
    const name_candidate *a = left, *b = right;
    if (a->distance != b->distance)
        return a->distance < b->distance ? -1 : 1;
    return a->position < b->position ? -1 : 1;
}

/* A header that contains the name, as "Radon (pCi/L)" contains radon, ranks first. */
static label_set nearest_first(job *job, label_set names, const char *wanted) {
    name_candidate *candidates = JOB_ARRAY(job, name_candidate, names.count);
    size_t count = 0;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.labels[i];
        bool contains = strlen(wanted) > 2 && strcasestr(name, wanted);
        if (*name)
            candidates[count++] =
                (name_candidate){name, contains ? 0 : text_distance(name, wanted), i};
    }
    qsort(candidates, count, sizeof *candidates, compare_candidates);
    const char **sorted = JOB_ARRAY(job, const char *, count);
    for (size_t i = 0; i < count; i++)
        sorted[i] = candidates[i].name;
    return (label_set){count, sorted};
}

/* The first header asked for that no table has, or NULL. */
static const char *missing_header(const binder *binder, const data_binding *binding) {
    label_set headers = binding_headers(binding);
    for (size_t i = 0; i < headers.count; i++) {
        size_t t = 0;
        while (t < binder->table_count &&
               !(binding_may_read(binding, &binder->tables[t]) &&
                 header_best_match(&binder->tables[t].header, headers.labels[i])))
            t++;
        if (t == binder->table_count)
            return headers.labels[i];
    }
    return NULL;
}

static void describe_tables(const binder *binder, const data_binding *binding, const char *wanted,
                            text *message) {
    job *job = binder->job;
    LIST(const char *) nearest = {0};
    for (const data_table *each = binder->tables; each < binder->tables + binder->table_count;
         each++) {
        if (!binding_may_read(binding, each)) {
            if (each->name && !binding->request.table)
                text_append(job, message,
                            "\n%s is the table '%s', which only the declarations inside it read.",
                            each->input->name, each->name);
            continue;
        }
        label_set names = {each->header.count, each->header.names};
        names = nearest_first(job, names, wanted);
        text_append(job, message, "\nThe columns of %s, nearest first, are %s.", each->input->name,
                    labels_list(job, names));
        double number;
        if (cell_read_real((cell){names.labels[0], strlen(names.labels[0])}, DECIMAL_POINT,
                           &number))
            text_append(job, message, " A table needs a row of names above its values.");
        else
            LIST_PUSH(job, nearest, names.labels[0]);
    }
    if (nearest.count > 0 && binding->request.kind != DATA_DECLARED) {
        label_set all = nearest_first(job, (label_set){nearest.count, nearest.items}, wanted);
        text_append(job, message, "\nTo read one of them, write: %s from \"%s\"",
                    binding->request.name, all.labels[0]);
    }
}

static void describe_documents(const binder *binder, const char *wanted, text *message) {
    job *job = binder->job;
    for (size_t i = 0; i < binder->files->documents.count; i++) {
        const json_data *document = &binder->files->documents.items[i];
        label_set names = nearest_first(job, json_data_names(document), wanted);
        text_append(job, message, "\nThe names in %s are %s.", document->name,
                    names.count ? labels_list(job, names) : "none");
    }
}

const char *binder_describe_absence(const binder *binder, const data_binding *binding) {
    job *job = binder->job;
    const data_request *request = &binding->request;
    const char *wanted = missing_header(binder, binding);
    const char *lack = binder_describe_missing_table(binder, binding);
    if (lack)
        return span_message(job, request->where, "error", lack);
    text message = {0};
    if (request->kind == DATA_DECLARED && (wanted || request->rank > 1)) {
        text_append(job, &message, "the data has no '%s'", request->name);
        describe_documents(binder, request->name, &message);
        if (request->rank == 1)
            describe_tables(binder, binding, request->name, &message);
        text_append(job, &message, "\nGive it in %sa JSON file, or with --set %s=VALUE.",
                    request->rank == 1 ? "a column, in " : "", request->name);
    } else if (wanted && data_has(binder->files, wanted)) {
        text_append(
            job, &message,
            "the data has no column '%s', but a value of that name outside any table\nGive it as "
            "a column of a table, with an entry for each row. In Python a list will do.",
            wanted);
    } else if (wanted) {
        text_append(job, &message, "the data has no column '%s'", wanted);
        describe_documents(binder, wanted, &message);
        describe_tables(binder, binding, wanted, &message);
        if (binder->table_count == 0)
            text_append(job, &message, "\nName a table, such as a CSV file, after the model.");
    } else if (request->by) {
        text_append(job, &message, "no table has both the column '%s' and the column '%s'",
                    binding_headers(binding).labels[0], request->by);
    } else {
        text_append(job, &message, "the columns of '%s' are not all in one table", request->name);
    }
    return span_message(job, request->where, "error", message.characters);
}
