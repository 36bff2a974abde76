#include "runtime/model/team.h"

#include <string.h>

void team_share(const mc_team *team, size_t sender, void *bytes, size_t size) {
    if (team && size > 0)
        team->share(team->context, (int)sender, bytes, size);
}

const void *team_share_block(job *job, const mc_team *team, size_t sender, const void *bytes,
                             size_t *size) {
    team_share(team, sender, size, sizeof *size);
    void *block = sender == team_rank(team) ? (void *)bytes : JOB_BLOCK(job, char, *size);
    team_share(team, sender, block, *size);
    return block;
}

const char *team_share_text(job *job, const mc_team *team, size_t sender, const char *text) {
    size_t size = text ? strlen(text) + 1 : 0;
    const char *shared = team_share_block(job, team, sender, text, &size);
    return size ? shared : NULL;
}

const char *team_first_text(job *job, const mc_team *team, const char *text) {
    double count = text != NULL;
    if (team)
        team->add(team->context, &count, 1);
    team_share(team, 0, &count, sizeof count);
    const char *first = NULL;
    for (size_t rank = 0; count > 0 && !first; rank++)
        first = team_share_text(job, team, rank, text);
    return first;
}
