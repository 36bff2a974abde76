/* Reading the rows of the table of options, and the members that they describe. */
#include "interfaces/api/option_table.h"

#include <math.h>
#include <string.h>

const char *option_keyword(const option *row, char buffer[OPTION_KEYWORD_SIZE]) {
    const char *name = row->keyword ? row->keyword : row->name;
    size_t length = 0;
    for (; name[length] && length < OPTION_KEYWORD_SIZE - 1; length++)
        buffer[length] = (char)(name[length] == '-' ? '_' : name[length]);
    buffer[length] = '\0';
    return buffer;
}

bool option_is_for(const option *row, const char *command) {
    return !row->commands || option_place(row->commands, command) > 0;
}

int option_place(const char *list, const char *word) {
    for (int place = 1; word && *list; place++) {
        size_t length = strcspn(list, ", ");
        if (strncmp(list, word, length) == 0 && !word[length])
            return place;
        list += length;
        list += strncmp(list, " or ", 4) == 0 ? 4 : strspn(list, ", ");
    }
    return word ? -1 : 0;
}

int option_choice(const char *name, const char *word) {
    for (const option *row = option_table; row->name; row++)
        if (row->choices && strcmp(row->name, name) == 0)
            return option_place(row->choices, word);
    return -1;
}

double option_number(const option *row, const void *member) {
    switch (row->type) {
    case OPTION_INT: return *(const int *)member;
    case OPTION_LONG: return (double)*(const long *)member;
    case OPTION_UNSIGNED: return (double)*(const uint64_t *)member;
    default: return *(const double *)member;
    }
}

/* A value too large for the member becomes one that is still beyond the row's limits. */
void option_set_number(const option *row, void *member, double value) {
    int count = (int)fmin(fmax(value, INT32_MIN), INT32_MAX);
    if (row->type == OPTION_INT)
        *(int *)member = count;
    else if (row->type == OPTION_LONG)
        *(long *)member = count;
    else
        *(double *)member = value;
}

bool option_is_unset(const option *row, const void *member) {
    return row->is_optional && option_number(row, member) == row->unset;
}

bool option_is_valid(const option *row, const void *member) {
    if (!row->fault)
        return true;
    if (row->choices)
        return option_place(row->choices, *(const char *const *)member) >= 0;
    double value = option_number(row, member), most = row->most ? row->most : (double)INFINITY;
    return row->type == OPTION_REAL ? value > row->least && value < most
                                    : value >= row->least && value <= most;
}

const char *option_part_fault(const char *part, const void *values) {
    for (const option *row = option_table; row->name; row++) {
        if (strcmp(row->part, part) != 0)
            continue;
        const char *member = (const char *)values + row->offset;
        if (!option_is_unset(row, member) && !option_is_valid(row, member))
            return row->fault;
    }
    return NULL;
}
