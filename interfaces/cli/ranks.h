/* The command under an MPI launcher. */
#pragma once

#include "interfaces/cli/command.h"

/* Joins the other ranks, if there are any, and calls run. Only rank 0 prints a result; a fault on
 * any rank ends them all. Returns the exit status. */
int ranks_run(command *command, int (*run)(struct command *));

bool ranks_are_launched(void);
bool ranks_is_follower(const command *command);
/* Call it before reporting an error. */
void ranks_let_leader_speak(const command *command);
