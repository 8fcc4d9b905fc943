#include "capture/bpf_source.h"

#include "base/units.h"
#include "capture/perf/timers.h"
#include "capture/privileges.h"
#include "os/procfs.h"
#include "os/syscalls.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "capture/recorder.skel.h"

enum {
	ALL_EVENT_RINGS = 64 << 20,
	ALL_STACK_RINGS = 128 << 20,
	MAX_EVENT_RING = 8 << 20,
	MAX_STACK_RING = 8 << 20,
	MIN_RING = 1 << 20,
	RETRY_US = 2000,
	MAX_RETRIES = 5000,
};

G_STATIC_ASSERT(offsetof(struct raw_cpu, stacks) % 64 == 0 && sizeof(struct raw_stack) < RAW_PAGE_SIZE);

struct BpfSource {
	struct recorder_bpf *skeleton;
	RingMemory memory;
	Timers *timers;
	MappingHooks *mapping_hooks;
	Planter *planter;
	GSList *function_links;
	bool sees_transfers;
};

/* A rejection can come with almost any errno, but only a rejection comes with the verifier's log. */
static bool verifier_has_spoken;

/* libbpf's own messages are for developers, who can see them with G_MESSAGES_DEBUG=all. */
G_GNUC_PRINTF(2, 0) static int log_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	verifier_has_spoken |= strstr(format, "PROG LOAD LOG") != NULL;
	if (level == LIBBPF_WARN)
		g_logv("libbpf", G_LOG_LEVEL_DEBUG, format, arguments);
	return 0;
}

static bool has_tracepoint(const struct btf *kernel, const char *name)
{
	g_autofree char *type = g_strconcat("btf_trace_", name, NULL);
	return btf__find_by_name_kind(kernel, type, BTF_KIND_TYPEDEF) > 0;
}

static bool hooks_function(const struct bpf_program *program)
{
	const char *section = bpf_program__section_name(program);
	return g_str_has_prefix(section, "fentry/") || g_str_has_prefix(section, "fexit/");
}

/* Hooks that only refine the answer are left out where the kernel lacks them. */
static bool choose_programs(struct recorder_bpf *skeleton, const CaptureOptions *options, GError **error)
{
	struct btf *kernel = btf__load_vmlinux_btf();
	if (!kernel)
		return fail(error, "cannot read the kernel's type information (BTF): %s", g_strerror(errno));
	bool has_socket_tracepoints = has_tracepoint(kernel, "sock_recv_length");
	bool resumes_anywhere = has_tracepoint(kernel, "sched_exit_tp"),
	     has_syscalls = has_tracepoint(kernel, "sys_enter");
	struct bpf_program *program = NULL;
	while ((program = bpf_object__next_program(skeleton->obj, program))) {
		const char *section = bpf_program__section_name(program);
		if (g_str_has_prefix(section, "tp_btf/"))
			bpf_program__set_autoload(program, has_tracepoint(kernel, strchr(section, '/') + 1));
		if (!hooks_function(program))
			continue;
		bool exists = btf__find_by_name_kind(kernel, strchr(section, '/') + 1, BTF_KIND_FUNC) > 0;
		bpf_program__set_autoload(program, options->transfers && !has_socket_tracepoints && exists);
		bpf_program__set_autoattach(program, false);
	}
	skeleton->rodata->can_cast = btf__find_by_name_kind(kernel, "bpf_rdonly_cast", BTF_KIND_FUNC) > 0;
	btf__free(kernel);
	if (options->syscall_stacks && !has_syscalls)
		return fail(error, "--syscalls needs a kernel built with CONFIG_FTRACE_SYSCALLS");

	guint counter_count = options->counters ? options->counters->len : 0;
	skeleton->rodata->records_transfers = options->transfers;
	skeleton->rodata->reads_payloads = options->request_names;
	if (!options->transfers) {
		bpf_map__set_max_entries(skeleton->maps.arrivals, 1);
		bpf_program__set_autoload(skeleton->progs.on_inet_sock_set_state, false);
	}
	skeleton->rodata->settings.resumes_anywhere = resumes_anywhere;
	bpf_program__set_autoload(skeleton->progs.on_sys_exit,
	                          has_syscalls && !resumes_anywhere && options->schedule_stacks);
	bpf_program__set_autoload(skeleton->progs.on_sys_enter, options->syscall_stacks);
	bpf_program__set_autoload(skeleton->progs.on_counter_0, counter_count > 0);
	bpf_program__set_autoload(skeleton->progs.on_counter_1, counter_count > 1);
	bpf_program__set_autoload(skeleton->progs.on_counter_2, counter_count > 2);
	bpf_program__set_autoload(skeleton->progs.on_counter_3, counter_count > 3);
	bpf_program__set_autoattach(skeleton->progs.visit_task, false);
	return counter_count <= RAW_MAX_COUNTERS ||
	       fail_usage(error, "at most %d events can be sampled at once", RAW_MAX_COUNTERS);
}

static uint32_t choose_ring_size(size_t wanted, size_t for_all, size_t most, uint32_t cpu_count)
{
	size_t size = wanted ? wanted : CLAMP(for_all / cpu_count, MIN_RING, most);
	return 1U << (g_bit_storage(size) - 1);
}

static void size_maps(struct bpf_object *object, const RingMemory *memory)
{
	const char *names[] = { "cpus", "event_rings", "stack_rings" };
	const uint32_t sizes[] = { sizeof(struct raw_cpu), memory->settings.event_ring_size + RAW_EVENT_SLACK,
		                   memory->settings.stack_ring_size + RAW_STACK_SLACK };
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		struct bpf_map *map = bpf_object__find_map_by_name(object, names[i]);
		bpf_map__set_max_entries(map, memory->cpu_count);
		bpf_map__set_value_size(map, sizes[i]);
	}
}

static bool configure(BpfSource *source, const CaptureOptions *options, GError **error)
{
	struct stat namespace;
	if (stat("/proc/self/ns/pid", &namespace) != 0)
		return fail(error, "cannot read /proc/self/ns/pid: %s; mount /proc", g_strerror(errno));
	uint32_t cpu_count = source->memory.cpu_count = MAX(libbpf_num_possible_cpus(), 1);
	struct raw_settings *settings = &source->skeleton->rodata->settings;
	settings->event_ring_size = choose_ring_size(options->ring_size, ALL_EVENT_RINGS, MAX_EVENT_RING, cpu_count);
	settings->stack_ring_size = choose_ring_size(options->ring_size, ALL_STACK_RINGS, MAX_STACK_RING, cpu_count);
	source->skeleton->bss->recorder_pid = getpid();
	settings->secret = g_random_int();
	settings->pid_namespace = namespace.st_ino;
	settings->stack_cost_ns = options->stack_budget ? NS_PER_S / options->stack_budget : 0;
	settings->schedule_stacks = options->schedule_stacks;
	source->memory.settings = *settings;
	memcpy(source->skeleton->rodata->syscall_rows, SYSCALL_ROWS, sizeof SYSCALL_ROWS);
	syscall_map_32_bit(source->skeleton->rodata->syscalls_of_32_bit);
	/* A socket keeps its timeouts in ticks, by which the coarse clock moves. */
	struct timespec tick;
	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	source->skeleton->rodata->tick_ns = tick.tv_nsec;
	size_maps(source->skeleton->obj, &source->memory);
	bpf_map__set_max_entries(source->skeleton->maps.notebooks, cpu_count * RAW_NOTEBOOKS);
	return true;
}

static size_t mapped_size(const struct bpf_map *map)
{
	return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

static void *map_memory(const struct bpf_map *map, int protection)
{
	/* Faults during the recording would be at the target's expense. */
	void *memory = mmap(NULL, mapped_size(map), protection, MAP_SHARED | MAP_POPULATE, bpf_map__fd(map), 0);
	return memory == MAP_FAILED ? NULL : memory;
}

/*
 * libbpf seeks what the kernel lacks in its modules, which takes CAP_SYS_ADMIN, and version 1.1 fails the load if it is
 * refused. It asks only once, so a search that may fail goes first.
 */
static void skip_kernel_modules(struct recorder_bpf *skeleton)
{
	if (!privileges_have(CAP_SYS_ADMIN))
		bpf_program__set_attach_target(skeleton->progs.on_sched_switch, 0, "whyslow_absent");
}

/* A kernel built without the function tracer refuses these. All else can be recorded there. */
static void attach_to_functions(BpfSource *source)
{
	source->sees_transfers = source->skeleton->rodata->records_transfers;
	struct bpf_program *program = NULL;
	while (source->sees_transfers && (program = bpf_object__next_program(source->skeleton->obj, program))) {
		if (!hooks_function(program) || !bpf_program__autoload(program))
			continue;
		source->function_links = g_slist_prepend(source->function_links, bpf_program__attach(program));
		source->sees_transfers = source->function_links->data != NULL;
	}
}

bool bpf_source_sees_transfers(const BpfSource *source)
{
	return source->sees_transfers;
}

static void destroy_link(void *link)
{
	bpf_link__destroy(link);
}

static void choose_goroutine_programs(BpfSource *source, bool follows)
{
	struct recorder_bpf *skeleton = source->skeleton;
	struct bpf_program *programs[] = { skeleton->progs.on_go_site, skeleton->progs.on_carrier_exit,
		                           skeleton->progs.on_go_data_ready, skeleton->progs.on_go_readable };
	for (size_t i = 0; i < G_N_ELEMENTS(programs) && !follows; i++)
		bpf_program__set_autoload(programs[i], false);
	bpf_map__set_autocreate(skeleton->maps.goroutines, follows);
	bpf_map__set_autocreate(skeleton->maps.go_pollers, follows);
	source->planter = follows ? planter_new(skeleton->progs.on_go_site) : NULL;
}

Planter *bpf_source_goroutine_planter(const BpfSource *source)
{
	return source->planter;
}

static bool load(BpfSource *source, GError **error)
{
	struct recorder_bpf *skeleton = source->skeleton;
	skip_kernel_modules(skeleton);
	int result = recorder_bpf__load(skeleton);
	if (result != 0 && verifier_has_spoken)
		return fail(error,
		            "this kernel's verifier rejected whyslow's BPF programs (G_MESSAGES_DEBUG=all shows why)");
	if (result != 0)
		return fail_errno(error, "the kernel refused whyslow's BPF programs");
	RingMemory *memory = &source->memory;
	if (!(memory->cpus = map_memory(skeleton->maps.cpus, PROT_READ | PROT_WRITE)) ||
	    !(memory->events = map_memory(skeleton->maps.event_rings, PROT_READ)) ||
	    !(memory->stacks = map_memory(skeleton->maps.stack_rings, PROT_READ)))
		return fail_errno(error, "cannot map the rings");
	/* Hooks run in the order of attachment, and no stack of a new program may come before its mappings. */
	source->mapping_hooks = mapping_hooks_new(memory->settings.pid_namespace, memory->cpu_count);
	attach_to_functions(source);
	return recorder_bpf__attach(skeleton) == 0 || fail_errno(error, "cannot attach to the kernel's tracepoints");
}

BpfSource *bpf_source_new(const CaptureOptions *options, GError **error)
{
	if (!privileges_check_bpf(error))
		return NULL;
	libbpf_set_print(log_libbpf);
	g_autoptr(BpfSource) source = g_new0(BpfSource, 1);
	struct recorder_bpf *skeleton = source->skeleton = recorder_bpf__open();
	if (!skeleton) {
		fail_errno(error, "cannot open whyslow's BPF programs");
		return NULL;
	}
	if (!choose_programs(skeleton, options, error) || !configure(source, options, error))
		return NULL;
	choose_goroutine_programs(source, options->goroutines);
	if (!load(source, error))
		return NULL;

	const int counter_programs[RAW_MAX_COUNTERS] = { bpf_program__fd(skeleton->progs.on_counter_0),
		                                         bpf_program__fd(skeleton->progs.on_counter_1),
		                                         bpf_program__fd(skeleton->progs.on_counter_2),
		                                         bpf_program__fd(skeleton->progs.on_counter_3) };
	source->timers = timers_new(options, bpf_program__fd(skeleton->progs.on_timer), counter_programs, error);
	return source->timers ? g_steal_pointer(&source) : NULL;
}

void bpf_source_detach(BpfSource *source)
{
	g_clear_pointer(&source->timers, timers_free);
	g_clear_pointer(&source->mapping_hooks, mapping_hooks_free);
	g_clear_slist(&source->function_links, destroy_link);
	if (source->skeleton)
		recorder_bpf__detach(source->skeleton);
}

void bpf_source_free(BpfSource *source)
{
	bpf_source_detach(source);
	g_clear_pointer(&source->planter, planter_free);
	if (source->memory.cpus)
		munmap(source->memory.cpus, mapped_size(source->skeleton->maps.cpus));
	if (source->memory.events)
		munmap(source->memory.events, mapped_size(source->skeleton->maps.event_rings));
	if (source->memory.stacks)
		munmap(source->memory.stacks, mapped_size(source->skeleton->maps.stack_rings));
	recorder_bpf__destroy(source->skeleton);
	g_free(source);
}

const RingMemory *bpf_source_memory(const BpfSource *source)
{
	return &source->memory;
}

Timers *bpf_source_timers(const BpfSource *source)
{
	return source->timers;
}

MappingHooks *bpf_source_mapping_hooks(const BpfSource *source)
{
	return source->mapping_hooks;
}

bool bpf_source_await_exec(BpfSource *source, int pidfd, GError **error)
{
	struct raw_thread waiting = { 0 };
	return bpf_map_update_elem(bpf_map__fd(source->skeleton->maps.threads), &pidfd, &waiting, BPF_NOEXIST) == 0 ||
	       fail_errno(error, "cannot mark the program for recording");
}

void bpf_source_hint(BpfSource *source, int32_t pid, struct runtime_hint hint, const CodeRegion *region)
{
	bool is_program = ((const CodeModule *)region->module)->kind == MODULE_PROGRAM;
	TaskStatus status;
	/* The process may have gone, or run another program by now. */
	if (!procfs_status(pid, &status) || !status.stack_start ||
	    (is_program && status.code_start - region->start >= region->end - region->start))
		return;
	struct runtime_hint_key key = { status.code_end - status.code_start, status.data_size,
		                        is_program ? 0 : status.stack_start };
	hint.bias_from_code = region->bias - status.code_start;
	bpf_map_update_elem(bpf_map__fd(source->skeleton->maps.hints), &key, &hint, is_program ? BPF_NOEXIST : BPF_ANY);
	source->skeleton->bss->has_hints = true;
}

bool bpf_source_follow(BpfSource *source, int32_t tid, GError **error)
{
	return timers_follow(source->timers, tid, error);
}

/* With `pid` 0 it passes all tasks, and acts on those of the target. */
static bool visit_tasks(BpfSource *source, int32_t pid)
{
	/* The kernel and libbpf refuse a structure whose padding is not zero. */
	union bpf_iter_link_info scope;
	memset(&scope, 0, sizeof scope);
	scope.task.pid = pid;
	struct bpf_iter_attach_opts options;
	memset(&options, 0, sizeof options);
	options.sz = sizeof options;
	options.link_info = &scope;
	options.link_info_len = sizeof scope;
	source->skeleton->bss->adopting = pid != 0;
	struct bpf_link *link = bpf_program__attach_iter(source->skeleton->progs.visit_task, &options);
	int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;

	char unused;
	ssize_t result = -1;
	for (int retries = 0; fd >= 0 && retries < MAX_RETRIES; retries++) {
		result = read(fd, &unused, 1);
		if (result == 0 || errno != EAGAIN)
			break;
		g_usleep(RETRY_US);
	}
	int problem = errno;
	if (fd >= 0)
		close(fd);
	bpf_link__destroy(link);
	errno = problem;
	return result == 0;
}

bool bpf_source_adopt(BpfSource *source, int32_t pid, GError **error)
{
	/* A thread that has not been reached yet may create others. The passes end when one finds nobody new. */
	enum {
		MAX_PASSES = 4
	};
	if (!source->skeleton->bss->attached_pid)
		source->skeleton->bss->attached_pid = pid;
	const volatile uint32_t *last_key = &source->skeleton->bss->last_key;
	for (uint32_t pass = 0, before = UINT32_MAX; pass < MAX_PASSES && before != *last_key; pass++) {
		before = *last_key;
		if (!visit_tasks(source, pid))
			return fail_errno(error, "cannot visit the threads of process %d", pid);
	}
	return true;
}

void bpf_source_take_sleepers(BpfSource *source)
{
	visit_tasks(source, 0);
}

/* The kernel skips a program that interrupts itself, and counts that. */
static uint64_t recursion_misses(const struct bpf_program *program)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof info;
	return bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0 ? info.recursion_misses : 0;
}

void bpf_source_losses(const BpfSource *source, uint64_t losses[LOSS_KIND_COUNT])
{
	const struct recorder_bpf *skeleton = source->skeleton;
	losses[LOSS_EVENTS] = recursion_misses(skeleton->progs.on_sched_switch) +
	                      recursion_misses(skeleton->progs.on_sched_waking) +
	                      recursion_misses(skeleton->progs.on_task_newtask);
	losses[LOSS_STACKS] = losses[LOSS_THINNED] = 0;
	for (uint32_t cpu = 0; cpu < source->memory.cpu_count; cpu++)
		for (LossKind kind = LOSS_EVENTS; kind <= LOSS_THINNED; kind++)
			losses[kind] += __atomic_load_n(&source->memory.cpus[cpu].losses[kind], __ATOMIC_RELAXED);
}

void bpf_source_adapt(BpfSource *source, int64_t now_ns, bool overloaded, const AddressSpaces *spaces)
{
	if (source->skeleton->bss->overloaded != overloaded)
		source->skeleton->bss->overloaded = overloaded;
	TargetCounts counts = { .threads = source->skeleton->bss->last_key };
	for (uint32_t cpu = 0; cpu < source->memory.cpu_count; cpu++) {
		counts.switches += source->memory.cpus[cpu].switches;
		counts.samples += source->memory.cpus[cpu].samples;
	}
	if (source->timers)
		timers_adapt(source->timers, now_ns, counts, spaces);
}

int64_t bpf_source_signalled_ns(const BpfSource *source, int signal_number)
{
	return signal_number < RAW_SIGNAL_COUNT ? (int64_t)source->skeleton->bss->signalled_ns[signal_number] : 0;
}

bool bpf_source_share(const BpfSource *source, struct bpf_object *object, struct raw_settings *settings, GError **error)
{
	const struct recorder_bpf *skeleton = source->skeleton;
	const struct bpf_map *shared[] = { skeleton->maps.threads, skeleton->maps.cpus, skeleton->maps.event_rings,
		                           skeleton->maps.stack_rings };
	*settings = source->memory.settings;
	for (size_t i = 0; i < G_N_ELEMENTS(shared); i++)
		if (bpf_map__reuse_fd(bpf_object__find_map_by_name(object, bpf_map__name(shared[i])),
		                      bpf_map__fd(shared[i])) != 0)
			return fail_errno(error, "cannot share the map %s", bpf_map__name(shared[i]));
	return true;
}
