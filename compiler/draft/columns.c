/* The table's columns that a formula reads. They are read as the drafted declarations will be, so
 * a draft sees the same rows and levels as a fit. */
#include "compiler/draft/drafting.h"

#include <math.h>

static bool is_constant(const formula_node *name) {
    static const char *const WORDS[] = {"pi", "TRUE", "FALSE", "T", "F", "True", "False"};
    return text_place(name->text, WORDS, COUNT_OF(WORDS)) < COUNT_OF(WORDS);
}

static void collect_leaves(job *job, const formula_node *node, formula_nodes *leaves) {
    if (node->kind == FORMULA_NAME || node->kind == FORMULA_DOT)
        LIST_PUSH(job, *leaves, node);
    for (size_t i = 0; i < node->operands.count; i++)
        collect_leaves(job, node->operands.items[i], leaves);
}

/* Returns the header's count if there is none. */
static size_t find_field(const drafting *d, const char *name, span where) {
    const header *header = &d->table.header;
    header_match best = header_best_match(header, name);
    size_t field = 0;
    if (!best || !header_next_match(header, name, best, &field))
        return header->count;
    size_t other = field + 1;
    if (header_next_match(header, name, best, &other))
        span_fail(d->job, where, "two columns of %s match '%s': number %zu, %s, and number %zu, %s",
                  d->table.input.name, name, field + 1, cell_quoted(d->job, header->names[field]),
                  other + 1, cell_quoted(d->job, header->names[other]));
    return field;
}

size_t columns_field(const drafting *d, const formula_node *name) {
    const header *header = &d->table.header;
    size_t field = find_field(d, name->text, name->where);
    if (field == header->count)
        span_fail(d->job, name->where, "%s has no column %s%s\nIts columns are %s.",
                  d->table.input.name, cell_quoted(d->job, name->text),
                  text_suggestion(d->job, name->text, header->names, header->count),
                  labels_list(d->job, (label_set){header->count, header->names}));
    return field;
}

/* A dot stands for no column that is an outcome, a group, an offset or the input of a smooth. */
static void narrow_dot(drafting *d, const formula_node *node, bool is_taken) {
    size_t field = node->kind == FORMULA_NAME ? find_field(d, node->text, node->where) : SIZE_MAX;
    if (is_taken && field < d->table.header.count)
        d->is_in_dot[field] = false;
    is_taken |= draft_is_call(node, "offset");
    bool has_bar = draft_is_operator(node, "|") || draft_is_operator(node, "||");
    for (size_t i = 0; !draft_is_call(node, "I") && i < node->operands.count; i++)
        narrow_dot(d, node->operands.items[i],
                   is_taken || (i == 0 ? node == d->formula || draft_is_call(node, "s") : has_bar));
}

/* Wait (minutes) reads as a call, and its error would be about a column named minutes. */
static void refuse_bare_headers(const drafting *d, const formula_node *node) {
    const header *header = &d->table.header;
    if (node->kind == FORMULA_CALL && node->operands.count == 1 &&
        node->operands.items[0]->kind == FORMULA_NAME &&
        !header_best_match(header, node->operands.items[0]->text) &&
        header_best_match(header, spell_source(d, node)))
        span_fail(d->job, node->where, "this name goes in backticks: `%s`", spell_source(d, node));
    for (size_t i = 0; i < node->operands.count; i++)
        refuse_bare_headers(d, node->operands.items[i]);
}

void columns_inspect(drafting *d) {
    job *job = d->job;
    formula_nodes leaves = {0};
    collect_leaves(job, d->formula, &leaves);
    name_list names = {0};
    for (size_t i = 0; i < leaves.count; i++)
        if (leaves.items[i]->kind == FORMULA_NAME)
            LIST_PUSH(job, names, leaves.items[i]->text);
    d->table = inspect_table(job, d->files, (label_set){names.count, names.items});
    const header *header = &d->table.header;
    bool *is_wanted = JOB_ARRAY(job, bool, header->count + 1);
    d->is_in_dot = JOB_ARRAY(job, bool, header->count);
    for (size_t field = 0; names.count < leaves.count && field < header->count; field++)
        is_wanted[field] = d->is_in_dot[field] =
            *header->names[field] && !header_is_row_numbers(job, &d->table.input, header, field);
    narrow_dot(d, d->formula, false);
    refuse_bare_headers(d, d->formula);
    for (size_t i = 0; i < leaves.count; i++) {
        const formula_node *leaf = leaves.items[i];
        if (leaf->kind == FORMULA_NAME)
            is_wanted[is_constant(leaf) ? find_field(d, leaf->text, leaf->where)
                                        : columns_field(d, leaf)] = true;
    }
    d->kinds = inspect_columns(job, d->files, &d->table, is_wanted);
    for (size_t i = 0; i < d->options->factors.count; i++)
        d->kinds[columns_field(d, &(formula_node){.text = d->options->factors.labels[i]})].kind =
            DATA_FACTOR;
}

static draft_column *find_column(drafting *d, name_list headers, data_kind kind, span where) {
    for (size_t i = 0; i < d->columns.count; i++) {
        draft_column *column = d->columns.items[i];
        if (column->kind == kind && column->headers.count == headers.count &&
            memcmp((const void *)column->headers.items, (const void *)headers.items,
                   headers.count * sizeof *headers.items) == 0)
            return column;
    }
    draft_column *column = JOB_NEW(d->job, draft_column);
    *column =
        (draft_column){.headers = headers, .where = where, .kind = kind, .title = *headers.items};
    LIST_PUSH(d->job, d->columns, column);
    return column;
}

static draft_column *named_column(drafting *d, const formula_node *name, bool is_factor) {
    size_t field = columns_field(d, name);
    if (d->kinds[field].is_blank)
        span_fail(d->job, name->where, "this column is blank in every row");
    draft_column *column = find_column(d, text_list_of(d->job, d->table.header.names[field]),
                                       is_factor ? DATA_FACTOR : d->kinds[field].kind, name->where);
    column->is_ordered |= d->kinds[field].is_ordered;
    return column;
}

/* As in R, TRUE and FALSE are reserved, while a column hides the other constants. */
static bool is_column(const drafting *d, const formula_node *node) {
    const header *header = &d->table.header;
    return node->kind == FORMULA_NAME &&
           (!is_constant(node) ||
            text_place(node->text, header->names, header->count) < header->count);
}

draft_column *columns_number(drafting *d, const formula_node *name) {
    return is_column(d, name) ? named_column(d, name, false) : NULL;
}

bool columns_is_logical(const drafting *d, const formula_node *node) {
    return is_column(d, node) && d->kinds[columns_field(d, node)].is_logical;
}

static label_set listed_levels(const drafting *d, const formula_node *list) {
    if (!draft_is_call(list, "c"))
        span_fail(d->job, list->where, "list the levels as in c(\"Low\", \"High\")");
    const char **labels = JOB_ARRAY(d->job, const char *, list->operands.count);
    for (size_t i = 0; i < list->operands.count; i++)
        labels[i] = arguments_label(d, list->operands.items[i]);
    return (label_set){list->operands.count, labels};
}

draft_column *columns_factor(drafting *d, const formula_node *node, bool is_forced) {
    static const char *const MAKERS[] = {"relevel", "ordered",   "as.ordered",
                                         "factor",  "as.factor", "C"};
    node = arguments_unbracketed(node);
    if (is_column(d, node))
        return is_forced || d->kinds[columns_field(d, node)].kind == DATA_FACTOR
                   ? named_column(d, node, true)
                   : NULL;
    size_t maker = text_place(node->text, MAKERS, COUNT_OF(MAKERS));
    if (node->kind != FORMULA_CALL || maker == COUNT_OF(MAKERS))
        return NULL;
    bool moves_level = maker == 0;
    const formula_node **arguments =
        arguments_match(d, node, moves_level ? "x ref" : "x ... levels ordered");
    draft_column *column = columns_factor(d, arguments[0], true);
    if (!column)
        span_fail(d->job, arguments[0]->where,
                  "only a column can be made a factor\nA comparison "
                  "needs no factor(): write I(x > 0).");
    if (arguments[1] && moves_level)
        column->reference = arguments_label(d, arguments[1]);
    else if (arguments[1])
        column->listed = listed_levels(d, arguments[1]);
    if (!moves_level)
        column->is_ordered |=
            arguments_truth(d, arguments[2], strstr(node->text, "ordered") != NULL);
    return column;
}

void columns_request(drafting *d, const formula_node *node) {
    if (columns_factor(d, node, false))
        return;
    if (node->kind == FORMULA_NAME)
        (void)columns_number(d, node);
    for (size_t i = 0; i < node->operands.count; i++) {
        const formula_node *operand = node->operands.items[i];
        bool meets_label = node->kind == FORMULA_OPERATOR && node->operands.count == 2 &&
                           node->operands.items[1 - i]->kind == FORMULA_STRING;
        bool is_switch = operand->keyword && operand->kind == FORMULA_NAME && is_constant(operand);
        if (!is_switch && !columns_factor(d, operand, meets_label))
            columns_request(d, operand);
    }
}

/* A header that is a name keeps it, so those are taken first. */
static void name_columns(drafting *d) {
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < d->columns.count; i++) {
            draft_column *column = d->columns.items[i];
            const char *header = column->title, *stem = spell_stem(d->job, header);
            bool is_taken = labels_find(&d->names, header) >= 0;
            if (pass == 0 && !is_taken && spell_is_name(d, header))
                column->name = spell_name(d, "%s", header);
            else if (pass == 1 && !column->name)
                column->name = spell_name(d, "%s%s", stem,
                                          !is_taken                     ? ""
                                          : column->kind == DATA_FACTOR ? "_level"
                                                                        : "_number");
        }
    }
}

/* Moves the level that relevel() names to the front. */
static void put_reference_first(drafting *d, draft_column *column) {
    label_set levels = column->levels;
    size_t place = text_place(column->reference, levels.labels, levels.count);
    if (place == levels.count)
        span_fail(d->job, column->where, "%s is not a level of this column\nIts levels are %s.",
                  cell_quoted(d->job, column->reference), labels_list(d->job, levels));
    const char **labels =
        job_copy(d->job, (const void *)levels.labels, levels.count, sizeof *labels);
    memcpy((void *)(labels + 1), (const void *)levels.labels, place * sizeof *labels);
    labels[0] = column->reference;
    column->levels = column->listed = (label_set){levels.count, labels};
    for (double *code = column->numbers; code < column->numbers + d->row_count; code++)
        *code = *code == (double)place ? 0 : *code + (*code < (double)place);
}

static void take_values(drafting *d, draft_column *column, const data_value *value) {
    column->value = value;
    column->numbers = value->is_integer ? JOB_BLOCK(d->job, double, d->row_count) : value->reals;
    for (size_t i = 0; value->is_integer && i < d->row_count; i++)
        column->numbers[i] = value->blank && value->blank[i]
                                 ? NAN
                                 : (double)(value->integers[i] - (value->levels != NULL));
    if (value->levels)
        column->levels = *value->levels;
    if (column->reference)
        put_reference_first(d, column);
}

typedef struct {
    drafting *d;
    const data_request *requests;
    const data_value *values;
} column_reading;

static void bind_columns(void *argument) {
    column_reading *call = argument;
    call->values = data_bind(call->d->job, call->d->files, call->requests, call->d->columns.count);
}

void columns_read(drafting *d) {
    name_columns(d);
    data_request *requests = JOB_ARRAY(d->job, data_request, d->columns.count);
    for (size_t i = 0; i < d->columns.count; i++) {
        const draft_column *column = d->columns.items[i];
        requests[i] = (data_request){.name = column->name,
                                     .where = column->where,
                                     .kind = column->kind,
                                     .headers = column->headers.items,
                                     .header_count = 1,
                                     .listed_levels = column->listed,
                                     .blanks = column->is_outcome ? BLANKS_KEPT : BLANKS_REFUSED};
    }
    column_reading call = {d, requests, NULL};
    if (!job_run(d->job, bind_columns, &call))
        job_fail(d->job, "%s%s", job_error(d->job),
                 strstr(job_error(d->job), "as a factor") ? " In a formula, put it in factor()."
                                                          : "");
    d->row_count = call.values->shape.extents[0];
    d->drops_rows = data_kept_rows(d->job, call.values) != NULL;
    for (size_t i = 0; i < d->columns.count; i++)
        take_values(d, d->columns.items[i], &call.values[i]);
}

draft_column *columns_combined(drafting *d, draft_term term, span where) {
    job *job = d->job;
    name_list headers = {0};
    text title = {0}, label = {0};
    for (size_t k = 0; k < term.count; k++) {
        LIST_PUSH(job, headers, *term.items[k]->factor->headers.items);
        text_append(job, &title, "%s%s", k ? ":" : "", headers.items[k]);
    }
    draft_column *column = find_column(d, headers, DATA_FACTOR, where);
    if (column->name)
        return column;
    column->title = text_string(&title);
    column->name = spell_name(d, "%s", spell_stem(job, column->title));
    column->numbers = JOB_BLOCK(job, double, d->row_count);
    label_dictionary met = {0}, sorted = {0};
    for (size_t i = 0; i < d->row_count; i++, label.length = 0) {
        for (size_t k = 0; k < term.count; k++) {
            const draft_column *part = term.items[k]->factor;
            text_append(job, &label, "%s%s", k ? ":" : "",
                        part->levels.labels[(size_t)part->numbers[i]]);
        }
        column->numbers[i] = (double)labels_add(job, &met, text_string(&label));
        labels_add(job, &sorted, text_string(&label));
    }
    (void)labels_sort(job, &sorted, DECIMAL_UNSTATED);
    const int64_t *places = labels_translate(job, &met, &sorted);
    for (size_t i = 0; i < d->row_count; i++)
        column->numbers[i] = (double)places[(size_t)column->numbers[i]];
    column->levels = (label_set){sorted.labels.count, sorted.labels.items};
    return column;
}

const char *columns_locate(const drafting *d, size_t row) {
    const char *cell = data_locate(d->job, d->columns.items[0]->value, row);
    const char *end = strstr(cell + strlen(d->table.input.name), ", column ");
    return end ? job_string(d->job, cell, (size_t)(end - cell)) : cell;
}
