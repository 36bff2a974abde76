#include "tests/support/scratch.h"

#include "tests/support/testing.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int scratch_enter(void **state) {
    char *folder = *state = strdup(P_tmpdir "/mcmcc-test-XXXXXX");
    return !folder || !mkdtemp(folder) || chdir(folder) || setenv("XDG_CACHE_HOME", folder, 1);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int scratch_remove(const char *path) {
    return nftw(path, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

int scratch_leave(void **state) {
    int status = scratch_remove(*state);
    free(*state);
    return status;
}

const char *scratch_write(const char *name, const char *text) {
    FILE *file = fopen(name, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
    return name;
}
