/* Decodes tracepoint samples by the formats that perf stored with them. Fields move between kernel versions. */
#pragma once

#include "import/tracepoints.h"

typedef struct {
	uint32_t offset;
	uint32_t size;    /* 0 if there is no such field. */
	bool is_indirect; /* It holds the place and length of a string. */
} FieldPlace;

typedef struct {
	uint64_t id;
	TracepointKind kind;
	FieldPlace flags, current, tid, name, number, prev_name;
} TracepointFormat;

/* The formats of the tracepoints that whyslow knows. Damaged data gives those before the fault. */
GArray *perf_tracepoints_read(Cursor in);

/* Unlike the rest of a sample, a tracepoint's ids are those of the first PID namespace. */
typedef struct {
	Tracepoint point;
	IrqContext irq;
	int32_t current_tid;
	Cursor current_name; /* In a switch. */
} DecodedTracepoint;

bool perf_tracepoints_decode(const TracepointFormat *format, Cursor raw, DecodedTracepoint *decoded);
