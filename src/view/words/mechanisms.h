/* What is said of a mechanism wherever it is found: the evidence that only it has, and its usual cure. */
#pragma once

#include "findings/diagnosis.h"

/* Appends whole sentences, each after a space. Nothing for a mechanism that its wait already tells. */
void say_evidence(GString *text, const Timeline *timeline, const Diagnosis *diagnosis);

/* "900 short processes, such as chmod" */
void say_spawns(GString *text, const Spawns *spawns);

/* A sentence on a thread that holds a lock, and has no CPU. */
void say_holder_priority(GString *text, const Timeline *timeline, const char *holder);

/* One sentence, or NULL. */
const char *phrase_cure(Mechanism mechanism);

/* What CPU time is, such as "garbage collection". NULL unless one kind of work makes the mechanism. */
const char *phrase_work(Mechanism mechanism);
