/* Time by function, and by pair of caller and callee, over all calling contexts. */
#pragma once

#include "analysis/weights.h"

enum {
	WEIGHT_COUNT = WEIGHT_CRITICALITY + 1
};

/* By Weight. Doubles, because the lives of any number of threads must add up. */
typedef struct {
	double ns[WEIGHT_COUNT];
} Weights;

typedef struct {
	ContextId context; /* One of those that end in it. At depth 1 it is a thread's name, and no function. */
	Weights self;
	Weights total; /* Of the stacks that hold it. Like that of a call, it counts recursion once. */
} GraphFunction;

typedef struct {
	uint32_t caller, callee; /* Indices of functions. */
	Weights total;
} GraphCall;

typedef struct {
	/* Weights, by ContextId. Each stack stands under its thread's name, as in the folded export. */
	GArray *self, *total;
	GArray *functions; /* GraphFunction */
	GArray *calls;     /* GraphCall */
} CallGraph;

CallGraph *call_graph_new(const Timeline *timeline);
void call_graph_free(CallGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallGraph, call_graph_free)

/* The part's share of all the time, by the weight in which that is greatest. */
double call_graph_share(const CallGraph *graph, const Weights *part);

static inline void weights_add(Weights *sum, const Weights *part)
{
	for (int kind = 0; kind < WEIGHT_COUNT; kind++)
		sum->ns[kind] += part->ns[kind];
}
