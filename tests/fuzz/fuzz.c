#include "tests/fuzz/fuzz.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

const char *fuzz_write(const char *name, const void *bytes, size_t size) {
    FILE *file = fopen(name, "wb");
    assert(file);
    size_t written = fwrite(bytes, 1, size, file);
    int status = fclose(file);
    assert(written == size && status == 0);
    return name;
}

size_t fuzz_write_parts(const uint8_t *bytes, size_t size, const char *const *names, size_t count) {
    const uint8_t *end = bytes + size;
    size_t made = 0;
    while (bytes && made < count) {
        const uint8_t *feed = memchr(bytes, '\f', (size_t)(end - bytes));
        fuzz_write(names[made++], bytes, (size_t)((feed ? feed : end) - bytes));
        bytes = feed ? feed + 1 : NULL;
    }
    for (size_t i = made; i < count; i++)
        unlink(names[i]);
    return made;
}
