/* Findings as sentences, for the terminal, JSON and the page alike. The caller frees each string. */
#pragma once

#include "findings/summary.h"

/* The responsible code, the mechanism, the count and the cost, and then the usual cure. */
char *finding_sentence(const Summary *summary, const Finding *finding);

/* The command that looks closer, or NULL. */
char *finding_command(const Summary *summary, const Finding *finding);

/* "worker (tid 12 and 3 more): 2.10 s for the mutex table_lock in lookup (db.c:12)" */
char *stuck_threads_phrase(const Timeline *timeline, const StuckThreads *group);

/* Appends the sentence with which finding_sentence() ends if the gain is known. */
void say_gain(GString *text, const Timeline *timeline, const Finding *finding);

/* Private to words/. */
void say_cpu_finding(GString *text, const Summary *summary, const Finding *finding);
void say_hang(GString *text, const Timeline *timeline, const Hang *hang);
void say_subject(GString *text, const Summary *summary, const Rollup *place);
void say_waiters(GString *text, const Timeline *timeline, const Finding *finding);
