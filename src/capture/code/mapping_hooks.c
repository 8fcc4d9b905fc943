#include "capture/code/mapping_hooks.h"

#include "capture/bpf/mappings/record.h"
#include "os/mapped_code.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/pidfd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "capture/mappings.skel.h"

/* Before it, a hook on the lock of the mappings makes every process of the machine spell out its cgroup's path. */
#define OLDEST_KERNEL "6.13"

enum {
	RING_BYTES_FOR_EACH_CPU = 512 << 10
};

struct MappingHooks {
	struct mappings_bpf *skeleton;
	struct ring_buffer *ring;
	GQueue waiting; /* Records that have left the ring. */
};

static int take_record(void *data, void *record, size_t size)
{
	g_queue_push_tail(&((MappingHooks *)data)->waiting, g_memdup2(record, size));
	return 0;
}

MappingHooks *mapping_hooks_new(uint32_t pid_namespace, uint32_t cpu_count)
{
	struct utsname system;
	uname(&system);
	struct mappings_bpf *skeleton = strverscmp(system.release, OLDEST_KERNEL) >= 0 ? mappings_bpf__open() : NULL;
	if (!skeleton)
		return NULL;
	MappingHooks *hooks = g_new0(MappingHooks, 1);
	hooks->skeleton = skeleton;
	skeleton->rodata->pid_namespace = pid_namespace;
	bpf_map__set_max_entries(skeleton->maps.records, RING_BYTES_FOR_EACH_CPU << (g_bit_storage(cpu_count) - 1));
	if (mappings_bpf__load(skeleton) == 0 && mappings_bpf__attach(skeleton) == 0)
		hooks->ring = ring_buffer__new(bpf_map__fd(skeleton->maps.records), take_record, hooks, NULL);
	if (!hooks->ring)
		g_clear_pointer(&hooks, mapping_hooks_free);
	return hooks;
}

void mapping_hooks_free(MappingHooks *hooks)
{
	ring_buffer__free(hooks->ring);
	mappings_bpf__destroy(hooks->skeleton);
	g_queue_clear_full(&hooks->waiting, g_free);
	g_free(hooks);
}

bool mapping_hooks_follow(MappingHooks *hooks, int32_t pid, GError **error)
{
	const uint64_t no_room[2] = { 0 };
	int pidfd = pidfd_open(pid, 0);
	bool is_done = (pidfd >= 0 &&
	                bpf_map_update_elem(bpf_map__fd(hooks->skeleton->maps.followed), &pidfd, no_room, 0) == 0) ||
	               errno == ESRCH || errno == ENOENT ||
	               fail_errno(error, "cannot follow the mappings of process %d", pid);
	if (pidfd >= 0)
		close(pidfd);
	return is_done;
}

static char *path_of(const struct mapping_record *record)
{
	if (record->kind != MAPPING_FILE)
		return g_strdup(record->kind == MAPPING_VDSO ? "[vdso]" : "//anon");
	GString *path = g_string_new(NULL);
	for (const char *name = record->names; name < record->names + record->names_size; name += strlen(name) + 1)
		g_string_prepend_c(g_string_prepend(path, name), '/');
	return g_string_free(path, FALSE);
}

/* A file in memory may hold a JIT's output or a whole program. A build id tells which. */
static char *build_id_in_memory(int32_t pid, const MappedFile *file)
{
	int fd = g_str_has_prefix(file->path, "/memfd:") ? mapped_code_open_file(pid, file) : -1;
	g_autoptr(Binary) binary = fd >= 0 ? binary_open_fd(fd, file->path, NULL) : NULL;
	return binary && *binary_build_id(binary) ? g_strdup(binary_build_id(binary)) : NULL;
}

static void apply_mapping(const struct mapping_record *record, AddressSpaces *spaces)
{
	g_autofree char *path = path_of(record);
	MappedFile file = { record->start,          record->end,
		            record->file_offset,    path,
		            .inode = record->inode, .modified_ns = record->modified_ns };
	g_autofree char *build_id = build_id_in_memory(record->pid, &file);
	file.build_id = build_id;
	address_spaces_map(spaces, record->pid, &file, (int64_t)record->time_ns);
}

/* Returns whether the process has new code. */
static bool apply(const struct mapping_record *record, AddressSpaces *spaces, BlindSpots *spots)
{
	if (record->kind == MAPPING_DEATH) {
		blind_spots_see_death(spots, record->tid);
		return false;
	}
	if (record->kind == MAPPING_BIRTH) {
		blind_spots_see_birth(spots, record->pid, record->tid);
		address_spaces_fork(spaces, record->parent_pid, record->pid, (int64_t)record->time_ns);
		return record->pid != record->parent_pid;
	}
	if (record->kind == MAPPING_EXEC) {
		if (!record->has_perf_events)
			blind_spots_see_bare_exec(spots, record->pid, record->names);
		address_spaces_exec(spaces, record->pid, (int64_t)record->time_ns);
	} else {
		apply_mapping(record, spaces);
	}
	return true;
}

bool mapping_hooks_drain(MappingHooks *hooks, int64_t horizon_ns, AddressSpaces *spaces, BlindSpots *spots)
{
	ring_buffer__consume(hooks->ring);
	bool has_new_code = false;
	for (const struct mapping_record *next;
	     (next = g_queue_peek_head(&hooks->waiting)) && (int64_t)next->time_ns <= horizon_ns;) {
		has_new_code |= apply(next, spaces, spots);
		g_free(g_queue_pop_head(&hooks->waiting));
	}
	return has_new_code;
}

uint64_t mapping_hooks_losses(const MappingHooks *hooks)
{
	return __atomic_load_n(&hooks->skeleton->bss->lost_records, __ATOMIC_RELAXED);
}
