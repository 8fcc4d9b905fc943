/* Private to the skid correction: what the samples and stacks of a trace show about the ways through its code. */
#pragma once

#include "analysis/code_map.h"
#include "analysis/tally.h"

typedef struct {
	uint32_t samples; /* Reported at this instruction. */
	float activity;   /* The samples of an ordinary instruction of its block: how often it runs. */
	float table_part; /* Of the routine's indirect jumps, the part that comes here. */
	bool faults;      /* Seen beneath a page fault. */
} InstructionEvidence;

typedef enum {
	LINK_FOREIGN_JUMPS,  /* From an instruction to the direct jumps of other routines that lead to it. */
	LINK_CALLEES,        /* From a call to the first instructions of the routines that stacks show beneath it. */
	LINK_RETURNS,        /* From a routine's first instruction to its returns, the most active first. */
	LINK_INDIRECT_JUMPS, /* Likewise to its indirect jumps. */
	LINK_KIND_COUNT,
} LinkKind;

typedef struct {
	InstructionId from;
	InstructionId to;
	float rank;
} Link;

typedef struct {
	InstructionEvidence *instructions; /* By id. */
	GArray *links[LINK_KIND_COUNT];
	bool pairs_fuse; /* Whether interrupts never part a comparison from its branch on this processor. */
} Evidence;

Evidence *evidence_gather(const CodeMap *map, const Tally *tally);
void evidence_free(Evidence *evidence);

typedef struct {
	const Link *first;
	const Link *end;
} Links;

/* At most the first few dozen. */
Links evidence_links(const Evidence *evidence, LinkKind kind, InstructionId from);
