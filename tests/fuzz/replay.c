/* Runs a fuzz target once on each file named, which must be absolute, and on its first half. */
#include "base/source.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/scratch.h"

int main(int count, const char **paths) {
    void *folder;
    if (count < 2 || scratch_enter(&folder))
        return 1;
    job *job = job_new();
    for (int i = 1; i < count; i++) {
        const source *seed = source_read(job, paths[i]);
        LLVMFuzzerTestOneInput((const uint8_t *)seed->text, seed->length);
        LLVMFuzzerTestOneInput((const uint8_t *)seed->text, seed->length / 2);
    }
    job_free(job);
    return scratch_leave(&folder);
}
