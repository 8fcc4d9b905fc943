/* Private to the hot profile: adds amounts to the rows of its three tables at once. */
#pragma once

#include "analysis/hot/profile.h"

typedef struct HotTables HotTables;

/* An instruction, or where the trace lacks the code, the address of the frame. */
typedef struct {
	FrameId frame;
	InstructionId instruction;
} HotPlace;

HotTables *hot_tables_new(HotProfile *profile);

void hot_tables_add_raw(HotTables *tables, HotPlace place, int64_t amount);

/* `outer` is the stack of the callers, or STACK_NONE. */
void hot_tables_add_self(HotTables *tables, HotPlace place, int64_t amount, bool uncorrected, StackId outer);

/* `stack` is the one that was sampled. */
void hot_tables_add_shares(HotTables *tables, const SkidAnswer *answer, int64_t amount, StackId stack);

/* Ranks the rows, hands them to the profile and frees the tables. */
void hot_tables_finish(HotTables *tables);
