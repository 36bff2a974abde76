#include "interfaces/cmdstan/arguments.h"

#include "base/printable.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* It stands for the top of the tree, and for no row. */
enum { NO_ROW = -1 };

static int depth_of(int row) {
    return row == NO_ROW ? -1 : argument_table[row].depth;
}

/* Whether a row that follows another is still beneath it. */
static bool is_beneath(int row, int above) {
    return argument_table[row].name && depth_of(row) > depth_of(above);
}

static int parent_of(int row) {
    int above = row - 1;
    while (above != NO_ROW && depth_of(above) >= depth_of(row))
        above--;
    return above;
}

static bool is_named(int row, const char *name, size_t length) {
    return strncmp(argument_table[row].name, name, length) == 0 &&
           !argument_table[row].name[length];
}

static int child_named(int parent, const char *name, size_t length) {
    for (int row = parent + 1; is_beneath(row, parent); row++)
        if (depth_of(row) == depth_of(parent) + 1 && is_named(row, name, length))
            return row;
    return NO_ROW;
}

static int find(const char *names) {
    int row = NO_ROW;
    for (size_t length; *names; names += length + (names[length] == ' ')) {
        length = strcspn(names, " ");
        int above = row++;
        while (is_beneath(row, above) && !is_named(row, names, length))
            row++;
        assert(is_beneath(row, above));
    }
    return row;
}

static bool is_usual(int row, const char *value) {
    const char *usual = argument_table[row].usual;
    return strcmp(value, usual) == 0 || tool_number(value) == tool_number(usual);
}

static const char *checked_value(job *job, const argument_row *row, const char *value) {
    double number = tool_number(value);
    if (row->kind == ARGUMENT_FLAG && (number == 1 || strcmp(value, "true") == 0))
        return "true";
    if (row->kind == ARGUMENT_FLAG && (number == 0 || strcmp(value, "false") == 0))
        return "false";
    if (row->kind == ARGUMENT_FLAG)
        job_fail(job, "error: %s takes 0, 1, false or true, not '%s'", row->name, value);
    bool is_in_range = number >= row->least && number <= row->most;
    if (row->kind == ARGUMENT_COUNT && !(is_in_range && number == floor(number)))
        job_fail(job, "error: %s takes a whole number from %.0f to %.0f, not '%s'", row->name,
                 row->least, row->most, value);
    if (row->kind == ARGUMENT_COUNT)
        return job_format(job, "%.0f", number);
    if (row->kind == ARGUMENT_REAL &&
        !(is_in_range && (number > 0 || tool_number(row->usual) == 0)))
        job_fail(job, "error: %s takes a positive number%s, not '%s'", row->name,
                 row->most <= 1 ? " below 1" : "", value);
    return value;
}

static _Noreturn void refuse(job *job, const char *word, int row) {
    job_fail(job, "error: cannot honour %s: %s.", word, argument_table[row].refusal);
}

/* Returns the group that the next word is first sought in. */
static int take(const arguments *all, int row, const char *word, const char *value) {
    job *job = all->job;
    const argument_row *own = &argument_table[row];
    if (!value != (own->kind == ARGUMENT_GROUP))
        job_fail(job, value ? "error: %s takes no value" : "error: %s needs a value, after '='",
                 own->name);
    int group = own->kind == ARGUMENT_GROUP ? row : parent_of(row);
    if (own->kind == ARGUMENT_CHOICE && (group = child_named(row, value, strlen(value))) == NO_ROW)
        job_fail(job, "error: '%s' is not a value of %s; 'help' lists them", value, own->name);
    if (group != NO_ROW && argument_table[group].refusal)
        refuse(job, word, group);
    if (!value)
        return group;
    if (own->kind == ARGUMENT_CHOICE && all->is_given[row] && strcmp(all->values[row], value) != 0)
        job_fail(job, "error: %s is given as both %s and %s", own->name, all->values[row], value);
    all->values[row] = checked_value(job, own, value);
    all->is_given[row] = true;
    if (own->refusal && !is_usual(row, value))
        refuse(job, word, row);
    return group;
}

/* A word belongs to the last group that was entered, or else to the nearest around that. The name
 * of a choice's group stands for choosing it. */
static int read_word(const arguments *all, int group, const char *word) {
    size_t length = strcspn(word, "=");
    const char *value = word[length] ? word + length + 1 : NULL;
    for (;; group = parent_of(group)) {
        bool is_choice = group != NO_ROW && argument_table[group].kind == ARGUMENT_CHOICE;
        int row = is_choice ? NO_ROW : child_named(group, word, length);
        if (row != NO_ROW)
            return take(all, row, word, value);
        for (row = group + 1; !value && !is_choice && is_beneath(row, group); row++)
            if (depth_of(row) == depth_of(group) + 1 &&
                argument_table[row].kind == ARGUMENT_CHOICE && child_named(row, word, length) >= 0)
                return take(all, row, word, word);
        if (group == NO_ROW)
            job_fail(all->job, "error: %s is no argument at this place; 'help' lists them in order",
                     word);
    }
}

arguments arguments_read(job *job, const char *const *words) {
    size_t count = 0;
    while (argument_table[count].name)
        count++;
    arguments all = {job, JOB_ARRAY(job, const char *, count), JOB_ARRAY(job, bool, count)};
    for (size_t row = 0; row < count; row++)
        all.values[row] = argument_table[row].usual;
    for (int group = NO_ROW; *words; words++)
        group = read_word(&all, group, *words);
    if (!argument_is_given(&all, "method"))
        job_fail(job, "error: name a method, such as 'sample'; 'help' lists the arguments");
    return all;
}

const char *argument_text(const arguments *all, const char *names) {
    return all->values[find(names)];
}

double argument_number(const arguments *all, const char *names) {
    return tool_number(argument_text(all, names));
}

bool argument_is(const arguments *all, const char *names, const char *value) {
    return strcmp(argument_text(all, names), value) == 0;
}

bool argument_is_given(const arguments *all, const char *names) {
    return all->is_given[find(names)];
}

bool argument_is_usual(const arguments *all, const char *names) {
    return is_usual(find(names), argument_text(all, names));
}

void argument_set(const arguments *all, const char *names, const char *value) {
    all->values[find(names)] = value;
}

/* A group is shown if it has something in it, and any choice above it has chosen it. */
static bool is_shown(const arguments *all, int row, int parent) {
    if (depth_of(row) != depth_of(parent) + 1)
        return false;
    if (argument_table[row].kind != ARGUMENT_GROUP)
        return true;
    return is_beneath(row + 1, row) &&
           (parent == NO_ROW || argument_table[parent].kind != ARGUMENT_CHOICE ||
            strcmp(all->values[parent], argument_table[row].name) == 0);
}

static void write_lines(const arguments *all, int parent, const char *prefix, text *out) {
    job *job = all->job;
    for (int row = parent + 1; is_beneath(row, parent); row++) {
        if (!is_shown(all, row, parent))
            continue;
        text_append(job, out, "%s%*s%s", prefix, 2 * depth_of(row), "", argument_table[row].name);
        if (all->values[row])
            text_append(job, out, " = %s%s", printable_line(job, all->values[row]),
                        !all->is_given[row] || is_usual(row, all->values[row]) ? " (Default)" : "");
        text_append(job, out, "\n");
        write_lines(all, row, prefix, out);
    }
}

const char *arguments_as_text(const arguments *all, const char *prefix) {
    text out = {0};
    write_lines(all, NO_ROW, prefix, &out);
    return out.characters;
}

static void put_members(const arguments *all, int parent, json_object *object) {
    job *job = all->job;
    for (int row = parent + 1; is_beneath(row, parent); row++) {
        if (!is_shown(all, row, parent))
            continue;
        const char *name = argument_table[row].name, *value = all->values[row];
        argument_kind kind = argument_table[row].kind;
        if (kind == ARGUMENT_GROUP || kind == ARGUMENT_CHOICE) {
            json_object *inner = document_put_object(job, object, name);
            if (value)
                document_put_string(job, inner, "value", value);
            put_members(all, row, inner);
        } else if (kind == ARGUMENT_FLAG) {
            document_put_bool(job, object, name, *value == 't');
        } else if (kind == ARGUMENT_TEXT) {
            document_put_string(job, object, name, value);
        } else if (kind == ARGUMENT_COUNT && *value != '-') {
            document_put_count(job, object, name, (uint64_t)tool_number(value));
        } else {
            document_put_real(job, object, name, tool_number(value));
        }
    }
}

void arguments_as_json(const arguments *all, json_object *document) {
    put_members(all, NO_ROW, document);
}

void arguments_print_help(void) {
    (void)puts(
        "Usage: MODEL METHOD [ARGUMENT...], or MODEL info\n\n"
        "These are CmdStan's arguments, with their defaults. Each follows the one above it.");
    for (const argument_row *row = argument_table; row->name; row++)
        (void)printf("  %*s%s%s%s%s\n", 2 * row->depth, "", row->name, row->usual ? "=" : "",
                     row->usual ? row->usual : "",
                     !row->refusal ? ""
                     : row->usual  ? " (no other value)"
                                   : " (not available)");
}
