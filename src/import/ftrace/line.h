/* One line of what the kernel's tracing folder or `trace-cmd report` prints. */
#pragma once

#include "import/tracepoints.h"

typedef struct {
	Cursor task_name; /* Empty if the kernel had forgotten it. */
	int32_t tid;
	int32_t pid; /* 0 without a TGID column. */
	int32_t cpu;
	IrqContext irq;
	int64_t time_ns;
	bool counts_ticks; /* The clock does not count seconds. */
	const char *event;
	const char *fields;
} FtraceLine;

/* False if it is not an event. The results point into `text`, which is changed. */
bool ftrace_line_split(char *text, FtraceLine *line);

/* False if a field is missing. A switch also corrects the line's task from its fields. */
bool ftrace_line_decode(FtraceLine *line, Tracepoint *point);
