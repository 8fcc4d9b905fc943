/*
 * Private to replay/: threads that run the same code may take their jobs from one supply. Then what a change saves
 * one of them is saved by all.
 */
#pragma once

#include "analysis/replay/simulation.h"

typedef struct Teams Teams;

Teams *teams_find(const Script *script);
void teams_free(Teams *teams);

/* By thread, or NULL if no work moves. With `all`, it moves also in teams that show no sign of sharing jobs. */
Shift *teams_share(const Teams *teams, const float *factors, bool all);
