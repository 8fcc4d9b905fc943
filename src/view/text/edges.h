#pragma once

#include "analysis/edges/edges.h"
#include "view/json/json.h"
#include "view/text/screen.h"

/* Shows at most `limit` rows of each table. */
void edges_print(const Screen *screen, const EdgeReport *report, unsigned limit);
json_t *edges_json(const EdgeReport *report);

/* A sentence on how much of the CPU time the counts stand for. */
char *edges_describe_coverage(const BurstTotals *totals);
