/* The parser and the checker, in both dialects. A program that they accept and that needs no data
 * is compiled too. */
#include "mcmcc.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>
#include <signal.h>
#include <string.h>
#include <time.h>

enum { PATIENCE_NANOSECONDS = 200 * 1000 * 1000 };

static void give_up(union sigval interrupt) {
    mc_interrupt_set(interrupt.sival_ptr, true);
}

/* A valid program may loop for ever, so each gets a short time. */
static mc_interrupt *start_deadline(void) {
    static mc_interrupt *interrupt;
    static timer_t timer;
    if (!interrupt) {
        struct sigevent event = {.sigev_notify = SIGEV_THREAD,
                                 .sigev_notify_function = give_up,
                                 .sigev_value.sival_ptr = interrupt = mc_interrupt_new()};
        int status = timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer);
        assert(interrupt && status == 0);
    }
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = PATIENCE_NANOSECONDS}, NULL);
    mc_interrupt_set(interrupt, false);
    return interrupt;
}

/* An include must stay in the scratch folder. */
static bool includes_a_path(const char *text, const char *end) {
    while ((text = memmem(text, (size_t)(end - text), "#include", strlen("#include"))))
        for (; text < end && *text != '\n'; text++)
            if (*text == '/')
                return true;
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (includes_a_path((const char *)bytes, (const char *)bytes + size))
        return -1;
    static const char *const names[] = {"m.model", "m.stan"};
    for (size_t i = 0; i < 2; i++) {
        mc_model_options options = {.path = fuzz_write(names[i], bytes, size),
                                    .use = MC_USE_CHECK,
                                    .engine = "evaluator",
                                    .listener.interrupt = start_deadline()};
        mc_failure *error = NULL;
        mc_model *model = mc_model_open(&options, &error);
        assert(model || *mc_failure_message(error));
        mc_failure_free(error);
        mc_model_free(model);
    }
    return 0;
}
