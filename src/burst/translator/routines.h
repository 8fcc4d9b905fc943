/* The fixed routines at the start of every cache's code. None changes the flags or touches the stack. */
#pragma once

#include <stdint.h>

typedef struct {
	uint16_t offset;
	uint16_t at;      /* An AT_ value. */
	uint16_t spilled; /* The registers whose own values are in their slots. */
} RoutineState;

/* All positions are offsets into `routine_code`. The routine at 0 takes returns that have no pad. */
typedef struct {
	uint16_t size;
	uint16_t enter;    /* Notes the time and goes to SLOT_JUMP. rax and rdx are in their slots. */
	uint16_t depart;   /* Notes the time and goes to SLOT_TARGET. */
	uint16_t announce; /* The same, after a harmless system call at which a tracer can take over. */
	uint16_t probe;    /* Goes on with an indirect branch whose first probe failed. */
	uint16_t state_count;
	RoutineState states[];
} RoutineIndex;

extern const uint8_t routine_code[];
extern const RoutineIndex routine_index;
