/* What the fuzz targets share. Each is built with libFuzzer, or with replay.c as a plain test. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Writes a file in the current folder, which is a scratch one. Returns the name. */
const char *fuzz_write(const char *name, const void *bytes, size_t size);

/* Splits the input at form feeds, and writes a file for each part. The other names are removed.
 * Returns the number of files. */
size_t fuzz_write_parts(const uint8_t *bytes, size_t size, const char *const *names, size_t count);
