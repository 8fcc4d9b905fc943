#include "burst/space.h"

#include "burst/regions.h"
#include "trace/edges.h"

#include <sys/mman.h>
#include <sys/syscall.h>

enum {
	UNBOUNDED_PIECE_SIZE = 512,
	/* A waiting thread is not held for a function larger than this. */
	URGENT_PIECE_MAX_SIZE = 16 << 10,
	/* A callee may never run. Translating a small one costs about as much as one miss. */
	CALLEE_MAX_SIZE = 1 << 10,
	CALLEE_MAX_DEPTH = 2,
	QUEUE_MAX_LENGTH = 1 << 16,
};

struct Space {
	SpaceOptions options;
	Regions *map;
	SharedMemory memory;
	CodeCache *cache;
	bool has_other_threads;
	bool is_guarded;
	bool has_counts;
	GArray *queues[CALLEE_MAX_DEPTH +
	               1]; /* Addresses, by their distance in calls from code that is known to run. */
	GArray *transfers;
	GArray *edges;
	GByteArray *bytes;
};

Space *space_new(MemoryOwner owner, pid_t tid, BurstModules *modules, SpaceOptions options, GError **error)
{
	SharedMemory memory;
	if (!shared_memory_create(&memory, owner, tid, error))
		return NULL;
	Space *space = g_new(Space, 1);
	*space = (Space){
		.options = options,
		.memory = memory,
		.map = regions_new(modules),
		.transfers = g_array_new(false, false, sizeof(TransferCount)),
		.edges = g_array_new(false, false, sizeof(Edge)),
		.bytes = g_byte_array_new(),
	};
	for (size_t depth = 0; depth < G_N_ELEMENTS(space->queues); depth++)
		space->queues[depth] = g_array_new(false, false, sizeof(uint64_t));
	return space;
}

MemoryOwner space_owner(const Space *space)
{
	return space->memory.owner;
}

pid_t space_pid(const Space *space)
{
	return space->options.pid;
}

void space_free(Space *space)
{
	g_clear_pointer(&space->cache, code_cache_free);
	shared_memory_destroy(&space->memory);
	regions_free(space->map);
	for (size_t depth = 0; depth < G_N_ELEMENTS(space->queues); depth++)
		g_array_unref(space->queues[depth]);
	g_array_unref(space->transfers);
	g_array_unref(space->edges);
	g_byte_array_unref(space->bytes);
	g_free(space);
}

static const CodeRegion *region_near(const Space *space, const CodeRegion *last, uint64_t address)
{
	if (last && address >= last->mapping.start && address < last->mapping.end)
		return last;
	return regions_find(space->map, address);
}

/* Counts are by run-time address, so they are converted before the mappings are read again. */
static void collect_edges(Space *space)
{
	static const EdgeKind kinds[] = {
		[TRANSFER_BLOCK] = EDGE_BLOCK,
		[TRANSFER_TAKEN] = EDGE_TAKEN,
		[TRANSFER_NOT_TAKEN] = EDGE_NOT_TAKEN,
		[TRANSFER_JUMP] = EDGE_JUMP,
		[TRANSFER_CALL] = EDGE_CALL,
		[TRANSFER_INDIRECT_JUMP] = EDGE_INDIRECT_JUMP,
		[TRANSFER_INDIRECT_CALL] = EDGE_INDIRECT_CALL,
	};
	if (!space->has_counts)
		return;
	space->has_counts = false;
	g_array_set_size(space->transfers, 0);
	code_cache_drain(space->cache, space->transfers);

	guint count = space->edges->len;
	g_array_set_size(space->edges, count + space->transfers->len);
	const CodeRegion *from = NULL;
	for (guint i = 0; i < space->transfers->len; i++) {
		const TransferCount *transfer = &g_array_index(space->transfers, TransferCount, i);
		from = region_near(space, from, transfer->from);
		if (!from)
			continue;
		const CodeRegion *to = transfer->kind == TRANSFER_BLOCK ? from : region_near(space, from, transfer->to);
		g_array_index(space->edges, Edge, count++) = (Edge){
			.from = transfer->from - from->load_bias,
			.to = to ? transfer->to - to->load_bias : 0,
			.from_module = from->module->id,
			.to_module = to ? to->module->id : 0,
			.observed = transfer->count,
			.kind = kinds[transfer->kind],
			.runs_on = transfer->runs_on,
		};
	}
	g_array_set_size(space->edges, count);
}

GArray *space_take_edges(Space *space)
{
	collect_edges(space);
	return space->edges;
}

static void flush(Space *space)
{
	collect_edges(space);
	if (space->cache)
		code_cache_flush(space->cache);
}

bool space_refresh(Space *space, pid_t tid, bool has_other_threads)
{
	collect_edges(space);
	RegionsChange change = regions_refresh(space->map, tid);
	if (change == REGIONS_UNREADABLE)
		return false;
	SharedMemory *memory = &space->memory;
	const TaskMaps *maps = regions_maps(space->map);
	AddressRange place = { memory->base, memory->base + CODE_CACHE_SIZE };
	if (!memory->base || (!memory->lent_size && !task_maps_are_free(maps, place))) {
		flush(space);
		g_clear_pointer(&space->cache, code_cache_free);
		memory->base = task_maps_find_gap(maps, CODE_CACHE_SIZE, HUGE_PAGE_SIZE);
		if (!memory->base)
			return false;
		space->cache = code_cache_new(memory->view, memory->base, space->options.code_limit);
	}
	space->has_other_threads = has_other_threads;
	/* Another thread could swap one library for the next during a burst, which only a guard in the code can see. */
	if (change == REGIONS_STALE || (has_other_threads && !space->is_guarded))
		flush(space);
	space->is_guarded |= has_other_threads;
	return true;
}

bool space_is_affected(const Space *space, const Syscall *call)
{
	AddressRange range = { call->arguments[0], call->arguments[0] + call->arguments[1] };
	bool touches = regions_overlaps(space->map, range) ||
	               (range.start < space->memory.base + CODE_CACHE_SIZE && space->memory.base < range.end);
	switch (call->number) {
	case SYS_mmap:
		return (call->arguments[2] & PROT_EXEC) || ((call->arguments[3] & MAP_FIXED) && touches);
	case SYS_munmap:
	case SYS_mprotect:
	case SYS_pkey_mprotect:
	case SYS_madvise:
		return touches;
	case SYS_mremap:
		return touches || (call->arguments[3] & MREMAP_FIXED);
	case SYS_shmat:
	case SYS_remap_file_pages:
		return true;
	default:
		return false;
	}
}

static void enqueue(Space *space, unsigned depth, uint64_t address)
{
	if (space->options.prefill && space->queues[depth]->len < QUEUE_MAX_LENGTH)
		g_array_append_val(space->queues[depth], address);
}

void space_want(Space *space, uint64_t address)
{
	enqueue(space, 0, address);
}

/* The function around an address, or the next few instructions if it has no bounds. False if it is excluded. */
static bool find_function(const CodeRegion *region, uint64_t address, AddressRange *range)
{
	uint64_t start, size;
	region->module->has_read_bounds = true;
	if (symbolizer_bounds(region->module->symbolizer, address - region->load_bias, &start, &size) &&
	    size <= CODE_PIECE_MAX_SIZE)
		*range = (AddressRange){ start + region->load_bias, start + region->load_bias + size };
	else
		*range = (AddressRange){ address, address + UNBOUNDED_PIECE_SIZE };
	return code_region_clip(region, address, range);
}

static CodePiece empty_piece(const Space *space, const CodeRegion *region)
{
	return (CodePiece){ .guard_address = space->is_guarded ? region->guard_address : 0,
		            .guard_value = region->guard_value };
}

/* The bytes come from the file. They are the process's too, as written pages are excluded. */
static void translate(Space *space, const CodeRegion *region, AddressRange range, unsigned depth)
{
	if (code_cache_has(space->cache, range.start))
		return;
	g_byte_array_set_size(space->bytes, range.end - range.start);
	CodePiece piece = empty_piece(space, region);
	piece.start = range.start;
	piece.bytes = space->bytes->data;
	piece.size = binary_read(region->module->binary, range.start - region->load_bias, space->bytes->data,
	                         space->bytes->len);
	bool wants_callees =
		space->options.prefill && depth < CALLEE_MAX_DEPTH && space->queues[depth + 1]->len < QUEUE_MAX_LENGTH;
	code_cache_translate(space->cache, &piece, wants_callees ? space->queues[depth + 1] : NULL);
}

bool space_prefill(Space *space, bool may_guess)
{
	unsigned depth = 0;
	while (depth <= CALLEE_MAX_DEPTH && space->queues[depth]->len == 0)
		depth++;
	if (!space->cache)
		return false;
	shared_memory_merge_pages(&space->memory, code_cache_used_pages(space->cache));
	if (depth > (may_guess ? CALLEE_MAX_DEPTH : 0))
		return false;
	GArray *queue = space->queues[depth];
	uint64_t address = g_array_index(queue, uint64_t, queue->len - 1);
	g_array_set_size(queue, queue->len - 1);

	const CodeRegion *region = regions_find(space->map, address);
	AddressRange function;
	if (region && !code_cache_has(space->cache, address) && find_function(region, address, &function) &&
	    (depth == 0 || (function.end - function.start <= CALLEE_MAX_SIZE && code_cache_load(space->cache) < 0.5)))
		translate(space, region, function, depth);
	return true;
}

static void want_earlier_hot_code(Space *space, CodeRegion *region)
{
	const GArray *hot = region->module->hot_addresses;
	if (hot && !region->is_prefilled)
		for (guint i = MIN(hot->len, QUEUE_MAX_LENGTH / 2); i-- > 0;)
			space_want(space, g_array_index(hot, uint64_t, i) + region->load_bias);
	region->is_prefilled = true;
}

static Entry translate_entry(Space *space, const CodeRegion *region, uint64_t address)
{
	AddressRange function;
	if (space->options.prefill && !region->module->has_read_bounds) {
		space_want(space, address);
		return ENTRY_UNREADY;
	}
	find_function(region, address, &function);
	if (space->options.prefill && function.end - function.start > URGENT_PIECE_MAX_SIZE &&
	    !code_cache_has(space->cache, function.start)) {
		space_want(space, address);
		return ENTRY_UNREADY;
	}
	translate(space, region, function, 0);
	if (code_cache_is_full(space->cache))
		flush(space);
	translate(space, region, (AddressRange){ address, function.end }, 0);
	return code_cache_has(space->cache, address) ? ENTRY_DONE : ENTRY_UNTRANSLATABLE;
}

Entry space_enter(Space *space, Tracee *tracee, GError **error)
{
	uint64_t address = thread_address(&tracee->registers);
	if (!thread_is_ordinary(&tracee->registers))
		return ENTRY_UNTRANSLATABLE;
	CodeRegion *region = regions_open(space->map, address);
	if (!region || !code_region_clip(region, address, &(AddressRange){ address, address + 1 }))
		return ENTRY_UNTRANSLATABLE;
	if (space->is_guarded && region->guard_address &&
	    tracee_peek(tracee, region->guard_address) != region->guard_value)
		return ENTRY_INTERRUPTED;
	want_earlier_hot_code(space, region);

	if (code_cache_is_full(space->cache))
		flush(space);
	Entry entry = code_cache_has(space->cache, address) ? ENTRY_DONE : translate_entry(space, region, address);
	if (entry != ENTRY_DONE)
		return entry;
	g_autoptr(GError) refusal = NULL;
	if (!shared_memory_lend(&space->memory, tracee, regions_maps(space->map), space->has_other_threads, &refusal)) {
		if (!refusal)
			return ENTRY_INTERRUPTED;
		g_propagate_error(error, g_steal_pointer(&refusal));
		return ENTRY_REFUSED;
	}

	CodePiece piece = empty_piece(space, region);
	code_cache_enter(space->cache, &piece, &tracee->registers);
	thread_forget_syscall(&tracee->registers);
	space->has_counts = true;
	return ENTRY_DONE;
}

CacheExit space_leave(Space *space, Tracee *tracee)
{
	bool was_inside = code_cache_spans(space->memory.base, thread_address(&tracee->registers));
	if (was_inside && tracee->stop == STOP_SYSCALL_ENTRY) {
		/* This is the call by which it asks for us. */
		tracee_resume(tracee, RESUME_TO_SYSCALL);
		if (tracee_wait(tracee, INT64_MAX) == STOP_NONE)
			return (CacheExit){ 0 };
	}
	CacheExit left = code_cache_leave(space->cache, &tracee->registers);
	if (left.is_counter_full)
		collect_edges(space);
	if (!was_inside)
		return left;
	thread_forget_syscall(&tracee->registers);
	tracee_store_registers(tracee);
	if (tracee->stop == STOP_SYSCALL_EXIT)
		tracee->stop = STOP_MISS;
	/* The original instruction will fault again, and the kernel will then describe it in native terms. */
	if (tracee_has_fault(tracee))
		tracee->signal.si_signo = 0;
	return left;
}

uint64_t space_cache_address(const Space *space)
{
	return space->memory.base;
}

void space_withdraw(Space *space, Tracee *tracee)
{
	shared_memory_reclaim(&space->memory, tracee);
}
