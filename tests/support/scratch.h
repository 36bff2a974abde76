/* A temporary folder that a group of tests works in. */
#pragma once

/* For cmocka_run_group_tests. The folder is also the cache's home. */
int scratch_enter(void **state);
int scratch_leave(void **state);

/* Returns the name. */
const char *scratch_write(const char *name, const char *text);
