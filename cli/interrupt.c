#include "cli/interrupt.h"

#include "cli/command.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { GRACE_SECONDS = 1 };

/* A signal handler takes no context. */
static _Atomic(mc_model *) running; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

static void leave(int number) {
    (void)number;
    _exit(EXIT_INTERRUPTED);
}

/* The alarm covers a model that never returns from one gradient. */
static void stop(int number) {
    mc_model *model = running;
    if (!model)
        leave(number);
    mc_model_interrupt(model);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = leave}, NULL);
    alarm(GRACE_SECONDS);
}

void interrupt_install(void) {
    sigaction(SIGINT, &(struct sigaction){.sa_handler = stop, .sa_flags = SA_RESTART}, NULL);
    /* A file that is too large is then an ordinary failed write. */
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

void interrupt_through(mc_model *model) {
    running = model;
}
