/* Looks for the user's points in one file. */
#pragma once

#include "record/markers/calls.h"
#include "record/markers/points.h"

typedef struct {
	NameMatch match;
	CallShape shape;
	char *other_names; /* If the point stands for functions of several names: a list of them. */
	bool doubts_key;   /* The argument may not be where the key is read. */
	char *full_name;   /* Of the first function. */
} PointFinding;

/* Appends the point's sites (MarkerSite). The caller frees the finding's strings. */
PointFinding marker_search(CallFinder *finder, const MarkerPoint *point, uint8_t index, NameMatch least, GArray *sites);

/* The sites at which a catch ends a call of the point's function. */
void marker_search_catches(CallFinder *finder, uint8_t index, bool through_stubs, GArray *sites);

/* The returns from the file's calls of a function that lies in another file. */
void marker_search_importers(CallFinder *finder, const MarkerPoint *point, uint8_t index, GArray *sites);

/* Appends copies of all the names in the file that a point of this kind could have. */
void marker_search_names(CallFinder *finder, PointKind kind, GPtrArray *names);
