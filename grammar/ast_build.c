/* The nodes that the parser's actions build, and the limit on the height of the tree. */
#include "base/text.h"
#include "grammar/reader.h"

#include <stdlib.h>
#include <string.h>

span build_span(span first, span last) {
    /* A construct may start in one included file and end in another. */
    if (first.source == last.source)
        first.end = MAX(first.end, last.end);
    return first;
}

static void raise_height(reader *reader, int *height, int below, span where) {
    *height = MAX(*height, below + 1);
    if (*height > PARSE_MOST_HEIGHT)
        syntax_fail_depth(reader, where);
}

static void raise_above(reader *reader, ast_expression *node, const ast_expression *below) {
    if (below)
        raise_height(reader, &node->height, below->height, below->where);
}

ast_expression *build_node(reader *reader, ast_expression_kind kind, span where,
                           ast_expressions operands) {
    ast_expression *node = ast_expression_new(reader->job, kind, where);
    node->operands = operands;
    for (size_t i = 0; i < operands.count; i++)
        raise_above(reader, node, operands.items[i]);
    return node;
}

ast_expression *build_named(reader *reader, ast_expression_kind kind, span where, const char *text,
                            ast_expressions operands) {
    ast_expression *node = build_node(reader, kind, where, operands);
    node->text = text;
    return node;
}

ast_expressions build_list(reader *reader, ast_expression *first, ast_expressions rest) {
    size_t count = rest.count + 1;
    ast_expressions list = {JOB_ARRAY(reader->job, ast_expression *, count), count, count};
    list.items[0] = first;
    for (size_t i = 0; i < rest.count; i++)
        list.items[i + 1] = rest.items[i];
    return list;
}

ast_expression *build_operator(reader *reader, ast_operator operation, span where,
                               ast_expression *left, ast_expression *right) {
    ast_expressions rest = {&right, right ? 1 : 0, 1};
    ast_expression *node =
        build_node(reader, EXPRESSION_OPERATOR, where, build_list(reader, left, rest));
    node->operation = operation;
    return node;
}

ast_expression *build_index(reader *reader, span where, ast_expression *base, ast_indices indices) {
    ast_expression *node =
        build_node(reader, EXPRESSION_INDEX, where, build_list(reader, base, (ast_expressions){0}));
    node->indices = indices;
    for (size_t i = 0; i < indices.count; i++) {
        raise_above(reader, node, indices.items[i].first);
        raise_above(reader, node, indices.items[i].last);
    }
    return node;
}

ast_expression *build_part(reader *reader, span where, ast_expression *base, span number) {
    ast_expression *node =
        build_node(reader, EXPRESSION_PART, where, build_list(reader, base, (ast_expressions){0}));
    node->integer = strtoll(number.source->text + number.begin + 1, NULL, 10) - 1;
    return node;
}

ast_statement *build_statement(reader *reader, span where, ast_statement fields) {
    ast_statement *node = JOB_KEEP(reader->job, fields);
    node->where = where;
    if (node->body)
        raise_height(reader, &node->height, node->body->height, where);
    if (node->otherwise)
        raise_height(reader, &node->height, node->otherwise->height, where);
    for (size_t i = 0; i < node->statements.count; i++)
        raise_height(reader, &node->height, node->statements.items[i]->height, where);
    return node;
}

ast_statement *build_tilde(reader *reader, span where, ast_expression *outcome, ast_tilde *tilde) {
    tilde->outcome = outcome;
    return build_statement(reader, where, (ast_statement){.kind = STATEMENT_TILDE, .tilde = tilde});
}

ast_variable *build_variable(reader *reader, const char *name, span where) {
    ast_variable *variable = JOB_NEW(reader->job, ast_variable);
    variable->name = name;
    variable->where = where;
    return variable;
}

static bool mentions(const ast_expression *e, const char *name) {
    bool found = e && e->kind == EXPRESSION_VARIABLE && strcmp(e->text, name) == 0;
    for (size_t i = 0; e && i < e->operands.count; i++)
        found = found || mentions(e->operands.items[i], name);
    for (size_t i = 0; e && i < e->indices.count; i++)
        found = found || mentions(e->indices.items[i].first, name) ||
                mentions(e->indices.items[i].last, name);
    return found;
}

/* Stan lets an initial value read its own variable, so `T x = f(x);` becomes `T x; x = f(x);`. */
static ast_statement *assign_apart(reader *reader, ast_variable *variable, span where) {
    span_warn(reader->job, variable->where,
              "'%s' is read in its own initial value, before it has one", variable->name);
    ast_statement fields = {.kind = STATEMENT_ASSIGN,
                            .target = build_named(reader, EXPRESSION_VARIABLE, variable->where,
                                                  variable->name, (ast_expressions){0}),
                            .value = variable->value,
                            .operation = OPERATOR_NONE};
    variable->value = NULL;
    return build_statement(reader, where, fields);
}

ast_statements build_declarations(reader *reader, ast_layout *layout, ast_variables variables) {
    ast_statements list = {0};
    for (size_t i = 0; i < variables.count; i++) {
        ast_variable *variable = variables.items[i];
        variable->layout = layout;
        span last = variable->value ? variable->value->where : variable->where;
        ast_statement fields = {.kind = STATEMENT_DECLARE, .variable = variable};
        span where = build_span(layout->where, last);
        LIST_PUSH(reader->job, list, build_statement(reader, where, fields));
        if (reader->program->is_stan && mentions(variable->value, variable->name))
            LIST_PUSH(reader->job, list, assign_apart(reader, variable, where));
    }
    return list;
}

ast_layout *build_sized(reader *reader, ast_layout *layout, span where, ast_base base,
                        ast_expressions sizes) {
    layout->where = where;
    layout->base = base;
    layout->sizes = sizes;
    if (ast_real_base(base) == TYPE_MATRIX && sizes.count != 2)
        span_fail(reader->job, where, "a matrix takes two sizes, as in matrix[N, K]");
    if (ast_real_base(base) != TYPE_MATRIX && sizes.count > 1)
        span_fail(reader->job, where, "a vector takes one size\nFor two, write matrix[N, K].");
    return layout;
}

ast_layout *build_structured(reader *reader, span where, ast_constraint constraint,
                             ast_expressions sizes) {
    const ast_constraint_row *row = &ast_constraints[constraint];
    if (sizes.count < row->fewest_sizes || sizes.count > row->most_sizes)
        span_fail(reader->job, where, "%s takes %s", row->keyword,
                  row->most_sizes == 1 ? "one size" : "two sizes");
    if (row->base == TYPE_MATRIX && sizes.count == 1)
        LIST_PUSH(reader->job, sizes, sizes.items[0]);
    ast_layout *layout = JOB_NEW(reader->job, ast_layout);
    layout->constraint = constraint;
    return build_sized(reader, layout, where, row->base, sizes);
}

ast_variable *build_column(reader *reader, ast_column column, ast_base base, ast_layout *bounds,
                           span name) {
    if (ast_is_complex(base))
        span_fail(reader->job, name,
                  "a column cannot be complex\nRead two real columns, and join them with "
                  "to_complex in transformed data.");
    ast_variable *variable = build_variable(reader, tokens_text(reader->job, name), name);
    variable->column = column;
    variable->layout = bounds ? bounds : JOB_NEW(reader->job, ast_layout);
    variable->layout->where = name;
    variable->layout->base = base == TYPE_REAL ? TYPE_VECTOR : base;
    return variable;
}

void build_bound(reader *reader, ast_layout *layout, span name, ast_expression *value) {
    static const char *const names[] = {"lower", "upper", "offset", "multiplier"};
    ast_expression **slots[] = {&layout->lower, &layout->upper, &layout->offset,
                                &layout->multiplier};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!tokens_spell(name, names[i]))
            continue;
        if (*slots[i])
            span_fail(reader->job, name, "'%s' is given twice", names[i]);
        *slots[i] = value;
        if ((layout->lower || layout->upper) && (layout->offset || layout->multiplier))
            span_fail(reader->job, name,
                      "a type takes bounds, or an offset and a multiplier, "
                      "but not both");
        return;
    }
    span_fail(reader->job, name, "expected lower, upper, offset or multiplier, but found '%s'",
              tokens_text(reader->job, name));
}

void build_clause(reader *reader, ast_variable *variable, span word, ast_word name,
                  ast_strings strings) {
    job *job = reader->job;
    ast_word *named = &variable->by;
    ast_strings *listed = &variable->headers;
    if (tokens_spell(word, "from")) {
        if (name.text)
            span_fail(job, name.where, "a header goes in quotes: from \"%s\"", name.text);
        if (strings.count > 1 && variable->column != COLUMN_MATRIX &&
            variable->column != COLUMN_FACTOR)
            span_fail(job, word, "only a column matrix or a factor is read from several columns");
    } else if (tokens_spell(word, "by")) {
        if (!name.text)
            span_fail(job, word, "'by' takes the name of a factor, with no quotes");
    } else if (tokens_spell(word, "in")) {
        if (variable->column != COLUMN_FACTOR)
            span_fail(job, word, "only a factor takes 'in'");
        named = &variable->shared_set;
        listed = &variable->listed_levels;
    } else {
        span_fail(job, word, "expected ';', 'from', 'by' or 'in', but found '%s'",
                  tokens_text(job, word));
    }
    if (name.text ? named->text != NULL : listed->count > 0)
        span_fail(job, word, "'%s' is given twice", tokens_text(job, word));
    if (name.text)
        *named = name;
    else
        *listed = strings;
}

/* The words of a block's name, whatever lies between them. */
static const char *block_title(job *job, span name) {
    static const char separators[] = " \t\r\n\f\v/";
    const char *title = tokens_text(job, name), *last = title + strlen(title);
    while (last > title && !strchr(separators, last[-1]))
        last--;
    if (last == title)
        return title;
    return job_format(job, "%.*s %s", (int)strcspn(title, separators), title, last);
}

void build_block(reader *reader, span name) {
    job *job = reader->job;
    const char *title = block_title(job, name);
    ast_block block = BLOCK_FUNCTIONS;
    while (block < BLOCK_COUNT && strcmp(title, ast_block_names[block]) != 0)
        block++;
    if (block == BLOCK_COUNT) {
        foreign_syntax_fail_if_known(job, name);
        const char *nearest = text_nearest(title, ast_block_names, BLOCK_COUNT);
        if (nearest)
            span_fail(job, name, "there is no block named '%s'; did you mean '%s'?", title,
                      nearest);
        span_fail(job, name,
                  "expected the name of a block, but found '%s'\nStatements go inside blocks, "
                  "such as data { ... }, %s.",
                  title,
                  reader->program->is_stan ? "parameters { ... } and model { ... }"
                                           : "priors { ... } and likelihood { ... }");
    }
    if (reader->program->block_places[block].source)
        span_fail(job, name, "there is already a '%s' block, on line %d", title,
                  span_line(reader->program->block_places[block]));
    if (reader->block != BLOCK_COUNT && block < reader->block)
        span_fail(job, name, "the '%s' block must come before '%s'", title,
                  ast_block_names[reader->block]);
    reader->block = block;
    reader->program->block_places[block] = name;
}
