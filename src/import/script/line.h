/* The lines that `perf script` prints. */
#pragma once

#include "import/tasks.h"

/* NAME PID/TID [CPU] SECONDS: PERIOD EVENT: REST, in which the PID, the CPU and the period are optional. */
typedef struct {
	Cursor task_name;
	int32_t pid; /* 0 if absent. */
	int32_t tid;
	int32_t cpu;
	int64_t time_ns;
	uint64_t period;   /* 0 if absent. */
	const char *event; /* Or the name of a record, such as PERF_RECORD_SWITCH. */
	char *rest;
} ScriptLine;

/* ADDRESS SYMBOL+OFFSET (FILE), in which all but the address is optional. */
typedef struct {
	uint64_t address, offset;
	const char *symbol; /* "" if unknown, like the next. */
	const char *path;
	bool is_inlined;
} ScriptFrame;

/* Each is false for a line of another kind. The results point into `text`, which is then changed. */
bool script_line_split(char *text, ScriptLine *line);
bool script_frame_split(char *text, ScriptFrame *frame);

/* Whether one of the text's first lines is a sample. */
bool script_is_recognised(Cursor input);
