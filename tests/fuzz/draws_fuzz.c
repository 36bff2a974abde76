/* Draws files and their summary. Form feeds part the input into one or two chains, and then the
 * record that makes their folder a fit. */
#include "base/job.h"
#include "mcmcc.h"
#include "tests/fuzz/fuzz.h"

#include <sys/stat.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char *const names[] = {"fit/chain-1.csv", "fit/chain-2.csv", "fit/fit.json"};
    mkdir("fit", S_IRWXU);
    fuzz_write_parts(bytes, size, names, COUNT_OF(names));
    mc_fit *fit = mc_fit_open((const char *[]){"fit", NULL}, 0, (mc_listener){0}, NULL);
    if (fit) {
        mc_fit_summary(fit, MC_SHOW_MIXING, NULL);
        mc_fit_summary(fit, MC_SHOW_JSON, NULL);
    }
    mc_fit_free(fit);
    return 0;
}
