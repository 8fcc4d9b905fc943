/* Tells the code that a user can change from the system code beneath it. */
#pragma once

#include "trace/trace.h"

/* False in the kernel, libc, language runtimes and system headers, and for labels. */
bool is_own_code(const Module *module, const Location *location);

/* These change the trace, so call them before a timeline is built. The first is for old traces. */
void ownership_guess_static_libc(Trace *trace);

/* The pattern, with * and ?, may match a function, a source file or a module. False if it matches nothing. */
bool ownership_override(Trace *trace, const char *pattern, Owner owner);

/* Judges each location once and for all, which makes is_own_code cheap. */
void ownership_settle(Trace *trace);

/* A runtime's collecting or compiling. In a stack with no code of the user's, it is one cause, whatever it calls. */
bool is_chore(const Location *location);

typedef struct {
	StackId stack; /* The part of the stack whose leaf frame holds `location`. */
	const Location *location;
} StackPlace;

/* Where a stack's culprit function (see Context.culprit) stands, with the line of this very stack. */
StackPlace stack_culprit(const Trace *trace, StackId stack);
