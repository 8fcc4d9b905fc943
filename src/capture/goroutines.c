#include "capture/goroutines.h"

#include "arch/x86_64/probe_places.h"
#include "capture/bpf/go/sites.h"
#include "os/open_regular.h"
#include "symbols/elf/go_table.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>

typedef struct {
	int32_t pid;
	uint64_t device, inode;
	GArray *links;
} Planting;

struct GoroutineProbes {
	Planter *planter;
	GMutex lock;
	GArray *plantings;
};

/* The linker leaves out what a program cannot reach, and names change. Only the vital ones must all be there. */
static const struct {
	const char *function;
	GoSite site;
	bool is_vital;
} SITES[] = {
	{ "runtime.gopark", GO_PARKS, true },
	{ "runtime.goschedImpl", GO_YIELDS, true },
	{ "runtime.preemptPark", GO_YIELDS, false },
	{ "runtime.goyield_m", GO_YIELDS, false },
	{ "runtime.exitsyscall0", GO_YIELDS, false },
	{ "runtime.exitsyscallNoP", GO_YIELDS, false },
	{ "runtime.goexit0", GO_ENDS, true },
	{ "runtime.runqput", GO_QUEUES, true },
	{ "runtime.netpollready", GO_POLLED, false },
	{ "runtime.semacquire1", GO_ACQUIRES, false },
	{ "sync.runtime_notifyListWait", GO_ACQUIRES, false },
	{ "runtime.netpollblock", GO_POLLS, false },
	{ "time.Sleep", GO_SLEEPS, false },
	{ "runtime.execute", GO_RUNS, true },
};

GoroutineProbes *goroutine_probes_new(Planter *planter)
{
	GoroutineProbes *probes = g_new(GoroutineProbes, 1);
	*probes = (GoroutineProbes){ planter, .plantings = g_array_new(FALSE, FALSE, sizeof(Planting)) };
	g_mutex_init(&probes->lock);
	return probes;
}

static void remove_plantings(GoroutineProbes *probes, bool spares_living)
{
	for (guint i = probes->plantings->len; i--;) {
		Planting *planting = &g_array_index(probes->plantings, Planting, i);
		if (spares_living && (kill(planting->pid, 0) == 0 || errno != ESRCH))
			continue;
		planter_remove(probes->planter, planting->links);
		g_array_unref(planting->links);
		g_array_remove_index_fast(probes->plantings, i);
	}
}

void goroutine_probes_free(GoroutineProbes *probes)
{
	remove_plantings(probes, false);
	g_array_unref(probes->plantings);
	g_mutex_clear(&probes->lock);
	g_free(probes);
}

/* False if the function is missing. Its arguments are still in their registers at the probe. */
static bool find_probe(const Binary *binary, const GoTable *table, size_t index, Uprobe *probe)
{
	Range code;
	uint8_t start[GO_STACK_CHECK_SIZE] = { 0 };
	if (!go_table_look_up(table, SITES[index].function, &code))
		return false;
	binary_read(binary, code.start, start, sizeof start);
	uint32_t skipped = probe_go_stack_check(start);
	*probe = (Uprobe){ .cookie = SITES[index].site | (skipped ? GO_AT_STACK_CHECK : 0) |
		                     (code.end - code.start - skipped) << GO_SIZE_SHIFT };
	return binary_file_offset(binary, code.start + skipped, &probe->file_offset);
}

static bool is_planted(const GoroutineProbes *probes, const Planting *wanted)
{
	for (guint i = 0; i < probes->plantings->len; i++) {
		const Planting *known = &g_array_index(probes->plantings, Planting, i);
		if (known->pid == wanted->pid && known->device == wanted->device && known->inode == wanted->inode)
			return true;
	}
	return false;
}

/* Takes over `fd`. The places come from the very file that gets the probes. */
static bool plant(GoroutineProbes *probes, int32_t pid, int fd, const char *path, GError **error)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&probes->lock);
	g_autoptr(Binary) binary = fd < 0 ? NULL : binary_open_fd(fd, path, NULL);
	struct stat status;
	if (!binary || fstat(fd, &status) != 0)
		return true;
	remove_plantings(probes, true);
	Planting planting = { pid, status.st_dev, status.st_ino, NULL };
	g_autoptr(GoTable) table = is_planted(probes, &planting) ? NULL : go_table_read(binary);
	if (!table)
		return true;

	Uprobe found[G_N_ELEMENTS(SITES)];
	size_t count = 0;
	for (size_t i = 0; i < G_N_ELEMENTS(SITES); i++) {
		if (find_probe(binary, table, i, &found[count]))
			count++;
		else if (SITES[i].is_vital)
			return fail(error, "%s is of an unknown version of Go, which lacks %s", path,
			            SITES[i].function);
	}
	planting.links = g_array_new(FALSE, FALSE, sizeof(int));
	bool planted = planter_plant(probes->planter, fd, found, count, pid, planting.links, error);
	if (!planted)
		planter_remove(probes->planter, planting.links);
	g_array_append_val(probes->plantings, planting);
	return planted;
}

bool goroutine_probes_await(GoroutineProbes *probes, int32_t pid, const char *program, GError **error)
{
	g_autofree char *path = g_find_program_in_path(program);
	return !path || plant(probes, pid, open_regular_file(-1, path), path, error);
}

bool goroutine_probes_see_mapping(GoroutineProbes *probes, int32_t pid, const CodeRegion *region, GError **error)
{
	const CodeModule *module = region->module;
	if (!module->runtime)
		return true;
	int fd = procfs_open_mapped(pid, region->start, region->end, module->path);
	return plant(probes, pid, fd >= 0 ? fd : open_regular_file(module->root_fd, module->path), module->path, error);
}
