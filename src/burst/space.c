#include "burst/space.h"

#include "burst/forecast.h"
#include "burst/regions.h"
#include "trace/edges.h"

#include <sys/mman.h>
#include <sys/syscall.h>

/* The cache goes somewhere in the 16 TiB from here, where the kernel puts nothing by itself. */
#define USUAL_BASE (UINT64_C(3) << 44)
#define MAX_LOAD_FOR_GUESSES 0.6

enum {
	USUAL_PLACES = 1 << 23,
	MAX_EARLIER_FUNCTIONS = 1 << 15,
	UNBOUNDED_PIECE_SIZE = 512,
	/* A waiting thread is not held for a function larger than this. */
	URGENT_PIECE_MAX_SIZE = 16 << 10,
};

struct Space {
	SpaceOptions options;
	Regions map;
	SharedMemory memory;
	CodeCache *cache;
	bool has_other_threads;
	bool is_guarded;
	bool has_counts;
	unsigned revision;     /* Of the modules. */
	GHashTable *prefilled; /* The modules whose earlier hot code has been queued. */
	Forecast *forecast;
	GArray *callees;
	GArray *transfers;
	GArray *edges;
	GByteArray *bytes;
};

Space *space_new(MemoryOwner owner, pid_t tid, BurstModules *modules, SpaceOptions options, GError **error)
{
	SharedMemory memory;
	if (!shared_memory_create(&memory, owner, tid, error))
		return NULL;
	memory.base = USUAL_BASE + (uint64_t)g_random_int_range(0, USUAL_PLACES) * HUGE_PAGE_SIZE;
	Space *space = g_new(Space, 1);
	*space = (Space){
		.options = options,
		.memory = memory,
		.map = regions_new(modules),
		.cache = code_cache_new(memory.view, 0),
		.prefilled = g_hash_table_new(NULL, NULL),
		.forecast = forecast_new(),
		.callees = g_array_new(false, false, sizeof(uint64_t)),
		.transfers = g_array_new(false, false, sizeof(TransferCount)),
		.edges = g_array_new(false, false, sizeof(Edge)),
		.bytes = g_byte_array_new(),
	};
	return space;
}

MemoryOwner space_owner(const Space *space)
{
	return space->memory.owner;
}

void space_free(Space *space)
{
	code_cache_free(space->cache);
	shared_memory_destroy(&space->memory);
	regions_clear(&space->map);
	g_hash_table_unref(space->prefilled);
	forecast_free(space->forecast);
	g_array_unref(space->callees);
	g_array_unref(space->transfers);
	g_array_unref(space->edges);
	g_byte_array_unref(space->bytes);
	g_free(space);
}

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

	guint first = space->edges->len;
	g_array_set_size(space->edges, first + space->transfers->len);
	for (guint i = 0; i < space->transfers->len; i++) {
		const TransferCount *transfer = &g_array_index(space->transfers, TransferCount, i);
		g_array_index(space->edges, Edge, first + i) = (Edge){
			.from = lasting_elf_address(transfer->from),
			.to = lasting_elf_address(transfer->to),
			.from_module = lasting_module_id(transfer->from),
			.to_module = lasting_module_id(transfer->to),
			.observed = transfer->count,
			.kind = kinds[transfer->kind],
			.runs_on = transfer->runs_on,
		};
		if (transfer->kind >= TRANSFER_JUMP)
			forecast_confirm(space->forecast, transfer->to);
	}
}

GArray *space_take_edges(Space *space)
{
	collect_edges(space);
	return space->edges;
}

static void flush(Space *space)
{
	collect_edges(space);
	code_cache_flush(space->cache);
}

static void enqueue(Space *space, uint64_t address)
{
	if (space->options.prefill)
		forecast_add(space->forecast, address);
}

static void want_earlier_hot_code(Space *space, const BurstModule *module)
{
	const GArray *hot = module->hot_addresses;
	if (hot && g_hash_table_add(space->prefilled, (gpointer)module))
		for (guint i = MIN(hot->len, MAX_EARLIER_FUNCTIONS); i-- > 0;)
			enqueue(space, lasting_address(module, g_array_index(hot, uint64_t, i)));
}

/* Keeps the cache where it was if it can, which spares patching it. */
static bool choose_base(Space *space)
{
	SharedMemory *memory = &space->memory;
	AddressRange place = { memory->base, memory->base + CODE_CACHE_SIZE };
	if (memory->lent_size || task_maps_are_free(&space->map.maps, place))
		return true;
	memory->base = task_maps_find_gap(&space->map.maps, CODE_CACHE_SIZE, HUGE_PAGE_SIZE) ?: memory->base;
	return memory->base != place.start;
}

static bool place_modules(Space *space)
{
	if (!space->map.is_readable || !choose_base(space))
		return false;
	/* Another thread could swap one library for the next during a burst, which only a guard in the code can see. */
	unsigned revision = burst_modules_revision(space->map.modules);
	if (revision != space->revision || (space->has_other_threads && !space->is_guarded))
		flush(space);
	space->revision = revision;
	space->is_guarded |= space->has_other_threads;

	const GArray *regions = space->map.regions;
	g_autofree CodePlacement *placements = g_new(CodePlacement, regions->len);
	for (guint i = 0; i < regions->len; i++) {
		const CodeRegion *region = &g_array_index(regions, CodeRegion, i);
		const BurstModule *module = region->module;
		placements[i] = (CodePlacement){ lasting_address(module, module->code.start),
			                         lasting_address(module, module->code.end),
			                         region->load_bias - lasting_address(module, 0) };
		want_earlier_hot_code(space, module);
	}
	code_cache_place(space->cache, space->memory.base, placements, regions->len);
	return true;
}

bool space_refresh(Space *space, pid_t tid, bool has_other_threads)
{
	space->has_other_threads = has_other_threads;
	return regions_refresh(&space->map, tid) && place_modules(space);
}

bool space_is_affected(const Space *space, const Syscall *call)
{
	AddressRange range = { call->arguments[0], call->arguments[0] + call->arguments[1] };
	bool touches = regions_overlap(&space->map, range);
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

void space_want(Space *space, uint64_t address)
{
	const CodeRegion *region = regions_find(&space->map, address);
	if (region)
		enqueue(space, lasting_address(region->module, address - region->load_bias));
}

/* The function around an ELF address, or the next few instructions if it has no bounds. False if it is excluded. */
static bool find_function(BurstModule *module, uint64_t address, AddressRange *range)
{
	uint64_t start, size;
	module->has_read_bounds = true;
	if (symbolizer_bounds(module->symbolizer, address, &start, &size) && size <= CODE_PIECE_MAX_SIZE)
		*range = (AddressRange){ start, start + size };
	else
		*range = (AddressRange){ address, address + UNBOUNDED_PIECE_SIZE };
	return burst_module_clip(module, address, range);
}

static bool has_code(const Space *space, const BurstModule *module, uint64_t elf_address)
{
	return code_cache_has(space->cache, lasting_address(module, elf_address));
}

static CodePiece empty_piece(const Space *space, const BurstModule *module)
{
	bool is_guarded = space->is_guarded && module->guard_address;
	return (CodePiece){ .guard_address = is_guarded ? lasting_address(module, module->guard_address) : 0,
		            .guard_value = module->guard_value };
}

/* The bytes come from the file. They are the process's too, as written pages are excluded. */
static void translate(Space *space, const BurstModule *module, AddressRange range, unsigned distance)
{
	if (has_code(space, module, range.start))
		return;
	g_byte_array_set_size(space->bytes, range.end - range.start);
	CodePiece piece = empty_piece(space, module);
	piece.start = lasting_address(module, range.start);
	piece.bytes = space->bytes->data;
	piece.size = binary_read(module->binary, range.start, space->bytes->data, space->bytes->len);
	g_array_set_size(space->callees, 0);
	code_cache_translate(space->cache, &piece, space->callees);
	if (space->options.prefill)
		forecast_add_callees(space->forecast, piece.start, distance, space->callees);
}

bool space_prefill(Space *space, bool may_guess)
{
	shared_memory_merge_pages(&space->memory, code_cache_used_pages(space->cache));
	Guess guess;
	if (!forecast_take(space->forecast, may_guess && code_cache_load(space->cache) < MAX_LOAD_FOR_GUESSES, &guess))
		return false;
	BurstModule *module = burst_modules_get(space->map.modules, lasting_module_id(guess.address));
	AddressRange function;
	if (!code_cache_has(space->cache, guess.address) &&
	    find_function(module, lasting_elf_address(guess.address), &function) &&
	    function.end - function.start <= guess.max_size)
		translate(space, module, function, guess.distance);
	return true;
}

static Entry translate_entry(Space *space, BurstModule *module, uint64_t elf_address)
{
	AddressRange function;
	bool is_slow = space->options.prefill && !module->has_read_bounds;
	if (!is_slow) {
		find_function(module, elf_address, &function);
		is_slow = space->options.prefill && function.end - function.start > URGENT_PIECE_MAX_SIZE &&
		          !has_code(space, module, function.start);
	}
	if (is_slow) {
		enqueue(space, lasting_address(module, elf_address));
		return ENTRY_UNREADY;
	}
	translate(space, module, function, 0);
	if (code_cache_is_full(space->cache))
		flush(space);
	translate(space, module, (AddressRange){ elf_address, function.end }, 0);
	return has_code(space, module, elf_address) ? ENTRY_DONE : ENTRY_UNTRANSLATABLE;
}

Entry space_enter(Space *space, Tracee *tracee, GError **error)
{
	uint64_t address = thread_address(&tracee->registers);
	if (!thread_is_ordinary(&tracee->registers))
		return ENTRY_UNTRANSLATABLE;
	if (!regions_find(&space->map, address) && regions_open(&space->map, address) && !place_modules(space))
		return ENTRY_INTERRUPTED;
	const CodeRegion *region = regions_find(&space->map, address);
	if (!region)
		return ENTRY_UNTRANSLATABLE;
	BurstModule *module = region->module;
	uint64_t elf_address = address - region->load_bias;
	if (!burst_module_clip(module, elf_address, &(AddressRange){ 0 }))
		return ENTRY_UNTRANSLATABLE;
	if (space->has_other_threads && module->guard_address &&
	    tracee_peek(tracee, module->guard_address + region->load_bias) != module->guard_value)
		return ENTRY_INTERRUPTED;

	if (code_cache_is_full(space->cache))
		flush(space);
	Entry entry = has_code(space, module, elf_address) ? ENTRY_DONE : translate_entry(space, module, elf_address);
	if (entry != ENTRY_DONE)
		return entry;
	g_autoptr(GError) refusal = NULL;
	if (!shared_memory_lend(&space->memory, tracee, &space->map.maps, space->has_other_threads, &refusal)) {
		if (!refusal)
			return ENTRY_INTERRUPTED;
		g_propagate_error(error, g_steal_pointer(&refusal));
		return ENTRY_REFUSED;
	}

	CodePiece piece = empty_piece(space, module);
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
