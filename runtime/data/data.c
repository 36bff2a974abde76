/* Binds declarations to data: finds each one's source, reads each table once, and then resolves
 * blanks, factors and joins, which need whole columns. */
#include "runtime/data/binding.h"

#include "base/files.h"
#include "runtime/data/data_frame.h"
#include "runtime/data/data_frame_pack.h"
#include "runtime/data/use.h"

#include <string.h>

static void add_input(job *job, data_files *files, data_input input, size_t number) {
    data_use *use = input.use = files->options.uses ? JOB_NEW(job, data_use) : NULL;
    json_data document = {0};
    if (input.frame) {
        data_frame_open(job, files, input);
    } else if (input.is_json) {
        document = json_data_load(job, &input);
        document.use = use;
        LIST_PUSH(job, files->documents, document);
    } else {
        LIST_PUSH(job, files->tables, input);
    }
    if (!use)
        return;
    *use = (data_use){input, .document = document};
    files->options.uses[number] = use;
}

/* Text that is not a packed frame is JSON. */
static data_input open_in_memory(job *job, const source *bytes) {
    if (data_frame_is_packed(bytes->text, bytes->length)) {
        const data_frame *frame = data_frame_unpack(job, bytes);
        return (data_input){frame->name, .frame = frame};
    }
    FILE *file = files_own(job, fmemopen((char *)bytes->text, bytes->length, "r"), bytes->path);
    return (data_input){bytes->path, file, .is_json = true};
}

data_files *data_open(job *job, const data_options *options) {
    data_files *files = JOB_NEW(job, data_files);
    files->options = *options;
    for (size_t i = 0; i < options->path_count; i++) {
        data_input opened =
            input_open(job, options->paths[i], options->is_saved ? NULL : options->encoding);
        if (options->opened)
            options->opened[i] = opened.file;
        opened.is_extract = options->are_extracts && options->are_extracts[i];
        opened.threads = options->threads;
        add_input(job, files, opened, i);
    }
    for (size_t i = 0; i < options->frame_count; i++)
        add_input(job, files, open_in_memory(job, options->frames[i]), options->path_count + i);
    for (size_t i = 0; i < options->assignment_count; i++)
        LIST_PUSH(job, files->assignments, json_data_assign(job, options->assignments[i]));
    return files;
}

bool data_has(const data_files *files, const char *name) {
    bool has = false;
    for (size_t i = 0; i < files->documents.count; i++)
        has |= json_data_has(&files->documents.items[i], name);
    for (size_t i = 0; i < files->assignments.count; i++)
        has |= json_data_has(&files->assignments.items[i], name);
    return has;
}

static data_binding binding_of(data_request request, data_value *value) {
    if (request.kind != DATA_DECLARED) {
        request.is_matrix = request.kind == DATA_MATRIX;
        request.rank = request.is_matrix ? 2 : 1;
        request.is_integer |= request.kind == DATA_FACTOR || request.kind == DATA_DATE;
    }
    *value = (data_value){.is_integer = request.is_integer, .shape.rank = request.rank};
    return (data_binding){.request = request, .value = value};
}

/* A missing length is usually the fault of the column that would have given it, so arrays are
 * reported first. */
static void report_absences(const binder *binder) {
    const char *error = NULL;
    for (const data_binding *each = binder->bindings; each < binder->bindings + binder->count;
         each++) {
        if (each->document || each->table || each->measured)
            continue;
        each->value->absence = binder_describe_absence(binder, each);
        if (!each->request.is_optional && (!error || each->request.length_name))
            error = each->value->absence;
        if (error && (each->request.rank > 0 || binder->table_count == 0))
            break;
    }
    if (error)
        job_fail(binder->job, "%s", error);
}

static void refuse_unused_assignments(const binder *binder) {
    for (size_t i = 0; i < binder->files->assignments.count; i++) {
        const json_data *assignment = &binder->files->assignments.items[i];
        bool is_used = false;
        for (const data_binding *each = binder->bindings; each < binder->bindings + binder->count;
             each++)
            is_used |= each->document && json_data_has(assignment, each->request.name);
        if (!is_used)
            job_fail(binder->job, "--set: error: the model has no data named %s that can be set",
                     labels_list(binder->job, json_data_names(assignment)));
    }
}

static void read_table(binder *binder, data_table *table) {
    if (table->columns.count == 0) {
        if (!binder->files->options.may_be_unread &&
            (!table->input->frame || !table->input->frame->whole))
            job_warn(binder->job, "%s: warning: the model reads none of its columns",
                     table->input->name);
        return;
    }
    if (binder->files->groups) {
        groups_fill(binder, table);
    } else {
        data_table_read(binder->job, table, &binder->files->options);
        binder_note_spellings(binder, table);
    }
    for (data_binding *each = binder->bindings; each < binder->bindings + binder->count; each++) {
        if (each->table == table) {
            each->rows = table->rows;
            each->row_count = table->row_count;
        }
    }
    binder_remove_blanks(binder, table);
}

/* A scalar may be in the first row of its column, or repeated down it. */
static void check_constant(job *job, const data_binding *scalar) {
    const data_column *column = scalar->columns.items[0];
    for (size_t i = 0; i < scalar->row_count; i++) {
        int64_t bits = column->values[i].integer;
        if (bits == CELL_BLANK ? i == 0 : bits != column->values[0].integer)
            job_fail(job, "%s: error: '%s' is declared as one number, but %s",
                     data_column_locate(job, column, scalar->rows[i]), scalar->request.name,
                     i == 0 ? "the cell is blank"
                            : "its column has several\nFor one value a row, declare it as a column "
                              "or a vector.");
    }
}

static void finish_from_table(binder *binder, data_binding *binding) {
    data_value *value = binding->value;
    int rank = binding->request.rank;
    if (rank == 0)
        check_constant(binder->job, binding);
    else
        value->shape.extents[0] = binding->row_count;
    if (rank == 2)
        binder_assemble_matrix(binder, binding);
    else
        value->reals = &binding->columns.items[0]->values->real;
    if (rank > 0 && !binding->key)
        value->table = (int)(binding->table - binder->tables);
    binder_mark_blanks(binder, binding);
}

/* Only a table has blanks, and a mark elsewhere must not pass for a number. */
static void refuse_marks(const binder *binder, const data_value *value) {
    label_set marks = binder->files->options.missing;
    for (size_t i = 0; marks.count && value->shape.rank && i < shape_size(&value->shape); i++)
        if (cell_number_is_marked(value->is_integer ? (double)value->integers[i] : value->reals[i],
                                  marks))
            job_fail(binder->job,
                     "%s: error: --missing marks this value, but only a table may have blanks",
                     data_locate(binder->job, value, i));
}

static void finish(binder *binder, data_binding *binding) {
    data_value *value = binding->value;
    if (binding->document) {
        *value = json_data_read(binder->job, binding->document, &binding->request);
        binder_follow_labels(binder, binding);
    }
    value->table = -1;
    value->origin = binding;
    value->has_open_ends = binding->request.has_open_ends;
    if (binding->document)
        refuse_marks(binder, value);
    const data_table *source = binding->measured ? binding->measured->table : binding->table;
    value->is_sharded = source && source->shard_count;
    if (value->is_sharded) {
        value->own_rows = source->row_count;
        value->whole_rows = source->whole_row_count;
    }
    if (value->is_sharded && binding->request.is_summarised) {
        value->summarised = binding->columns.items[0]->all_values;
        value->summarised_count = value->whole_rows - binding->columns.items[0]->blank_count;
    }
    if (binding->table)
        finish_from_table(binder, binding);
    if (binding->measured) {
        value->integers = JOB_BLOCK(binder->job, int64_t, 1);
        value->integers[0] =
            (int64_t)(value->is_sharded ? value->whole_rows : binding->measured->row_count);
    }
}

binder binder_begin(job *job, const data_files *files, const data_request *requests, size_t count,
                    const char *other_header) {
    data_value *values = JOB_ARRAY(job, data_value, count);
    binder binder = {.job = job,
                     .files = files,
                     .tables = JOB_ARRAY(job, data_table, files->tables.count),
                     .table_count = files->tables.count,
                     .bindings = JOB_ARRAY(job, data_binding, count),
                     .count = count,
                     .values = values,
                     .other_header = other_header};
    for (size_t i = 0; i < binder.table_count; i++)
        binder.tables[i].input = &files->tables.items[i];
    for (size_t i = 0; i < count; i++)
        binder.bindings[i] = binding_of(requests[i], &values[i]);
    binder_find_sources(&binder);
    for (size_t i = 0; !files->groups && i < count; i++)
        if (binder.bindings[i].document)
            use_note_member(job, binder.bindings[i].document, requests[i].name);
    refuse_unused_assignments(&binder);
    report_absences(&binder);
    binder_find_order(&binder);
    if (files->options.shard_count)
        binder_choose_shard(&binder);
    return binder;
}

data_value *data_bind(job *job, data_files *files, const data_request *requests, size_t count) {
    binder binder = binder_begin(job, files, requests, count, NULL);
    for (size_t i = 0; i < binder.table_count; i++)
        read_table(&binder, &binder.tables[i]);
    if (!files->groups)
        binder_pair_tables(&binder);
    for (data_binding *each = binder.bindings; each < binder.bindings + count; each++)
        if (each->request.kind == DATA_FACTOR && each->columns.count > 1)
            binder_combine_columns(&binder, each);
    for (data_binding *each = binder.bindings; each < binder.bindings + count; each++) {
        if (each->table && each->key)
            binder_join(&binder, each);
        if (each->table && each->request.kind == DATA_FACTOR)
            binder_code_factor(&binder, each);
    }
    for (size_t i = 0; i < count; i++)
        finish(&binder, &binder.bindings[i]);
    return binder.values;
}

const char *data_locate(job *job, const data_value *value, size_t element) {
    const data_binding *origin = value->origin;
    if (origin->document)
        return json_data_locate(job, origin->document, &origin->request, &value->shape, element);
    if (origin->measured)
        return job_format(job, "%s: the length of column %s", origin->measured->table->input->name,
                          cell_quoted(job, origin->measured->columns.items[0]->header));
    if (!origin->table || origin->row_count == 0)
        return origin->request.name;
    return data_column_locate(job, origin->columns.items[element / origin->row_count],
                              origin->rows[element % origin->row_count]);
}
