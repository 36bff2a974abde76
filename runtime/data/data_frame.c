/* A frame among the data files, and its arrays as the members of a document. */
#include "runtime/data/data_frame.h"

#include "runtime/data/binding.h"

#include <string.h>

static void add_table(job *job, data_files *files, data_input input, const data_frame *table) {
    input.name = table->name;
    input.file = NULL;
    input.frame = table;
    LIST_PUSH(job, files->tables, input);
}

static void add_tables_by_length(job *job, data_files *files, data_input input) {
    const data_frame *whole = input.frame;
    LIST(data_frame) tables = {0};
    for (size_t i = 0; i < whole->arrays.count; i++) {
        const data_frame_array *array = &whole->arrays.items[i];
        if (array->shape.rank != 1 || array->shape.extents[0] == 0 || !*array->name)
            continue;
        size_t t = 0;
        while (t < tables.count &&
               tables.items[t].arrays.items[0].shape.extents[0] != array->shape.extents[0])
            t++;
        if (t == tables.count)
            LIST_PUSH(job, tables,
                      (data_frame){.name = whole->name, .is_table = true, .whole = whole});
        LIST_PUSH(job, tables.items[t].arrays, *array);
    }
    for (size_t t = 0; t < tables.count; t++)
        add_table(job, files, input, &tables.items[t]);
}

void data_frame_open(job *job, data_files *files, data_input input) {
    const data_frame *frame = input.frame;
    if (frame->is_table) {
        add_table(job, files, input, frame);
        return;
    }
    /* The document holds only the names. The parts of a tuple, such as "pair.1", share one. */
    json_data document = {.name = frame->name, .frame = frame, .use = input.use};
    for (size_t i = 0; i < frame->arrays.count; i++) {
        const char *name = frame->arrays.items[i].name;
        size_t length = strcspn(name, ".");
        bool is_part =
            name[length] && strspn(name + length, ".0123456789") == strlen(name + length);
        labels_add(job, &document.names, is_part ? job_string(job, name, length) : name);
    }
    LIST_PUSH(job, files->documents, document);
    add_tables_by_length(job, files, input);
}

const data_frame_array *data_frame_find_array(job *job, const data_frame *frame,
                                              const data_request *request) {
    const data_frame_array *found = NULL;
    for (size_t i = 0; i < frame->arrays.count; i++) {
        if (strcmp(frame->arrays.items[i].name, request->name) != 0)
            continue;
        if (found)
            job_fail(job, "%s: error: '%s' is given twice", frame->name, request->name);
        found = &frame->arrays.items[i];
    }
    if (!found)
        job_fail(job, "%s: error: the declaration needs '%s', but the tuples differ from it",
                 frame->name, request->name);
    bool is_empty = shape_size(&found->shape) == 0;
    if (is_empty ? found->shape.rank > request->rank : found->shape.rank != request->rank)
        job_fail(job, "%s: error: '%s' is declared with %d dimension%s, but has %d", frame->name,
                 request->name, request->rank, request->rank == 1 ? "" : "s", found->shape.rank);
    if (!is_empty && (found->type == MC_DATA_LABEL || found->type == MC_DATA_DATE))
        job_fail(job, "%s: error: '%s' is declared as numbers, but holds %s", frame->name,
                 request->name, found->type == MC_DATA_LABEL ? "text" : "dates");
    return found;
}

/* Returns false if the element is not what the declaration needs. */
static bool convert(cell_value given, mc_data_type type, data_value *value, size_t element) {
    if (!value->is_integer) {
        value->reals[element] = type == MC_DATA_REAL ? given.real : (double)given.integer;
        return given.integer != CELL_BLANK;
    }
    value->integers[element] = given.integer;
    return type == MC_DATA_REAL ? cell_real_to_integer(given.real, &value->integers[element])
                                : given.integer != CELL_BLANK;
}

data_value data_frame_read_array(job *job, const json_data *document, const data_request *request) {
    const data_frame_array *array = data_frame_find_array(job, document->frame, request);
    data_value value = {.is_integer = request->is_integer, .shape = array->shape};
    int rank = value.shape.rank = request->rank;
    size_t size = shape_size(&value.shape);
    size_t width = request->is_matrix ? value.shape.extents[rank - 1] : 1;
    size_t height = request->is_matrix ? value.shape.extents[rank - 2] : size;
    value.reals = JOB_BLOCK(job, double, size);
    for (size_t start = 0, i = 0; start < size; start += width * height)
        for (size_t row = 0; row < height; row++)
            for (size_t element = start + row; element < start + width * height;
                 element += height, i++) {
                cell_value given = array->values[i];
                if (convert(given, array->type, &value, element))
                    continue;
                job_fail(job, "%s: error: the declaration needs %s here, but %s",
                         json_data_locate(job, document, request, &value.shape, element),
                         value.is_integer ? "an integer" : "a number",
                         given.integer == CELL_BLANK
                             ? "the value is missing"
                             : job_format(job, "there is %.17g", given.real));
            }
    return value;
}
