#include "compiler/backend/special/special.h"

#include <string.h>

static const special_info specials[] = {
#define SPECIAL(name, arity) {#name, arity, special_##name, NULL},
#define RANDOM(name, arity) {#name, arity, NULL, special_##name},
#include "compiler/backend/special/specials.def"
};

const special_info *special_find(const char *name) {
    for (size_t i = 0; i < sizeof specials / sizeof *specials; i++)
        if (strcmp(specials[i].name, name) == 0)
            return &specials[i];
    return NULL;
}
