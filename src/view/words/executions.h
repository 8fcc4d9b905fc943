/* Executions and their comparison, as sentences. */
#pragma once

#include "analysis/compare/compare.h"

/* "The 20 slow executions take 15.0 ms longer: 18.1 ms each, against 3.10 ms for the 380 fast ones." */
char *comparison_headline(const Comparison *comparison);

/* "14.8 ms of that is in lookup (db.c:12), waiting for..." `score` is a theme's. */
char *comparison_theme_sentence(const Comparison *comparison, const Score *score);

/* The same for one cause. */
char *comparison_cause_sentence(const Comparison *comparison, const Score *score);

/* How the groups were formed. */
char *comparison_split_sentence(const Comparison *comparison);

/* On what the causes leave unexplained, or NULL if that is little. */
char *comparison_remainder_sentence(const Comparison *comparison);

/* The themes (const Score) that are large enough to tell, in order: the causes, or else the time that only moved. */
GPtrArray *comparison_told_themes(const Comparison *comparison, bool causes);

/* Whether a state of the critical path has enough time in either group to be listed. */
bool comparison_tells_state(const Comparison *comparison, State state);

/* That only some paths were walked, or NULL. */
char *comparison_estimate_sentence(const Comparison *comparison);

/* Sentences on executions that are unfinished, cut off or touched by lost events. */
GPtrArray *executions_caveats(const Executions *executions);
