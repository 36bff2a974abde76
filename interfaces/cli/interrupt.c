#include "interfaces/cli/interrupt.h"

#include "interfaces/cli/command.h"

#include <signal.h>
#include <unistd.h>

enum { GRACE_SECONDS = 1 };

/* A signal handler takes no context. */
static _Atomic(mc_interrupt *) raised; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

static void leave(int number) {
    (void)number;
    _exit(EXIT_INTERRUPTED);
}

/* The alarm covers a model that never returns from one gradient. */
static void stop(int number) {
    mc_interrupt *interrupt = raised;
    if (interrupt)
        mc_interrupt_set(interrupt, true);
    else
        leave(number);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = leave}, NULL);
    alarm(GRACE_SECONDS);
}

void interrupt_install(void) {
    const struct sigaction stopping = {.sa_handler = stop, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &stopping, NULL);
    sigaction(SIGTERM, &stopping, NULL);
    /* Under nohup, a closed terminal must not end the run. */
    struct sigaction inherited;
    if (sigaction(SIGHUP, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &stopping, NULL);
    /* A file that is too large is then an ordinary failed write. */
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

void interrupt_through(mc_interrupt *interrupt) {
    raised = interrupt;
}
