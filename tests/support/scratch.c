#include "tests/support/scratch.h"

#include "base/files.h"
#include "tests/support/testing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int scratch_enter(void **state) {
    char *folder = *state = strdup(P_tmpdir "/mcmcc-test-XXXXXX");
    return !folder || !mkdtemp(folder) || chdir(folder) || setenv("XDG_CACHE_HOME", folder, 1);
}

int scratch_leave(void **state) {
    files_remove_tree(*state);
    free(*state);
    return 0;
}

const char *scratch_write(const char *name, const char *text) {
    FILE *file = fopen(name, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
    return name;
}
