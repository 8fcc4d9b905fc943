#include "record/markers/coverage.h"

#include "base/units.h"
#include "os/procfs.h"

#include <poll.h>
#include <sys/pidfd.h>
#include <unistd.h>

/* How many of a file's probes are in place, in one process or in all. */
typedef struct {
	guint count;
	GArray *links;
} Planting;

typedef struct {
	uint16_t number;
	guint site_count; /* Of the file's sites, those that `probes` accounts for. */
	GArray *probes;   /* Uprobe, with the site's index as the cookie. */
	Planting everywhere;
} ProbedFile;

typedef struct {
	int32_t pid;
	int pidfd;
	GHashTable *files; /* MarkedFile to Planting. */
	bool has_points;
} Process;

struct Coverage {
	MarkerHooks *hooks;
	const Target *target;
	GHashTable *probed;    /* MarkedFile to ProbedFile. */
	GHashTable *processes; /* By id. */
	guint site_count;
};

static void planting_clear(Coverage *coverage, Planting *planting)
{
	if (planting->links)
		planter_remove(coverage->hooks->planter, planting->links);
	g_clear_pointer(&planting->links, g_array_unref);
}

static gboolean drop_planting(G_GNUC_UNUSED void *file, void *planting, void *coverage)
{
	planting_clear(coverage, planting);
	return TRUE;
}

static gboolean drop_process(G_GNUC_UNUSED void *pid, void *value, void *coverage)
{
	Process *process = value;
	g_hash_table_foreach_remove(process->files, drop_planting, coverage);
	g_hash_table_unref(process->files);
	close(process->pidfd);
	return TRUE;
}

static gboolean drop_if_ended(void *pid, void *value, void *coverage)
{
	const Process *process = value;
	return poll(&(struct pollfd){ .fd = process->pidfd, .events = POLLIN }, 1, 0) > 0 &&
	       drop_process(pid, value, coverage);
}

static gboolean drop_file(G_GNUC_UNUSED void *file, void *value, void *coverage)
{
	ProbedFile *probed = value;
	planting_clear(coverage, &probed->everywhere);
	g_array_unref(probed->probes);
	return TRUE;
}

Coverage *coverage_new(MarkerHooks *hooks, const Target *target)
{
	Coverage *coverage = g_new(Coverage, 1);
	*coverage = (Coverage){ hooks, target, g_hash_table_new_full(NULL, NULL, NULL, g_free),
		                g_hash_table_new_full(NULL, NULL, NULL, g_free), 0 };
	return coverage;
}

void coverage_free(Coverage *coverage)
{
	g_hash_table_foreach_remove(coverage->processes, drop_process, coverage);
	g_hash_table_foreach_remove(coverage->probed, drop_file, coverage);
	g_hash_table_unref(coverage->processes);
	g_hash_table_unref(coverage->probed);
	g_free(coverage);
}

void coverage_add(Coverage *coverage, int32_t pid, MarkedFile *file)
{
	void *key = GINT_TO_POINTER(pid);
	Process *process = g_hash_table_lookup(coverage->processes, key);
	if (!file)
		return;
	if (!process || drop_if_ended(key, process, coverage)) {
		g_hash_table_remove(coverage->processes, key);
		int pidfd = pidfd_open(pid, 0);
		if (pidfd < 0)
			return;
		process = g_new(Process, 1);
		*process = (Process){ pid, pidfd, g_hash_table_new_full(NULL, NULL, NULL, g_free), false };
		g_hash_table_insert(coverage->processes, key, process);
	}
	process->has_points |= file->has_points;
	if (!g_hash_table_contains(process->files, file))
		g_hash_table_insert(process->files, file, g_new0(Planting, 1));
}

static bool is_program_of_stranger(const Coverage *coverage, const MarkedFile *file)
{
	g_autoptr(GArray) family = target_processes(coverage->target), users = procfs_processes_running(file->fd);
	for (guint user = 0; user < users->len; user++) {
		int32_t pid = g_array_index(users, int32_t, user);
		bool is_stranger = !g_hash_table_contains(coverage->processes, GINT_TO_POINTER(pid));
		for (guint i = 0; is_stranger && i < family->len; i++)
			is_stranger = g_array_index(family, int32_t, i) != pid;
		if (is_stranger)
			return true;
	}
	return false;
}

static ProbedFile *probed_file(Coverage *coverage, MarkedFile *file, GError **error)
{
	ProbedFile *probed = g_hash_table_lookup(coverage->probed, file);
	guint number = g_hash_table_size(coverage->probed);
	if (probed)
		return probed;
	if (number == MAX_MARKED_FILES) {
		fail(error, "more than %d files have the marker", MAX_MARKED_FILES);
		return NULL;
	}
	probed = g_new(ProbedFile, 1);
	*probed = (ProbedFile){ .number = number, .probes = g_array_new(FALSE, FALSE, sizeof(Uprobe)) };
	g_hash_table_insert(coverage->probed, file, probed);
	coverage->hooks->is_confined[number] = file->is_system_library || is_program_of_stranger(coverage, file);
	return probed;
}

/* The probe that is planted last acts first. So, too, no call begins before its exits can be seen. */
static int compare_sites(const void *left, const void *right)
{
	const MarkerSite *a = left, *b = right;
	return COMPARE(b->action.role, a->action.role) ?: COMPARE(a->elf_address, b->elf_address);
}

static bool is_repeat(const MarkerSite *sites, guint index)
{
	const MarkerSite *site = &sites[index];
	for (const MarkerSite *other = sites; other < site; other++)
		if (other->elf_address == site->elf_address && other->action.role == site->action.role &&
		    other->action.point == site->action.point && other->action.condition == site->action.condition)
			return true;
	return false;
}

static bool register_sites(Coverage *coverage, const MarkedFile *file, ProbedFile *probed, GError **error)
{
	MarkerSite *sites = (MarkerSite *)file->sites->data;
	guint new_count = file->sites->len - probed->site_count;
	if (coverage->site_count + new_count > MAX_MARKER_SITES)
		return fail(error, "the marker needs more than %d probes; give a more exact name", MAX_MARKER_SITES);
	qsort(sites + probed->site_count, new_count, sizeof *sites, compare_sites);
	for (; probed->site_count < file->sites->len; probed->site_count++) {
		MarkerSite *site = &sites[probed->site_count];
		Uprobe probe = { .semaphore_offset = site->semaphore_offset, .cookie = coverage->site_count };
		if (is_repeat(sites, probed->site_count) ||
		    !binary_file_offset(file->binary, site->elf_address, &probe.file_offset))
			continue;
		site->action.file = probed->number;
		coverage->hooks->sites[coverage->site_count++] = site->action;
		g_array_append_val(probed->probes, probe);
	}
	return true;
}

/* What the kernel refuses is not tried again. */
static bool plant_rest(Coverage *coverage, const MarkedFile *file, const ProbedFile *probed, int32_t pid,
                       Planting *planting, GError **error)
{
	guint count = probed->probes->len - planting->count;
	if (!count)
		return true;
	g_autofree Uprobe *probes =
		g_memdup2(&g_array_index(probed->probes, Uprobe, planting->count), count * sizeof *probes);
	for (guint i = 0; i < count; i++)
		probes[i].cookie = marker_cookie(probes[i].cookie, pid);
	planting->count += count;
	if (!planting->links)
		planting->links = g_array_new(FALSE, FALSE, sizeof(int));
	if (pid)
		*coverage->hooks->wants_forks = true;
	if (planter_plant(coverage->hooks->planter, file->fd, probes, count, pid, planting->links, error))
		return true;
	g_prefix_error(error, "cannot mark %s: ", binary_path(file->binary));
	return false;
}

/* A file that was overwritten in place has other instructions at the old offsets. */
static bool needs_probes(const MarkedFile *file)
{
	return file->sites->len && binary_is_intact(file->binary);
}

bool coverage_plant(Coverage *coverage, int32_t pid, const MarkedFile **late, GError **error)
{
	Process *process = g_hash_table_lookup(coverage->processes, GINT_TO_POINTER(pid));
	*late = NULL;
	if (!process || !process->has_points)
		return true;
	GHashTableIter iterator;
	void *key = NULL, *own = NULL;
	for (g_hash_table_iter_init(&iterator, process->files); g_hash_table_iter_next(&iterator, &key, &own);) {
		MarkedFile *file = key;
		if (!needs_probes(file))
			continue;
		ProbedFile *probed = probed_file(coverage, file, error);
		if (!probed || !register_sites(coverage, file, probed, error))
			return false;
		bool is_confined = coverage->hooks->is_confined[probed->number];
		Planting *planting = is_confined ? own : &probed->everywhere;
		if (file->has_points && !planting->count)
			*late = file;
		if (!plant_rest(coverage, file, probed, is_confined ? pid : 0, planting, error))
			return false;
	}
	return true;
}

/* Both kinds of probe are in place when the flag changes, so no hit is missed or counted twice. */
static bool confine(Coverage *coverage, const MarkedFile *file, ProbedFile *probed, GError **error)
{
	GHashTableIter iterator;
	void *value = NULL;
	bool planted = true;
	for (g_hash_table_iter_init(&iterator, coverage->processes); g_hash_table_iter_next(&iterator, NULL, &value);) {
		const Process *process = value;
		Planting *planting = g_hash_table_lookup(process->files, file);
		if (planting && planted)
			planted = plant_rest(coverage, file, probed, process->pid, planting, error);
	}
	coverage->hooks->is_confined[probed->number] = true;
	planting_clear(coverage, &probed->everywhere);
	return planted;
}

bool coverage_tidy(Coverage *coverage, GError **error)
{
	g_hash_table_foreach_remove(coverage->processes, drop_if_ended, coverage);
	GHashTableIter iterator;
	void *key = NULL, *value = NULL;
	for (g_hash_table_iter_init(&iterator, coverage->probed); g_hash_table_iter_next(&iterator, &key, &value);) {
		const MarkedFile *file = key;
		ProbedFile *probed = value;
		if (!probed->everywhere.links)
			continue;
		if (!needs_probes(file))
			planting_clear(coverage, &probed->everywhere);
		else if (coverage->hooks->has_stranger[probed->number] && !confine(coverage, file, probed, error))
			return false;
	}
	return true;
}
