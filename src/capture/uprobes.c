#include "capture/uprobes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#define UPROBE_EVENT_TYPE "/sys/bus/event_source/devices/uprobe/type"

enum {
	ATTACH_UPROBE_MULTI = 48,
	SEMAPHORE_SHIFT = 32,
	MAX_CLOSERS = 64,
};

/* BPF_LINK_CREATE's argument for many uprobes at once. It came with Linux 6.6, so libbpf 1.1 lacks it. */
typedef struct {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	const char *path;
	const uint64_t *offsets, *semaphore_offsets, *cookies;
	uint32_t count, flags;
	int32_t pid;
	uint32_t padding;
} MultiLink;

struct Planter {
	struct bpf_program *program;
	bool has_multi_links;
	GThreadPool *closers;
};

static int create_multi_link(MultiLink link)
{
	link.attach_type = ATTACH_UPROBE_MULTI;
	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &link, sizeof link);
}

/* The first multi links took a process id for one thread. The change that mended this also refuses negative ids. */
static bool has_multi_links(void)
{
	const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K }, { .code = BPF_JMP | BPF_EXIT } };
	struct bpf_prog_load_opts options = { .sz = sizeof options, .expected_attach_type = (int)ATTACH_UPROBE_MULTI };
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "", nothing, G_N_ELEMENTS(nothing), &options);
	if (program < 0)
		return false;
	MultiLink link = { .program_fd = program, .path = "/", .offsets = &(uint64_t){ 0 }, .count = 1 };
	bool is_known = create_multi_link(link) < 0 && errno == EBADF;
	link.pid = -1;
	bool is_mended = create_multi_link(link) < 0 && errno == EINVAL;
	close(program);
	return is_known && is_mended;
}

static void close_link(void *link, G_GNUC_UNUSED void *unused)
{
	close(GPOINTER_TO_INT(link) - 1);
}

Planter *planter_new(struct bpf_program *program)
{
	Planter *planter = g_new(Planter, 1);
	*planter =
		(Planter){ program, has_multi_links(), g_thread_pool_new(close_link, NULL, MAX_CLOSERS, FALSE, NULL) };
	if (planter->has_multi_links)
		bpf_program__set_expected_attach_type(program, (int)ATTACH_UPROBE_MULTI);
	return planter;
}

void planter_free(Planter *planter)
{
	g_thread_pool_free(planter->closers, FALSE, TRUE);
	g_free(planter);
}

static bool keep_link(GArray *links, int link)
{
	if (link >= 0)
		g_array_append_val(links, link);
	return link >= 0;
}

static bool plant_together(int program, const char *path, const Uprobe *probes, size_t count, int32_t pid,
                           GArray *links)
{
	g_autofree uint64_t *columns = g_new(uint64_t, 3 * count);
	for (size_t i = 0; i < count; i++) {
		columns[i] = probes[i].file_offset;
		columns[count + i] = probes[i].semaphore_offset;
		columns[2 * count + i] = probes[i].cookie;
	}
	return keep_link(links, create_multi_link((MultiLink){ .program_fd = program,
	                                                       .path = path,
	                                                       .offsets = columns,
	                                                       .semaphore_offsets = columns + count,
	                                                       .cookies = columns + 2 * count,
	                                                       .count = count,
	                                                       .pid = pid }));
}

/* The event must not be inherited: a fork would read `path` from the target's memory, and fail. */
static bool plant_one(int program, const char *path, const Uprobe *probe, int32_t pid, GArray *links)
{
	g_autofree char *type = NULL;
	if (!g_file_get_contents(UPROBE_EVENT_TYPE, &type, NULL, NULL)) {
		errno = ENODEV;
		return false;
	}
	struct perf_event_attr attributes = { .size = sizeof attributes,
		                              .type = g_ascii_strtoull(type, NULL, 10),
		                              .config = probe->semaphore_offset << SEMAPHORE_SHIFT,
		                              .uprobe_path = (uintptr_t)path,
		                              .probe_offset = probe->file_offset };
	/* The program runs on every CPU and in every thread, whichever the event names. */
	int event =
		(int)syscall(SYS_perf_event_open, &attributes, pid ? pid : -1, pid ? -1 : 0, -1, PERF_FLAG_FD_CLOEXEC);
	if (event < 0)
		return false;
	struct bpf_link_create_opts options = { .sz = sizeof options, .perf_event.bpf_cookie = probe->cookie };
	int link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);
	close(event);
	return keep_link(links, link);
}

bool planter_plant(Planter *planter, int file_fd, const Uprobe *probes, size_t count, int32_t pid, GArray *links,
                   GError **error)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file_fd);
	int program = bpf_program__fd(planter->program);
	bool planted = !planter->has_multi_links || plant_together(program, path, probes, count, pid, links);
	for (size_t i = 0; i < count && planted && !planter->has_multi_links; i++)
		planted = plant_one(program, path, &probes[i], pid, links);

	if (planted || errno == ESRCH)
		return true;
	if (errno == ENODEV)
		return fail(error, "this kernel has no uprobes (CONFIG_UPROBE_EVENTS), or /sys is not mounted");
	if (errno == EACCES || errno == EPERM)
		return fail(error, "this kernel allows uprobes only with CAP_SYS_ADMIN; run whyslow with sudo");
	return fail_errno(error, "the kernel refused a uprobe");
}

void planter_remove(Planter *planter, GArray *links)
{
	for (guint i = 0; i < links->len; i++)
		g_thread_pool_push(planter->closers, GINT_TO_POINTER(g_array_index(links, int, i) + 1), NULL);
	g_array_set_size(links, 0);
}
