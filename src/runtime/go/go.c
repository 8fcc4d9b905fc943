/* Go's frames are native. This leads a walk from a thread's system stack onto its goroutine's, and names the waits. */
#include "base/id_table.h"
#include "runtime/go/library.h"
#include "symbols/elf/elf_file.h"
#include "symbols/elf/go_table.h"

typedef enum {
	ROLE_PLAIN = 1,
	ROLE_SWITCHES, /* It saves the goroutine's context, and calls on from the system stack. */
	ROLE_CALLS_C,  /* Likewise, unless it was called on the system stack. */
	ROLE_GROWS,    /* Likewise, but the context is that of its caller. */
	ROLE_BORROWS,  /* It saves no context, and has a frame pointer. */
	ROLE_CALLED_BACK,
	ROLE_SCHEDULES, /* The goroutine that it makes current is not the one that led here. */
	ROLE_BOOKMARK,  /* Never called: its address stands in a saved context. */
	ROLE_WRAPPER,
	ROLE_BITS = 4,
} Role;

enum {
	WORD = sizeof(uint64_t),
	/* Up to Go 1.20, asmcgocall keeps these on the system stack. Later it has a frame pointer. */
	OLD_SAVED_STACK_POINTER = 40,
	OLD_SAVED_GOROUTINE = 48,
	/* In Takeover.memo. */
	CONTEXT_IS_SPENT = 0,
};

typedef struct {
	GoTable *table;
	uint8_t wrapper_kind;
	IdTable places; /* A frame's size above ROLE_BITS and its Role, by address. */
} GoBuild;

static bool recognise(RuntimeBuild *build)
{
	g_autoptr(Elf) elf = binary_new_elf(build->binary);
	if (!elf_file_section(elf, ".go.buildinfo"))
		return false;
	GoTable *table = go_table_read(build->binary);
	if (table)
		build->state = g_memdup2(&(GoBuild){ .table = table, .wrapper_kind = go_table_wrapper_kind(table) },
		                         sizeof(GoBuild));
	else
		runtime_caveat(build, "This version of Go is not known, so stacks may end early. Go 1.18 to 1.26 are.");
	return true;
}

static void free_build(void *state)
{
	GoBuild *go = state;
	go_table_free(go->table);
	id_table_clear(&go->places);
	g_free(go);
}

static Role role_of(const GoBuild *go, const GoFunction *function)
{
	static const struct {
		const char *name;
		Role role;
	} roles[] = {
		{ "runtime.mcall", ROLE_PLAIN },
		{ "runtime.systemstack", ROLE_SWITCHES },
		{ "runtime.asmcgocall", ROLE_CALLS_C },
		{ "runtime.morestack", ROLE_GROWS },
		{ "runtime.cgocallback", ROLE_CALLED_BACK },
		{ "runtime.execute", ROLE_SCHEDULES },
		{ "runtime.systemstack_switch", ROLE_BOOKMARK },
	};
	/* Without a file, a wrapper's code is that of a function inlined into it. */
	if (function->kind == go->wrapper_kind && !function->switches_stack)
		return function->file ? ROLE_WRAPPER : ROLE_PLAIN;
	for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
		if (g_str_equal(function->name, roles[i].name))
			return roles[i].role;
	return function->switches_stack && !function->is_top_frame && function->frame_size > WORD ? ROLE_BORROWS
	                                                                                          : ROLE_PLAIN;
}

static Role role_at(GoBuild *go, uint64_t elf_address, uint32_t *frame_size)
{
	uint32_t place = id_table_find(&go->places, 0, elf_address);
	if (!place) {
		GoFunction function;
		place = go_table_find(go->table, elf_address, &function)
		                ? (uint32_t)function.frame_size << ROLE_BITS | role_of(go, &function)
		                : ROLE_PLAIN;
		id_table_set(&go->places, 0, elf_address, place);
	}
	*frame_size = place >> ROLE_BITS;
	return place & ((1 << ROLE_BITS) - 1);
}

static TakeoverResult resume(Takeover *takeover, uint64_t ip, uint64_t sp)
{
	Frame *caller = takeover->caller;
	caller->registers.values[CPU_INSTRUCTION_POINTER] = ip;
	caller->registers.values[CPU_STACK_POINTER] = sp;
	caller->known = 1U << CPU_INSTRUCTION_POINTER | 1U << CPU_STACK_POINTER;
	return TAKEOVER_STEPPED;
}

static TakeoverResult return_through(Takeover *takeover, uint64_t slot)
{
	uint64_t ip;
	return stack_read(takeover->input, slot, &ip) ? resume(takeover, ip, slot + WORD) : TAKEOVER_STUCK;
}

static TakeoverResult follow_frame_pointer(Takeover *takeover)
{
	uint64_t base;
	if (!frame_get(takeover->frame, CPU_FRAME_POINTER, &base))
		return TAKEOVER_STUCK;
	TakeoverResult result = return_through(takeover, base + WORD);
	if (stack_read(takeover->input, base, &takeover->caller->registers.values[CPU_FRAME_POINTER]))
		takeover->caller->known |= 1U << CPU_FRAME_POINTER;
	return result;
}

/* The goroutine's saved context, if one of these functions saved it and the walk has not come past it. */
static bool has_context(RuntimeProcess *process, const Takeover *takeover, bool is_bookmarked)
{
	uint32_t frame_size;
	const SavedContext *context = &takeover->input->suspended;
	return context->sp && !takeover->memo[CONTEXT_IS_SPENT] &&
	       is_bookmarked ==
	               (role_at(process->build->state, context->ip - process->bias, &frame_size) == ROLE_BOOKMARK);
}

static TakeoverResult cross(RuntimeProcess *process, Takeover *takeover, Role role, uint32_t frame_size)
{
	const UnwindInput *input = takeover->input;
	uint64_t sp = takeover->frame->registers.values[CPU_STACK_POINTER], saved;
	bool calls = takeover->stop == STOP_CALL;
	if (role == ROLE_CALLS_C && calls && !frame_size && stack_read(input, sp + OLD_SAVED_GOROUTINE, &saved) &&
	    !saved)
		return stack_read(input, sp + OLD_SAVED_STACK_POINTER, &saved) ? return_through(takeover, saved)
		                                                               : TAKEOVER_STUCK;
	if (has_context(process, takeover, true)) {
		/* A frame pointer below the saved context shows that the caller was on the system stack too. */
		bool is_nested = role == ROLE_CALLS_C && calls && frame_size &&
		                 frame_get(takeover->frame, CPU_FRAME_POINTER, &saved) &&
		                 saved - input->stacks[0].address < input->stacks[0].size;
		takeover->memo[CONTEXT_IS_SPENT] = !is_nested;
		return is_nested ? follow_frame_pointer(takeover)
		                 : return_through(takeover, input->suspended.sp + frame_size);
	}
	if (calls && frame_size)
		return follow_frame_pointer(takeover);
	return calls ? TAKEOVER_STUCK : return_through(takeover, sp + frame_size);
}

/* The compiler wraps the function of a `go` statement that has arguments. Go's own tracebacks leave that out too. */
static void drop_first_wrapper(GoBuild *go, const RuntimeBuild *build, UnwoundStack *stack)
{
	uint32_t frame_size;
	const UnwoundFrame *wrapper = &stack->frames[stack->count - 2];
	if (wrapper->module == build->module && role_at(go, wrapper->elf_address, &frame_size) == ROLE_WRAPPER) {
		stack->frames[stack->count - 2] = stack->frames[stack->count - 1];
		stack->count--;
	}
}

static void add_frames(RuntimeProcess *process, G_GNUC_UNUSED RuntimeNotes notes, UnwoundStack *stack)
{
	if (stack->whole && stack->count > 2)
		drop_first_wrapper(process->build->state, process->build, stack);
}

static TakeoverResult step(RuntimeProcess *process, Takeover *takeover)
{
	const UnwoundFrame *frame = &takeover->stack->frames[takeover->stack->count - 1];
	if (frame->module != process->build->module)
		return TAKEOVER_DECLINED;
	uint32_t frame_size;
	uint64_t sp = takeover->frame->registers.values[CPU_STACK_POINTER];
	Role role = role_at(process->build->state, frame->elf_address, &frame_size);
	switch (role) {
	case ROLE_SWITCHES:
	case ROLE_CALLS_C:
		return cross(process, takeover, role, frame_size);
	case ROLE_GROWS:
		if (!has_context(process, takeover, false))
			return TAKEOVER_DECLINED;
		takeover->memo[CONTEXT_IS_SPENT] = true;
		return resume(takeover, takeover->input->suspended.ip, takeover->input->suspended.sp);
	case ROLE_BORROWS:
		return takeover->stop == STOP_SYSCALL ? TAKEOVER_DECLINED : follow_frame_pointer(takeover);
	case ROLE_CALLED_BACK:
		/* On the goroutine's stack, it returns to the bookmark that the call into C left. */
		if (takeover->input->suspended.sp && !takeover->memo[CONTEXT_IS_SPENT])
			return TAKEOVER_DECLINED;
		takeover->caller_stop = STOP_INTERRUPTED;
		return return_through(takeover, sp + frame_size);
	case ROLE_SCHEDULES:
		takeover->memo[CONTEXT_IS_SPENT] = true;
		return TAKEOVER_DECLINED;
	default:
		return TAKEOVER_DECLINED;
	}
}

static const RuntimeSign signs[] = {
	{ "sync.(*Mutex).*", SENSE_LOCK, "a sync.Mutex" },
	{ "internal/sync.(*Mutex).*", SENSE_LOCK, "a sync.Mutex" },
	{ "sync.(*RWMutex).*", SENSE_LOCK, "a sync.RWMutex" },
	{ "internal/poll.(*fdMutex).rwlock", SENSE_LOCK, "a file's lock" },
	{ "runtime.lock2", SENSE_PARKING_LOCK, "a lock of the Go runtime" },
	{ "sync.(*Cond).Wait", SENSE_CONDITION, "a sync.Cond" },
	{ "sync.(*WaitGroup).Wait", SENSE_JOIN, "a sync.WaitGroup" },
	{ "runtime.chanrecv", SENSE_CONDITION, "a channel" },
	{ "runtime.chansend", SENSE_CONDITION, "a channel" },
	{ "runtime.selectgo", SENSE_CONDITION, "a select" },

	{ "runtime.gcParkAssist", SENSE_PAUSE, "a garbage collection" },
	{ "runtime.gcStart", SENSE_PAUSE, "a garbage collection" },
	{ "runtime.gcMarkDone", SENSE_PAUSE, "a garbage collection" },
	{ "runtime.GC", SENSE_PAUSE, "a garbage collection" },

	{ "runtime.findRunnable", SENSE_IDLE, NULL },
	{ "runtime.findrunnable", SENSE_IDLE, NULL },
	{ "runtime.stopm", SENSE_IDLE, NULL },
	{ "runtime.stoplockedm", SENSE_IDLE, NULL },
	{ "runtime.sysmon", SENSE_IDLE, NULL },
	{ "runtime.templateThread", SENSE_IDLE, NULL },
	{ "os/signal.signal_recv", SENSE_IDLE, NULL },

	{ "runtime.gcBgMarkWorker*", SENSE_COLLECTS, NULL },
	{ "runtime.gcAssistAlloc*", SENSE_COLLECTS, NULL },
	{ "runtime.gcDrain*", SENSE_COLLECTS, NULL },
	{ "runtime.gcStart.*", SENSE_COLLECTS, NULL },
	{ "runtime.gcMarkTermination", SENSE_COLLECTS, NULL },
	{ "runtime.wbBufFlush", SENSE_COLLECTS, NULL },
	{ "runtime.bgsweep", SENSE_COLLECTS, NULL },
	{ "runtime.bgscavenge", SENSE_COLLECTS, NULL },
	{ "runtime.sweepone", SENSE_COLLECTS, NULL },
	{ "runtime.(*sweepLocked).sweep", SENSE_COLLECTS, NULL },
	{ 0 },
};

/* Followed goroutines are named for their first function. */
static const char *const housekeepers[] = {
	"runtime.bg*",           "runtime.forcegc*",    "runtime.runfinq",
	"runtime.runFinalizers", "runtime.runCleanups", "runtime.updateMax*",
	"runtime.ensureSigM*",   "os/signal.loop",      NULL,
};

const Runtime go_runtime = {
	.recognise = recognise,
	.free_build = free_build,
	.step = step,
	.add_frames = add_frames,
	.owns = go_is_library,
	.signs = signs,
	.housekeepers = housekeepers,
};
