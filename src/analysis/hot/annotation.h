/* One function of a hot profile, line by line and instruction by instruction. */
#pragma once

#include "analysis/hot/profile.h"

typedef struct {
	HotFigures figures;
	uint64_t address;
	char *text;               /* "" if the trace lacks the code. */
	const Location *location; /* The innermost. */
	bool belongs;             /* False for the code around an inlined copy, which is there for orientation. */
	bool starts_block;
	bool follows_gap; /* Other functions' code before it is left out. */
	bool has_counts;  /* A conditional branch that bursts have counted. */
	uint64_t taken, not_taken;
} AnnotatedInstruction;

/* A contiguous piece of machine code that holds the function or inlined copies of it. */
typedef struct {
	const Module *module;
	const char *function; /* The real one. */
	HotFigures figures;   /* Of the instructions that belong. */
	bool has_code;        /* Otherwise only the sampled addresses are listed. */
	GArray *instructions; /* AnnotatedInstruction, by address. */
} AnnotatedPiece;

/* A line of the function itself. It includes what was inlined there. */
typedef struct {
	HotFigures figures;
	const char *file;
	uint32_t line;
} AnnotatedLine;

typedef struct {
	const char *function;
	HotFigures figures; /* Includes what was inlined into it. */
	GArray *lines;      /* AnnotatedLine, by file and line. Those with code but no samples are here too. */
	GArray *pieces;     /* AnnotatedPiece, the hottest first. */
} Annotation;

/* `name` may leave out namespaces and classes, where that is unambiguous. The profile must outlive the result. */
Annotation *annotation_new(const HotProfile *profile, const char *name, GError **error);
void annotation_free(Annotation *annotation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Annotation, annotation_free)
