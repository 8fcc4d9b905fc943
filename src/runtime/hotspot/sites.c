#include "runtime/hotspot/sites.h"

#include "arch/x86_64/stack_scan.h"

enum {
	WORD_SIZE = 8,
	MOST_INLINED = 64,
	LONGEST_PROLOGUE = 128,
	NOTABLE_DOUBTS = 200,
};

UnwoundFrame site_of_method(JavaProcess *process, const JavaMethod *method, int64_t bytecode_index)
{
	SourceLocation location = { .function = "[unknown Java method]", .is_system = true };
	if (method) {
		location = method->function;
		location.line = java_method_line(method, bytecode_index);
	} else if (process->time_ns < process->jvm.unloading_seen_ns && ++process->doubts == NOTABLE_DOUBTS) {
		runtime_caveat(process->build, "Some Java methods have no names, because their classes may have been "
		                               "unloaded before whyslow could read them.");
	}
	return runtime_frame(process->build, &location, 1);
}

/* A compiled method's descriptors, which are sorted by address. Each has a scope, which has those it is inlined in. */
typedef struct {
	const JvmLayout *layout;
	Cursor bytes;
	uint64_t count;
} Descriptors;

static Descriptors descriptors_of(const JvmLayout *layout, const Blob *blob)
{
	uint64_t start = blob_number(blob, layout->nmethod_descriptors, 4),
		 end = blob_number(blob, layout->nmethod_descriptors_end, 4);
	Cursor rest = cursor_from(blob->copy, start), bytes = cursor_take(&rest, end - start);
	return (Descriptors){ layout, bytes, cursor_left(&bytes) / layout->descriptor_size };
}

static int32_t descriptor_field(const Descriptors *descriptors, uint64_t index, uint64_t field)
{
	return (int32_t)copied_number(descriptors->bytes, index * descriptors->layout->descriptor_size + field, 4);
}

/* The first at or after an offset in the code. */
static uint64_t descriptor_after(const Descriptors *descriptors, int64_t offset)
{
	uint64_t low = 0, high = descriptors->count;
	while (low < high) {
		uint64_t middle = (low + high) / 2;
		if (descriptor_field(descriptors, middle, descriptors->layout->descriptor_pc) < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Fills `locations` from its end, innermost first. Returns their number, or 0 unless all are sound. */
static uint32_t read_scopes(JavaProcess *process, const Blob *blob, uint32_t scope,
                            SourceLocation locations[MOST_INLINED])
{
	const Jvm *jvm = &process->jvm;
	Cursor scopes = cursor_from(blob->copy, blob_number(blob, jvm->layout.nmethod_scopes, 8) - blob->address);
	uint64_t metadata = blob_number(blob, jvm->layout.nmethod_metadata, 4), address = 0;
	uint32_t count = 0;
	for (; scope && count < MOST_INLINED; count++) {
		Cursor stream = cursor_from(scopes, scope);
		scope = jvm_take_compressed(jvm, &stream);
		uint64_t index = jvm_take_compressed(jvm, &stream);
		int64_t bytecode_index = (int64_t)jvm_take_compressed(jvm, &stream) - 1;
		address = index && !stream.failed ? blob_number(blob, metadata + (index - 1) * WORD_SIZE, 8) : 0;
		const JavaMethod *method = java_methods_find(process->methods, address, process->time_ns);
		if (!method)
			return 0;
		locations[MOST_INLINED - 1 - count] = method->function;
		locations[MOST_INLINED - 1 - count].line = java_method_line(method, bytecode_index);
	}
	return !scope && address == blob_number(blob, jvm->layout.nmethod_method, 8) ? count : 0;
}

/* Between two safepoints nothing is described, unless the JVM was told to. The next one is then the best guess. */
static void name_compiled(JavaProcess *process, const Blob *blob, uint64_t address, bool has_frame, Site *site)
{
	const JvmLayout *layout = &process->jvm.layout;
	Descriptors descriptors = descriptors_of(layout, blob);
	int64_t offset = (int64_t)(address - blob->code_begin);
	uint64_t next = descriptor_after(&descriptors, offset);
	uint32_t scope = has_frame ? descriptor_field(&descriptors, next, layout->descriptor_scope) : 0;
	site->is_safepoint = scope && descriptor_field(&descriptors, next, layout->descriptor_pc) == offset;

	SourceLocation locations[MOST_INLINED];
	uint32_t count = read_scopes(process, blob, scope, locations);
	site->is_vague = count > 1 && !site->is_safepoint && !process->jvm.describes_every_line;
	site->is_unnamed = scope && !count;
	if (count) {
		site->frame = runtime_frame(process->build, locations + MOST_INLINED - count, count);
		return;
	}
	const JavaMethod *method =
		java_methods_find(process->methods, blob_number(blob, layout->nmethod_method, 8), process->time_ns);
	site->is_unnamed |= !method;
	site->frame = site_of_method(process, method, -1);
}

static FrameShape whole_frame(const Blob *blob)
{
	return (FrameShape){ CPU_STACK_POINTER, (int32_t)blob->frame_size, -2 * WORD_SIZE };
}

/* A method begins with "[push rbp;] sub rsp, N". Its caller's frame pointer stays in the register throughout. */
static FrameShape shape_in_prologue(const Blob *blob, uint64_t entry, uint64_t address)
{
	bool has_pushed = false;
	for (uint64_t at = entry; at < MIN(address, entry + LONGEST_PROLOGUE); at++) {
		if (BLOB_HAS(blob, at, "\x48\x83\xec") || BLOB_HAS(blob, at, "\x48\x81\xec"))
			return (FrameShape){ CPU_STACK_POINTER, (int32_t)blob->frame_size,
				             has_pushed * -2 * WORD_SIZE };
		has_pushed |= BLOB_HAS(blob, at, "\x55\x48");
	}
	return (FrameShape){ CPU_STACK_POINTER, (1 + has_pushed) * WORD_SIZE, has_pushed * -2 * WORD_SIZE };
}

/* It ends with "add rsp, N; pop rbp; cmp rsp, [r15 + poll]; ja slow; ret". */
static FrameShape shape_of_interrupted(const JvmLayout *layout, const Blob *blob, uint64_t address)
{
	uint64_t complete = blob->code_begin + (int32_t)blob_number(blob, layout->blob_frame_complete, 4);
	if (address < complete)
		return shape_in_prologue(blob, blob_number(blob, layout->nmethod_entry, 8), address);
	if (BLOB_HAS(blob, address, "\x5d"))
		return (FrameShape){ CPU_STACK_POINTER, 2 * WORD_SIZE, -2 * WORD_SIZE };
	bool has_left = BLOB_HAS(blob, address, "\xc3") || BLOB_HAS(blob, address, "\x49\x3b\xa7") ||
	                BLOB_HAS(blob, address - 1, "\x5d\x49\x3b") || BLOB_HAS(blob, address - 1, "\xc9\x49") ||
	                (BLOB_HAS(blob, address, "\x0f") && BLOB_HAS(blob, address + 6, "\xc3") &&
	                 (BLOB_HAS(blob, address + 1, "\x87") || BLOB_HAS(blob, address + 1, "\x85")));
	return has_left ? (FrameShape){ CPU_STACK_POINTER, WORD_SIZE, 0 } : whole_frame(blob);
}

static FrameShape shape_of_stub(const Blob *blob, uint64_t address, StopKind stop)
{
	FrameLayout scanned;
	if (stop == STOP_CALL && blob->frame_size)
		return whole_frame(blob);
	if (stop != STOP_CALL && stack_scan(address, blob_read_code, blob, &scanned))
		return (FrameShape){ scanned.base, scanned.cfa_offset, scanned.saved_at[CPU_FRAME_POINTER] };
	return (FrameShape){ 0 };
}

/* The JVM calls directly or through a register. */
static bool follows_call(const Blob *blob, uint64_t address)
{
	uint8_t before[2];
	return BLOB_HAS(blob, address - 5, "\xe8") ||
	       (blob_read_code(blob, address - 2, before, 2) == 2 && before[0] == 0xff && (before[1] & 0xf8) == 0xd0);
}

static Site read_site(JavaProcess *process, const Blob *blob, uint64_t address, StopKind stop)
{
	const JvmLayout *layout = &process->jvm.layout;
	Site site = { .kind = blob->kind, .follows_call = follows_call(blob, address) };
	if (blob->kind == BLOB_STUB) {
		g_autofree char *label = g_strdup_printf("[JVM stub: %s]", blob->name);
		site.frame =
			runtime_frame(process->build, &(SourceLocation){ .function = label, .is_system = true }, 1);
		site.shape = shape_of_stub(blob, address, stop);
		return site;
	}
	site.shape = stop == STOP_CALL ? whole_frame(blob) : shape_of_interrupted(layout, blob, address);
	site.is_deoptimised =
		stop == STOP_CALL && (address == blob_number(blob, layout->nmethod_deopt_handler, 8) ||
	                              address == blob_number(blob, layout->nmethod_handle_deopt_handler, 8));
	site.original_pc_at = blob_number(blob, layout->nmethod_original_pc, 4);
	bool has_frame = site.shape.size == (int32_t)blob->frame_size && site.shape.frame_pointer_at;
	name_compiled(process, blob, address, has_frame && !site.is_deoptimised, &site);
	return site;
}

bool site_find(JavaProcess *process, uint64_t address, StopKind stop, Site *site)
{
	Blob *blob = code_heaps_find(process->heaps, address, process->time_ns);
	if (!blob)
		return false;
	if (blob->kind == BLOB_INTERPRETER) {
		*site = (Site){ .kind = BLOB_INTERPRETER };
		return true;
	}
	void *key = (void *)(address * 2 + (stop == STOP_CALL));
	const Site *known = g_hash_table_lookup(blob->sites, key);
	*site = known ? *known : read_site(process, blob, address, stop);
	if (!known && !site->is_unnamed)
		g_hash_table_insert(blob->sites, key, g_memdup2(site, sizeof *site));
	return true;
}
