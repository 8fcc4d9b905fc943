#pragma once

#include "analysis/edges.h"
#include "view/json.h"
#include "view/screen.h"

/* Shows at most `limit` rows of each table. */
void view_edges(const Screen *screen, const EdgeReport *report, unsigned limit);
json_t *view_edges_json(const EdgeReport *report);

/* A sentence on how much of the CPU time the counts stand for. */
char *view_burst_coverage(const BurstTotals *totals);
