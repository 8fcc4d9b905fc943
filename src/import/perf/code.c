#include "import/perf/code.h"

#include "base/units.h"
#include "import/perf/binaries.h"

#include <fcntl.h>

#define CONTEXT_USER_DEFERRED ((uint64_t)-640) /* Newer than Debian's kernel headers. */

enum {
	MAX_KERNEL_FRAMES = 256,
	/* Cut stacks are worth a remark from one in this many. */
	NOTABLE_CUT_RATIO = 10,
};

/* A call chain, parted at its context marks. */
typedef struct {
	uint64_t kernel[MAX_KERNEL_FRAMES];
	uint32_t kernel_count;
	Cursor user;
} Chain;

static void on_mapping(int32_t pid, const CodeRegion *region, void *data)
{
	PerfCode *code = data;
	CodeModule *module = region->module;
	code->mapping_count++;
	if (module->kind == MODULE_GENERATED && !module->pid_inside) {
		module->pid_inside = pid;
		module->born_unix_s = code->machine.start_unix_ns / NS_PER_S;
		if (perf_machine_has_jit_map(&code->machine, pid))
			module->root_fd = open("/", O_PATH | O_CLOEXEC);
	}
}

PerfCode *perf_code_new(Import *import, const PerfSurvey *survey)
{
	PerfCode *code = g_new0(PerfCode, 1);
	code->import = import;
	code->machine = perf_machine_compare(survey, import->use_local_files);
	code->kernel = perf_kernel_begin(import->writer, &code->machine);
	code->modules = modules_new(false);
	code->spaces = address_spaces_new(code->modules);
	address_spaces_watch(code->spaces, on_mapping, code);
	code->frames = frames_new(import->writer);
	code->unwinder = unwinder_new();
	code->is_x86 = !survey->file->architecture || g_str_equal(survey->file->architecture, "x86_64");
	code->tried_build_ids = g_hash_table_new(NULL, NULL);
	code->sought_files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	code->unnamed_modules = g_hash_table_new(NULL, NULL);
	return code;
}

void perf_code_free(PerfCode *code)
{
	g_hash_table_unref(code->unnamed_modules);
	g_hash_table_unref(code->tried_build_ids);
	g_hash_table_unref(code->sought_files);
	id_table_clear(&code->thread_starts);
	unwinder_free(code->unwinder);
	frames_free(code->frames);
	address_spaces_free(code->spaces);
	modules_free(code->modules);
	perf_kernel_clear(&code->kernel);
	perf_machine_clear(&code->machine);
	g_free(code);
}

static ModuleKind kind_by_name(const char *path)
{
	return g_str_equal(path, "[vdso]") ? MODULE_VDSO : strstr(path, ".so") ? MODULE_LIBRARY : MODULE_PROGRAM;
}

/* Only the first mapping of each build is looked up. The copy outlives a rebuild of the file. */
static void adopt_cached_copy(PerfCode *code, const PerfMapping *mapping)
{
	if (!g_hash_table_add(code->tried_build_ids, (char *)mapping->build_id))
		return;
	int fd = perf_machine_open_cached(&code->machine, mapping);
	g_autoptr(Binary) copy = fd < 0 ? NULL : binary_open_fd(fd, mapping->path, NULL);
	if (!copy || !g_str_equal(binary_build_id(copy), mapping->build_id))
		return;
	modules_adopt(code->modules, copy, kind_by_name(mapping->path));
}

void perf_code_map(PerfCode *code, const PerfMapping *mapping, int64_t time_ns)
{
	if (!mapping->executable)
		return;
	if (mapping->in_kernel) {
		code->mapping_count++;
		perf_kernel_map(&code->kernel, mapping);
		return;
	}
	MappedFile file = { mapping->start, mapping->start + mapping->size, mapping->file_offset,
		            .path = mapping->path };
	g_autoptr(Binary) vdso = NULL;
	if (*mapping->build_id && code->machine.trusted) {
		file.build_id = mapping->build_id;
		adopt_cached_copy(code, mapping);
	} else if (g_str_equal(mapping->path, "[vdso]") && code->machine.is_this_one && mapping->start > UINT32_MAX) {
		vdso = binary_open_vdso(NULL);
		file.build_id = vdso ? binary_build_id(vdso) : NULL;
	} else if (perf_machine_has_file(&code->machine, mapping)) {
		file.inode = mapping->inode;
	}
	if (code->import->binaries && !file.inode && *file.path == '/' &&
	    g_hash_table_add(code->sought_files, g_strconcat(mapping->build_id, file.path, NULL)))
		perf_binaries_substitute(code->modules, code->import->binaries, &file, kind_by_name(file.path));
	address_spaces_map(code->spaces, mapping->pid, &file, time_ns);
}

FrameId perf_code_frame(PerfCode *code, const CodeModule *module, uint64_t elf_address)
{
	if (!module->binary && module->kind != MODULE_GENERATED)
		g_hash_table_add(code->unnamed_modules, (void *)module);
	return frames_intern(code->frames, module, elf_address);
}

static void split_chain(PerfCode *code, Cursor in, Chain *chain)
{
	for (uint64_t context = 0; cursor_left(&in) && context != (uint64_t)PERF_CONTEXT_USER;) {
		uint64_t entry = cursor_u64(&in);
		code->deferred_chains += entry == CONTEXT_USER_DEFERRED;
		if (entry >= (uint64_t)PERF_CONTEXT_MAX)
			context = entry;
		else if (context == (uint64_t)PERF_CONTEXT_KERNEL && chain->kernel_count < MAX_KERNEL_FRAMES)
			chain->kernel[chain->kernel_count++] = entry;
	}
	chain->user = in;
}

static bool push_frame(UnwoundStack *stack, AddressView *view, uint64_t address)
{
	const CodeRegion *region = stack->count < UNWIND_MAX_FRAMES ? address_view_find(address, view) : NULL;
	if (region)
		stack->frames[stack->count++] = (UnwoundFrame){ region->module, address - region->bias };
	return region != NULL;
}

/* In a C library without symbols, any function may be the one that starts a thread. */
static bool starts_thread(PerfCode *code, const UnwoundFrame *outermost)
{
	const CodeModule *module = outermost->module;
	FrameId frame = perf_code_frame(code, module, outermost->elf_address);
	uint32_t verdict = id_table_find(&code->thread_starts, frame, 0);
	if (!verdict) {
		Symbolizer *symbolizer = frames_symbolizer(code->frames, module);
		const char *name =
			symbolizer ? symbolizer_describe(symbolizer, outermost->elf_address).locations->function : "";
		bool is_nameless = !*name || strstr(name, "+0x");
		bool in_libc = strstr(module->path, "/libc.so") || strstr(module->path, "/libc-") ||
		               strstr(module->path, "/libpthread");
		verdict = 1 + (import_function_starts_thread(name) || (is_nameless && in_libc));
		id_table_set(&code->thread_starts, frame, 0, verdict);
	}
	return verdict > 1;
}

/* Code without frame pointers leaves rubbish in the chain. It ends at the first address that is not code. */
static void follow_chain(PerfCode *code, Cursor user, AddressView *view, bool in_syscall)
{
	UnwoundStack *stack = &code->unwound;
	while (cursor_left(&user) && push_frame(stack, view, cursor_u64(&user) - (stack->count || in_syscall)))
		continue;
	stack->whole = stack->count > 1 && starts_thread(code, &stack->frames[stack->count - 1]);
	code->cut_chains += !stack->whole;
}

static void follow_hardware_calls(PerfCode *code, uint64_t leaf, Cursor branches, AddressView *view)
{
	PerfBranch call = { .from = leaf };
	while (push_frame(&code->unwound, view, call.from) && cursor_left(&branches))
		cursor_copy(&branches, &call, sizeof call);
	UnwoundStack *stack = &code->unwound;
	stack->whole = stack->count > 1 && starts_thread(code, &stack->frames[stack->count - 1]);
}

static bool follows_syscall(AddressView *view, uint64_t address)
{
	static const uint8_t syscall[] = { 0x0f, 0x05 };
	uint8_t bytes[sizeof syscall];
	const CodeRegion *region = address_view_find(address, view);
	const Binary *binary = region ? ((const CodeModule *)region->module)->binary : NULL;
	return binary &&
	       binary_read(binary, address - region->bias - sizeof bytes, bytes, sizeof bytes) == sizeof bytes &&
	       memcmp(bytes, syscall, sizeof bytes) == 0;
}

static void unwind_dump(PerfCode *code, const PerfFileRecord *record, const PerfSample *sample, AddressView *view,
                        bool in_kernel)
{
	uint64_t values[64];
	Cursor registers = sample->registers;
	cursor_copy(&registers, values, cursor_left(&registers));
	UnwindInput input = { .registers = registers_from_perf(record->event->attr.sample_regs_user, values),
		              .find_region = address_view_find,
		              .data = view };
	input.stacks[0] = (StackCopy){ input.registers.values[CPU_STACK_POINTER], sample->stack.at,
		                       cursor_left(&sample->stack), 0 };
	input.in_syscall = in_kernel && follows_syscall(view, input.registers.values[CPU_INSTRUCTION_POINTER]);
	unwinder_walk(code->unwinder, &input, &code->unwound);
	code->cut_dumps += code->unwound.count && !code->unwound.whole;
}

/* Fills `code->unwound`, and returns whether the sample was meant to have more than its leaf. */
static bool find_user_frames(PerfCode *code, const PerfFileRecord *record, const PerfSample *sample, Cursor user,
                             int64_t time_ns)
{
	const struct perf_event_attr *attr = &record->event->attr;
	bool in_user = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
	AddressView view = address_spaces_view(code->spaces, record->pid, time_ns);
	Cursor peek = user;
	uint64_t leaf = in_user ? record->ip : cursor_u64(&peek);
	UnwoundStack *stack = &code->unwound;
	stack->count = 0;
	stack->whole = false;

	bool has_dump = attr->sample_type & PERF_SAMPLE_STACK_USER && cursor_left(&sample->registers);
	code->foreign_dumps += has_dump && !code->is_x86;
	if (has_dump && code->is_x86)
		unwind_dump(code, record, sample, &view, !in_user);
	else if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK && cursor_left(&sample->branches))
		follow_hardware_calls(code, leaf, sample->branches, &view);
	else if (cursor_left(&user))
		follow_chain(code, user, &view, !in_user && follows_syscall(&view, leaf));

	/* With precise sampling, the registers are those of a little later than the sampled address. */
	uint32_t count = stack->count;
	if (in_user && record->ip) {
		stack->count = 0;
		push_frame(stack, &view, record->ip);
		stack->count = MAX(stack->count, count);
	}
	return attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}

static StackId add_kernel_frames(PerfCode *code, StackId stack, const Chain *chain, bool is_timed)
{
	for (uint32_t i = chain->kernel_count; i--;) {
		KernelPlace place = perf_kernel_locate(&code->kernel, chain->kernel[i] - (i || !is_timed));
		if (place.is_tracing && !is_timed)
			break;
		stack = trace_writer_stack(code->import->writer, stack, place.frame);
	}
	return stack;
}

/* For a sample in a guest, or in code whose mapping was not recorded. */
static StackId add_unmapped_frame(PerfCode *code, StackId stack, uint64_t address)
{
	TraceWriter *writer = code->import->writer;
	if (!code->nowhere)
		code->nowhere = trace_writer_add_module(writer, MODULE_GENERATED, "[unknown]", NULL, 0);
	SourceInfo source = { address, 0, &(SourceLocation){ .function = "[unknown]" }, 1 };
	return trace_writer_stack(writer, stack, trace_writer_add_frame(writer, code->nowhere, address, &source, 0));
}

StackId perf_code_stack(PerfCode *code, const PerfFileRecord *record, const PerfSample *sample, int64_t time_ns,
                        bool is_timed)
{
	Chain chain;
	chain.kernel_count = 0;
	split_chain(code, sample->chain, &chain);
	bool has_callers = find_user_frames(code, record, sample, chain.user, time_ns);
	if (!has_callers && !is_timed)
		return STACK_NONE;
	code->stacks++;
	code->leaf_only_stacks += !has_callers;

	const UnwoundStack *user = &code->unwound;
	bool in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	bool is_kernel_only = chain.kernel_count && !cursor_left(&chain.user) && !cursor_left(&sample->registers);
	StackId stack = !has_callers ? STACK_MISSING : user->whole || is_kernel_only ? STACK_NONE : STACK_TRUNCATED;
	for (const UnwoundFrame *frame = user->frames + user->count; frame-- > user->frames;)
		stack = trace_writer_stack(code->import->writer, stack,
		                           perf_code_frame(code, frame->module, frame->elf_address));

	if (in_kernel && is_timed) {
		chain.kernel[0] = record->ip;
		chain.kernel_count = MAX(chain.kernel_count, 1);
	}
	if (in_kernel)
		stack = add_kernel_frames(code, stack, &chain, is_timed);
	else if (!user->count)
		stack = add_unmapped_frame(code, stack, record->ip);
	else if (is_timed)
		frames_note_sample(code->frames, user->frames, user->count);
	code->newest_stack = MAX(code->newest_stack, stack);
	return stack;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void note_missing_names(PerfCode *code)
{
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
	GHashTableIter iterator;
	void *module = NULL;
	for (g_hash_table_iter_init(&iterator, code->unnamed_modules);
	     g_hash_table_iter_next(&iterator, &module, NULL);)
		g_ptr_array_add(paths, g_path_get_basename(((CodeModule *)module)->path));
	g_ptr_array_sort(paths, compare_paths);
	g_autofree char *list = import_list_names(paths);
	if (paths->len)
		import_limitation(code->import, "symbols",
		                  "Frames in %s show file offsets, because no file here is provably the one that ran. "
		                  "If you have that file under its own name, or a copy of the machine's root folder, "
		                  "name it with "
		                  "'whyslow import --binaries PATH'.",
		                  list);
	if (code->kernel.has_unnamed_frames)
		import_limitation(code->import, "kernel",
		                  "Kernel frames show offsets, because another kernel is running or its symbols are "
		                  "hidden. Import as root on the machine that recorded.");
}

void perf_code_finish(PerfCode *code)
{
	frames_finish(code->frames);
	note_missing_names(code);
	Import *import = code->import;
	if (code->foreign_dumps)
		import_limitation(
			import, "stacks",
			"Stack dumps are supported only for x86-64. Record with: perf record --call-graph fp");
	else if (code->deferred_chains)
		import_limitation(import, "stacks",
		                  "Deferred call chains are not supported, so samples lack their user frames. Record "
		                  "with: perf record --call-graph dwarf");
	else if (code->leaf_only_stacks == code->stacks)
		import_limitation(import, "stacks",
		                  "There are no call stacks, so time has no calling context and latency cannot infer "
		                  "calls. Record with: perf record --call-graph dwarf");
	else if (code->cut_chains > code->stacks / NOTABLE_CUT_RATIO)
		import_limitation(import, "stacks",
		                  "%s of the call chains end early, as they do in code without frame pointers, where "
		                  "they can also skip a caller. Record with: perf record --call-graph dwarf",
		                  format_share(code->cut_chains, code->stacks).text);
	else if (code->cut_dumps > code->stacks / NOTABLE_CUT_RATIO && !g_hash_table_size(code->unnamed_modules))
		import_limitation(import, "stacks",
		                  "%s of the stack dumps end before the outermost frame. Record larger ones with: perf "
		                  "record --call-graph dwarf,65528",
		                  format_share(code->cut_dumps, code->stacks).text);
}
