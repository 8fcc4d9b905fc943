#include "record/markers.h"

#include "base/open_regular.h"
#include "base/text.h"
#include "base/units.h"
#include "record/marker_hooks.h"
#include "record/marker_search.h"

#include <unistd.h>

struct Markers {
	MarkerPoints points;
	MarkerHooks *hooks;
	GArray *sites, *links;
	Binary *binary;
	int fd;
};

static int compare_roles(const void *a, const void *b)
{
	return COMPARE(((const MarkerSite *)b)->action.role, ((const MarkerSite *)a)->action.role);
}

static bool search(Markers *markers, const MarkerRequest *request, GError **error)
{
	g_autofree char *path = request->command ? g_find_program_in_path(request->command[0])
	                                         : g_strdup_printf("/proc/%d/exe", request->pid);
	if (!path)
		return true;
	markers->fd = open_regular_file(-1, path);
	if (!(markers->binary = binary_open(path, error)))
		return false;
	g_autoptr(CallFinder) finder = call_finder_new(markers->binary, -1);
	for (int i = 0; i < MARKER_POINT_COUNT; i++) {
		const MarkerPoint *point = &markers->points.at[i];
		if (!point->name)
			continue;
		PointFinding finding = marker_search(finder, point, i, MATCH_LAST_PART, markers->sites);
		g_free(finding.full_name);
		g_free(finding.other_names);
		if (!finding.match)
			return fail(error, "%s has no %s", path, point->text);
	}
	g_array_sort(markers->sites, compare_roles);
	return markers->sites->len <= MAX_MARKER_SITES || fail(error, "too many probes");
}

Markers *markers_new(const MarkerRequest *request, GError **error)
{
	Markers *markers = g_new0(Markers, 1);
	markers->fd = -1;
	markers->sites = g_array_new(FALSE, FALSE, sizeof(MarkerSite));
	markers->links = g_array_new(FALSE, FALSE, sizeof(int));
	if (marker_points_parse(&markers->points, request->execution, request->begin, request->end, error) &&
	    search(markers, request, error))
		return markers;
	markers_free(markers);
	return NULL;
}

void markers_free(Markers *markers)
{
	g_clear_pointer(&markers->hooks, marker_hooks_free);
	marker_points_clear(&markers->points);
	g_array_unref(markers->sites);
	g_array_unref(markers->links);
	binary_unref(markers->binary);
	close(markers->fd);
	g_free(markers);
}

bool markers_start(Markers *markers, Capture *capture, G_GNUC_UNUSED const Target *target, TraceWriter *writer,
                   GError **error)
{
	if (!(markers->hooks = marker_hooks_new(capture_bpf(capture), &markers->points, NULL, NULL, error)))
		return false;
	capture_lock(capture);
	trace_writer_set_property(writer, PROPERTY_MARKERS, "%s", markers->points.description);
	capture_unlock(capture);
	g_autofree Uprobe *probes = g_new0(Uprobe, markers->sites->len);
	for (guint i = 0; i < markers->sites->len; i++) {
		const MarkerSite *site = &g_array_index(markers->sites, MarkerSite, i);
		markers->hooks->sites[i] = site->action;
		probes[i] = (Uprobe){ 0, site->semaphore_offset, marker_cookie(i, 0) };
		binary_file_offset(markers->binary, site->elf_address, &probes[i].file_offset);
	}
	return !probes ||
	       planter_plant(markers->hooks->planter, markers->fd, probes, markers->sites->len, 0, markers->links, error);
}

void markers_see_mapping(G_GNUC_UNUSED int32_t pid, G_GNUC_UNUSED const CodeRegion *region, G_GNUC_UNUSED void *markers)
{
}

void markers_stop(Markers *markers, G_GNUC_UNUSED TraceWriter *writer)
{
	planter_remove(markers->hooks->planter, markers->links);
}
