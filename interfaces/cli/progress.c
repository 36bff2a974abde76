#include "interfaces/cli/progress.h"

#include <stdio.h>

enum { BAR_CELLS = 24, LINE_BYTES = 128 };

/* Returns the length. */
static int write_bar(char line[LINE_BYTES], const char *stage, double share) {
    int filled = (int)(BAR_CELLS * share);
    return snprintf(line, LINE_BYTES, "%-8s [%.*s%*s] %3.0f%%", stage, filled,
                    "########################", BAR_CELLS - filled, "", 100 * share);
}

static void show_line(const char *line) {
    (void)fprintf(stderr, "\r\033[?7l%s\033[K\033[?7h", line);
}

void progress_show_reading(void *context, const char *file, double share) {
    (void)context;
    char line[LINE_BYTES] = "";
    if (file)
        write_bar(line, "reading", share < 1 ? share : 1);
    show_line(line);
}

/* One line for all chains needs no cursor movement, so it survives a narrow or resized window. */
void progress_show(void *context, const mc_progress *chains, size_t count) {
    (void)context;
    bool is_warming_up = false;
    for (size_t c = 0; c < count; c++)
        is_warming_up |= chains[c].is_warming_up;
    double share = 0;
    long done = 0, divergences = 0;
    for (const mc_progress *chain = chains; count && chain < chains + count; chain++) {
        if (chain->is_warming_up != is_warming_up) {
            share += 1;
            continue;
        }
        if (chain->planned > 0)
            share +=
                chain->done < chain->planned ? (double)chain->done / (double)chain->planned : 1;
        done += chain->done;
        divergences += is_warming_up ? 0 : chain->divergences;
    }
    char line[LINE_BYTES] = "";
    if (count) {
        int length = write_bar(line, is_warming_up ? "warm-up" : "sampling", share / (double)count);
        length += snprintf(line + length, sizeof line - (size_t)length, "  %ld %s", done,
                           chains->counts_refits   ? "refits"
                           : chains->counts_groups ? "groups"
                                                   : "iterations");
        if (divergences)
            (void)snprintf(line + length, sizeof line - (size_t)length, ", %ld divergent",
                           divergences);
    }
    show_line(line);
}
