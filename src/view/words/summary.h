/* The sentences around the findings. The caller frees each. */
#pragma once

#include "findings/summary.h"

/* "./demo: 1.20 s, 4 threads, 1.3 of 2 CPUs busy" */
char *summary_headline(const Summary *summary);

/* A line for a program that shows no problem. Otherwise NULL. */
char *summary_verdict(const Summary *summary);

/* Sentences on what weakens the answer. */
GPtrArray *summary_caveats(const Summary *summary);
