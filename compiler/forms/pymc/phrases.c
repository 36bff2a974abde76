/* Putting Python expressions together. */
#include "compiler/forms/pymc/translator.h"

#include "base/printable.h"

#include <math.h>
#include <string.h>

enum { LONGEST_REPEATED = 24 };

/* How tightly Python binds, from the loosest. */
typedef enum { FREE, COMPARISON, EITHER, BOTH, SUM, PRODUCT, SIGN, POWER, ATOM } tightness;

phrase phrase_of(const char *code) {
    return (phrase){.code = code};
}

phrase phrase_integer(int64_t number) {
    return (phrase){.offset = number};
}

phrase phrase_real(translator *t, double number) {
    if (!isfinite(number))
        return phrase_of(isnan(number) ? "np.nan" : number > 0 ? "np.inf" : "-np.inf");
    const char *digits = printable_number(t->job, number);
    /* PyTensor would take a small integer as a byte, which can overflow. */
    return phrase_of(job_format(t->job, "%s%s", digits, strpbrk(digits, ".e") ? "" : ".0"));
}

phrase phrase_plus(phrase value, int64_t offset) {
    value.offset = (int64_t)((uint64_t)value.offset + (uint64_t)offset);
    return value;
}

/* Of the operator that has a space on each side, and ends or starts at this character. */
static tightness tightness_of_operator(const char *at, int step) {
    switch (*at) {
    case '<':
    case '>':
    case '=':
    case '!': return COMPARISON;
    case '|': return EITHER;
    case '&': return BOTH;
    case '+':
    case '-': return SUM;
    case '*': return at[step] == '*' ? POWER : PRODUCT;
    case '/':
    case '@':
    case '%': return PRODUCT;
    default: return ATOM;
    }
}

const char *phrase_next_space(const char *code) {
    int depth = 0;
    for (const char *at = code; *at; at++) {
        if (*at == '"')
            for (at++; *at != '"'; at++)
                at += *at == '\\';
        depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
        if (depth == 0 && *at == ' ')
            return at;
    }
    return NULL;
}

static tightness tightness_of(const char *code) {
    tightness loosest = *code == '-' ? SIGN : ATOM;
    for (const char *at = phrase_next_space(code); at; at = phrase_next_space(at + 1))
        if (at[-1] != ',')
            loosest = MIN(loosest, tightness_of_operator(at + 1, 1));
    return loosest;
}

/* What the text on each side of a place in a pattern asks of the value there. */
static tightness tightness_needed(const char *pattern, const char *place) {
    tightness left = FREE, right = FREE;
    const char *after = place + strlen("{0}");
    if (place > pattern && place[-1] == '-')
        left = POWER;
    else if (place > pattern + 2 && place[-1] == ' ' && tightness_of_operator(place - 2, -1) < ATOM)
        left = tightness_of_operator(place - 2, -1) + 1;
    if (*after == '.' || *after == '[')
        right = ATOM;
    else if (*after == ' ' && tightness_of_operator(after + 1, 1) < ATOM)
        right = tightness_of_operator(after + 1, 1);
    right += right == COMPARISON || right == POWER;
    return MAX(left, right);
}

static const char *bracketed(job *job, const char *code, tightness needed) {
    return tightness_of(code) < needed ? job_format(job, "(%s)", code) : code;
}

const char *phrase_spell(translator *t, phrase value) {
    if (!value.code)
        return job_format(t->job, "%lld", (long long)value.offset);
    const char *code = value.code;
    if (value.is_boolean)
        code = value.is_symbolic
                   ? job_format(t->job, "%s.astype(\"int64\")", bracketed(t->job, code, ATOM))
                   : job_format(t->job, "np.int64(%s)", code);
    if (value.offset == 0)
        return code;
    uint64_t size = value.offset < 0 ? -(uint64_t)value.offset : (uint64_t)value.offset;
    return job_format(t->job, "%s %c %llu", bracketed(t->job, code, SUM),
                      value.offset < 0 ? '-' : '+', (unsigned long long)size);
}

static void inherit(phrase *whole, phrase part) {
    whole->is_symbolic |= part.is_symbolic;
    whole->is_batched |= part.is_batched;
    whole->can_stray |= part.can_stray;
}

static bool is_place(const char *at) {
    return at[0] == '{' && at[1] >= '0' && at[1] <= '9' && at[2] == '}';
}

phrase phrase_fill(translator *t, const char *pattern, const phrase *values) {
    phrase result = {.is_symbolic = strstr(pattern, "pt.") || strstr(pattern, "pm.")};
    const char *spelt[10] = {0};
    for (const char *at = pattern; *at; at++) {
        if (!is_place(at) || spelt[at[1] - '0'])
            continue;
        phrase value = values[at[1] - '0'];
        inherit(&result, value);
        if (strstr(at + 1, (char[]){'{', at[1], '}', '\0'}))
            value = phrase_settle(t, value, "value");
        spelt[at[1] - '0'] = phrase_spell(t, value);
    }
    text code = {0};
    for (const char *at = pattern; *at; at++) {
        if (is_place(at)) {
            text_append(t->job, &code, "%s",
                        bracketed(t->job, spelt[at[1] - '0'], tightness_needed(pattern, at)));
            at += 2;
        } else if (*at == '$') {
            text_append(t->job, &code, result.is_symbolic ? "pt" : "np");
        } else {
            text_append(t->job, &code, "%c", *at);
        }
    }
    result.code = text_string(&code);
    return result;
}

phrase phrase_truth(translator *t, phrase value) {
    if (!value.is_boolean || value.offset)
        value = phrase_fill(t, value.is_symbolic ? "pt.neq({0}, 0)" : "{0} != 0", &value);
    value.is_boolean = false;
    return value;
}

phrase phrase_tensor(translator *t, phrase value) {
    return value.is_symbolic ? value : phrase_fill(t, "pt.as_tensor({0})", &value);
}

phrase phrase_join(translator *t, const phrase *values, size_t count) {
    phrase result = {0};
    text code = {0};
    for (size_t i = 0; i < count; i++) {
        inherit(&result, values[i]);
        text_append(t->job, &code, "%s%s", i ? ", " : "", phrase_spell(t, values[i]));
    }
    result.code = text_string(&code);
    return result;
}

phrase phrase_widen(translator *t, phrase value, int added) {
    if (!value.is_batched || added <= 0)
        return value;
    text code = {0};
    text_append(t->job, &code, "%s[:", bracketed(t->job, value.code, ATOM));
    for (int d = 0; d < added; d++)
        text_append(t->job, &code, ", None");
    value.code = job_format(t->job, "%s]", code.characters);
    return value;
}

phrase phrase_settle(translator *t, phrase value, const char *name) {
    if (!value.code || strlen(value.code) <= LONGEST_REPEATED)
        return value;
    name = name_claim(t->job, &t->python, name, true);
    write_line(t, "%s = %s", name, value.code);
    value.code = name;
    return value;
}
