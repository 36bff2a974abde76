#include "runtime/model/communicator.h"

#include <string.h>

void comm_broadcast(const mc_team *team, size_t sender, void *bytes, size_t size) {
    if (team && size > 0)
        team->share(team->context, (int)sender, bytes, size);
}

const void *comm_broadcast_block(job *job, const mc_team *team, size_t sender, const void *bytes,
                                 size_t *size) {
    comm_broadcast(team, sender, size, sizeof *size);
    void *block = sender == comm_rank(team) ? (void *)bytes : JOB_BLOCK(job, char, *size);
    comm_broadcast(team, sender, block, *size);
    return block;
}

const char *comm_broadcast_text(job *job, const mc_team *team, size_t sender, const char *text) {
    size_t size = text ? strlen(text) + 1 : 0;
    const char *shared = comm_broadcast_block(job, team, sender, text, &size);
    return size ? shared : NULL;
}

const char *comm_first_text(job *job, const mc_team *team, const char *text) {
    double count = text != NULL;
    if (team)
        team->add(team->context, &count, 1);
    comm_broadcast(team, 0, &count, sizeof count);
    const char *first = NULL;
    for (size_t rank = 0; count > 0 && !first; rank++)
        first = comm_broadcast_text(job, team, rank, text);
    return first;
}
