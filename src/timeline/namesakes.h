/*
 * Analyses and views know a function by its name. So where several of the program's own functions share one, each gets
 * what it takes to tell them apart: parse(int), helper[a.c], helper[net/util.c] or {{closure}}[main.rs:12].
 */
#pragma once

#include "trace/trace.h"

typedef struct Namesakes Namesakes;

Namesakes *namesakes_new(void);
void namesakes_free(Namesakes *namesakes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Namesakes, namesakes_free)

/* Notes the shared names of a trace. Learn from all the traces to be compared, so that their names still match. */
void namesakes_learn(Namesakes *namesakes, const Trace *trace);

/* Renames the trace's functions. Call it before a timeline is built. */
void namesakes_rename(const Namesakes *namesakes, Trace *trace);
