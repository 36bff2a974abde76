/* The arguments of a call in a formula, by name and then by position, as in R. */
#include "compiler/draft/drafting.h"

const formula_node **arguments_match(const drafting *d, const formula_node *call,
                                     const char *names) {
    name_list known = text_split(d->job, names);
    size_t positional = text_place("...", known.items, known.count), next = 0;
    if (positional < known.count)
        memmove((void *)&known.items[positional], (const void *)&known.items[positional + 1],
                (--known.count - positional) * sizeof *known.items);
    const formula_node **matched = JOB_ARRAY(d->job, const formula_node *, known.count);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < call->operands.count; i++) {
            const formula_node *argument = call->operands.items[i];
            if ((argument->keyword != NULL) == pass)
                continue;
            while (pass && next < positional && matched[next])
                next++;
            size_t place = pass ? next : text_place(argument->keyword, known.items, known.count);
            if (place >= (pass ? positional : known.count) || matched[place])
                span_fail(d->job, argument->where,
                          "this argument of %s() is not supported\nIts arguments are: %s.",
                          call->text, text_join(d->job, known));
            matched[place] = argument;
        }
    }
    if (!*matched)
        span_fail(d->job, call->where, "%s() needs its first argument", call->text);
    return matched;
}

bool arguments_truth(const drafting *d, const formula_node *argument, bool otherwise) {
    static const char *const WORDS[] = {"FALSE", "TRUE", "F", "T", "False", "True"};
    if (!argument)
        return otherwise;
    size_t place = text_place(argument->text, WORDS, COUNT_OF(WORDS));
    if (argument->kind != FORMULA_NAME || place == COUNT_OF(WORDS))
        span_fail(d->job, argument->where, "this must be TRUE or FALSE");
    return place % 2;
}

const char *arguments_label(const drafting *d, const formula_node *argument) {
    if (argument->kind == FORMULA_STRING)
        return argument->text;
    const formula_node *digits =
        draft_is_operator(argument, "-") ? argument->operands.items[0] : argument;
    if (digits->kind != FORMULA_NUMBER)
        span_fail(d->job, argument->where, "this must be a label in quotes, or a number");
    return spell_source(d, argument);
}

const formula_node *arguments_unbracketed(const formula_node *node) {
    while (node->kind == FORMULA_BRACKETS ||
           (draft_is_call(node, "I") && node->operands.count == 1))
        node = node->operands.items[0];
    return node;
}
