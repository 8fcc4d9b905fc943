/* Turns registers and copied stack bytes into frames. It does no I/O. Each thread needs its own Unwinder. */
#pragma once

#include "arch/x86_64/registers.h"
#include "unwind/cfi.h"

enum {
	UNWIND_MAX_FRAMES = 2048,
	UNWIND_PAGE_SIZE = 4096,
};

/* A copy of a stretch of stack. */
typedef struct {
	uint64_t address;
	const uint8_t *bytes;
	uint32_t size;
	/* Bit N: the Nth page, counted from the one that holds `address`, could not be read. */
	uint64_t missing_pages;
} StackCopy;

/* An executable mapping. */
typedef struct {
	uint64_t start;
	uint64_t end;
	uint64_t bias; /* Run-time address minus ELF address. */
	Cfi *cfi;      /* NULL for generated code and unreadable files. It must outlive the unwinder. */
	void *module;  /* The caller's own handle. */
} CodeRegion;

/* Returns the executable mapping at a run-time address, or NULL. */
typedef const CodeRegion *(*FindRegion)(uint64_t address, void *data);

/* Where a goroutine stood when its thread moved to another stack. */
typedef struct {
	uint64_t ip, sp;
} SavedContext;

typedef struct Takeover Takeover; /* See takeover.h. */

typedef enum {
	TAKEOVER_DECLINED,  /* The unwinder goes on by its own rules. */
	TAKEOVER_STEPPED,   /* `caller` is filled in. It may be on any stack, and is not checked to lie further out. */
	TAKEOVER_OUTERMOST, /* The stack is whole. */
	TAKEOVER_STUCK,     /* The stack is cut here. */
} TakeoverResult;

typedef struct {
	Registers registers;
	StackCopy stacks[2];    /* The second is the one that the thread has left, for a signal or by `suspended`. */
	SavedContext suspended; /* Or zeros. Only runtimes use it. */
	uint64_t stack_top;     /* The thread's first stack pointer, or 0 if unknown. */
	bool in_syscall;        /* The instruction pointer stands just after a syscall instruction. */
	int64_t time_ns;        /* When it was taken. Only runtimes use it. */
	FindRegion find_region;
	void *data;
	TakeoverResult (*take_over)(Takeover *takeover, void *data); /* Offered each frame. May be NULL. */
	void *take_over_data;
} UnwindInput;

typedef struct {
	void *module; /* From the CodeRegion. */
	/* The run-time address minus the bias. For a call or syscall in progress, an address inside that instruction.
	 */
	uint64_t elf_address;
} UnwoundFrame;

typedef struct {
	UnwoundFrame frames[UNWIND_MAX_FRAMES]; /* Innermost first. */
	uint64_t stack_pointers[UNWIND_MAX_FRAMES];
	uint32_t count;
	bool whole; /* The walk provably reached the thread's outermost frame. */
} UnwoundStack;

typedef struct Unwinder Unwinder;

Unwinder *unwinder_new(void);
void unwinder_free(Unwinder *unwinder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Unwinder, unwinder_free)

void unwinder_walk(Unwinder *unwinder, const UnwindInput *input, UnwoundStack *stack);
