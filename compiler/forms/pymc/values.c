/* The data of the script, as the compiler bound or computed them, and the model's dimensions. */
#include "compiler/forms/pymc/translator.h"

#include "base/document.h"

#include <math.h>
#include <string.h>

/* Up to this many numbers and labels are written in the script itself. */
enum { MOST_INLINE = 40 };

static phrase add_datum(translator *t, datum item) {
    item.name = name_claim(t->job, &t->python, item.name, false);
    LIST_PUSH(t->job, t->data, item);
    return (phrase){.code = item.name, .offset = item.origin};
}

void values_declare(translator *t, const ast_variable *variable) {
    datum item = {.name = variable->name, .is_matrix = variable->type.base == TYPE_MATRIX};
    ast_expression whole = {.kind = EXPRESSION_VARIABLE, .variable = (ast_variable *)variable};
    if (!known_evaluate(t->model, &whole, &item.value))
        return;
    python_binding *bound = translator_binding(t, variable);
    item.origin = variable->column == COLUMN_FACTOR;
    bound->value = add_datum(t, item);
    bound->is_set = true;
    if (variable->role != VARIABLE_DATA || !known_data(t->model, variable)->blank_count)
        return;
    item.name = job_format(t->job, "%s_present", variable->name);
    item.value.blank = known_data(t->model, variable)->blank;
    item.is_mask = true;
    bound->cells = bound->value.code;
    bound->present = add_datum(t, item).code;
}

static bool varies(const ast_expression *part, const void *model) {
    if (part->kind == EXPRESSION_CALL || part->kind == EXPRESSION_BUILTIN)
        return !part->is_data;
    if (part->kind != EXPRESSION_VARIABLE)
        return false;
    if (part->variable->role == VARIABLE_DATA)
        return !part->skips_blanks && known_imputing(model, part->variable);
    return part->variable->role != VARIABLE_TRANSFORMED_DATA;
}

bool values_evaluate(translator *t, const ast_expression *expression, data_value *result) {
    return !walk_find(expression, varies, t->model) && known_evaluate(t->model, expression, result);
}

phrase values_add(translator *t, const data_value *value, ast_type type, const char *name) {
    if (value->shape.rank == 0)
        return value->is_integer ? phrase_integer(*value->integers) : phrase_real(t, *value->reals);
    return add_datum(t, (datum){name, *value, .is_matrix = type.base == TYPE_MATRIX});
}

static const char *add_dimension(translator *t, const char *key, const char *wanted,
                                 named_dimension made) {
    const char *found = names_get(&t->dimension_of, key);
    if (found)
        return found;
    made.name = name_claim(t->job, &t->pymc, wanted, false);
    LIST_PUSH(t->job, t->dimensions, made);
    names_set(t->job, &t->dimension_of, key, (void *)made.name);
    return made.name;
}

const char *values_dimension(translator *t, const ast_variable *labeller) {
    const char *name = labeller->shared_set.text ? labeller->shared_set.text : labeller->name;
    if (labeller->column == COLUMN_MATRIX)
        name = job_format(t->job, "%s_column", name);
    const label_set *labels = known_labels(t->model, labeller);
    return add_dimension(t, labeller->name, name, (named_dimension){NULL, labels, labels->count});
}

const model_variable *values_description(translator *t, const ast_variable *variable) {
    for (size_t i = 0; i < t->model->variables.count; i++)
        if (strcmp(t->model->variables.items[i].name, variable->name) == 0)
            return &t->model->variables.items[i];
    translator_refuse(t, "the %s '%s'",
                      ast_is_complex(variable->type.base) ? "complex variable" : "tuple",
                      variable->name);
}

const char *values_shape(translator *t, const shape *shape) {
    text out = {0};
    for (int d = 0; d < shape->rank; d++)
        text_append(t->job, &out, "%s%zu", d ? ", " : "", shape->extents[d]);
    return shape->rank == 1 ? out.characters : job_format(t->job, "(%s)", text_string(&out));
}

const char *values_extents_argument(translator *t, const ast_variable *variable, bool needs_shape) {
    const shape *shape = &values_description(t, variable)->shape;
    bool has_labels = false;
    for (int d = 0; d < shape->rank; d++)
        has_labels |= shape->labels[d] != NULL;
    if (!has_labels)
        return needs_shape && shape->rank ? job_format(t->job, "shape=%s", values_shape(t, shape))
                                          : NULL;
    text names = {0};
    for (int d = 0; d < shape->rank; d++) {
        const ast_variable *labeller = shape->labels[d] ? variable->labels.of[d] : NULL;
        bool is_repeated = false;
        for (int before = 0; before < d; before++)
            is_repeated |= shape->labels[before] && variable->labels.of[before] == labeller;
        const char *name = job_format(t->job, "%s dim %d", variable->name, d);
        name = labeller && !is_repeated
                   ? values_dimension(t, labeller)
                   : add_dimension(t, name, name,
                                   (named_dimension){NULL, shape->labels[d], shape->extents[d]});
        text_append(t->job, &names, "%s\"%s\"", d ? ", " : "", name);
    }
    return job_format(t->job, shape->rank == 1 ? "dims=%s" : "dims=(%s)", names.characters);
}

static void write_element(translator *t, const datum *item, size_t element, bool is_json,
                          text *out) {
    const data_value *value = &item->value;
    if (item->is_mask) {
        static const char *const truths[2][2] = {{"False", "True"}, {"false", "true"}};
        text_append(t->job, out, "%s", truths[is_json][!value->blank[element]]);
    } else if (value->is_integer) {
        text_append(t->job, out, "%lld", (long long)(value->integers[element] - item->origin));
    } else if (!is_json || isfinite(value->reals[element])) {
        text_append(t->job, out, "%s", phrase_real(t, value->reals[element]).code);
    } else {
        double number = value->reals[element];
        text_append(t->job, out, isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity");
    }
}

/* Writes the part that has its first `depth` indices fixed, and starts at this element. */
static void write_part(translator *t, const datum *item, int depth, size_t start, bool is_json,
                       text *out) {
    const shape *shape = &item->value.shape;
    if (depth == shape->rank) {
        write_element(t, item, start, is_json, out);
        return;
    }
    size_t stride = 1;
    for (int d = depth + 1; d < shape->rank; d++)
        stride *= shape->extents[d];
    if (item->is_matrix && depth >= shape->rank - 2)
        stride = depth == shape->rank - 2 ? 1 : shape->extents[depth - 1];
    text_append(t->job, out, "[");
    for (size_t i = 0; i < shape->extents[depth]; i++) {
        if (i)
            text_append(t->job, out, ", ");
        write_part(t, item, depth + 1, start + i * stride, is_json, out);
    }
    text_append(t->job, out, "]");
}

/* Starts a member of the JSON object, and returns the code that reads it. */
static const char *begin_member(job *job, text *json, const char *name) {
    text_append(job, json, "%s\n\"%s\": ", json->length ? "," : "{", name);
    return job_format(job, "data[\"%s\"]", name);
}

static void write_datum(translator *t, const datum *item, text *script, text *json) {
    const shape *shape = &item->value.shape;
    text_append(t->job, script, "%s = ", item->name);
    if (shape->rank == 0) {
        write_part(t, item, 0, 0, false, script);
    } else if (shape_size(shape) == 0) {
        text_append(t->job, script, "np.zeros(%s%s)", values_shape(t, shape),
                    item->value.is_integer ? ", dtype=int" : "");
    } else {
        text_append(t->job, script, "np.array(%s",
                    json ? begin_member(t->job, json, item->name) : "");
        write_part(t, item, 0, 0, json != NULL, json ? json : script);
        text_append(t->job, script, ")");
    }
    text_append(t->job, script, "\n");
}

static void write_dimension(job *job, const named_dimension *written, text *script, text *json) {
    text_append(job, script, "    \"%s\": ", written->name);
    if (!written->labels) {
        text_append(job, script, "range(%zu),\n", written->extent);
        return;
    }
    if (json)
        text_append(job, script, "%s",
                    begin_member(job, json, job_format(job, "%s labels", written->name)));
    text *out = json ? json : script;
    text_append(job, out, "[");
    for (size_t i = 0; i < written->extent; i++)
        text_append(job, out, "%s%s", i ? ", " : "",
                    document_quote(job, written->labels->labels[i]));
    text_append(job, out, "]");
    text_append(job, script, ",\n");
}

void values_write(translator *t, const name_table *words, text *script, text *json) {
    size_t count = 0;
    for (size_t i = 0; i < t->data.count; i++)
        if (names_get(words, t->data.items[i].name) && t->data.items[i].value.shape.rank)
            count += shape_size(&t->data.items[i].value.shape);
    for (size_t i = 0; i < t->dimensions.count; i++)
        count += t->dimensions.items[i].labels ? t->dimensions.items[i].extent : 0;
    if (count <= MOST_INLINE)
        json = NULL;
    else
        text_append(t->job, script,
                    "data = json.loads(Path(__file__).with_suffix(\"%s\").read_bytes())\n",
                    PYMC_DATA_ENDING);
    for (size_t i = 0; i < t->data.count; i++)
        if (names_get(words, t->data.items[i].name))
            write_datum(t, &t->data.items[i], script, json);
    for (size_t i = 0; i < t->dimensions.count; i++) {
        text_append(t->job, script, "%s", i ? "" : "coords = {\n");
        write_dimension(t->job, &t->dimensions.items[i], script, json);
    }
    if (t->dimensions.count)
        text_append(t->job, script, "}\n");
    if (json)
        text_append(t->job, json, "\n}\n");
}
