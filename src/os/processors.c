#include "os/processors.h"

#include <unistd.h>

#define PMU_FOLDER "/sys/bus/event_source/devices"

GArray *processors_online(void)
{
	g_autofree char *list = NULL;
	if (!g_file_get_contents("/sys/devices/system/cpu/online", &list, NULL, NULL))
		list = g_strdup_printf("0-%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);
	GArray *cpus = g_array_new(FALSE, FALSE, sizeof(int));
	for (char *at = list; g_ascii_isdigit(*at); at += *at == ',') {
		int cpu = (int)g_ascii_strtoll(at, &at, 10);
		for (int last = *at == '-' ? (int)g_ascii_strtoll(at + 1, &at, 10) : cpu; cpu <= last; cpu++)
			g_array_append_val(cpus, cpu);
	}
	return cpus;
}

static char *read_pmu_file(const char *pmu, const char *name)
{
	g_autofree char *path = g_build_filename(PMU_FOLDER, pmu, name, NULL);
	char *text = NULL;
	return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

static int compare_pmus(const void *a, const void *b)
{
	return strcmp(((const CorePmu *)a)->name, ((const CorePmu *)b)->name);
}

GArray *processors_hybrid_pmus(void)
{
	GArray *pmus = g_array_new(FALSE, FALSE, sizeof(CorePmu));
	g_autoptr(GDir) folder = g_dir_open(PMU_FOLDER, 0, NULL);
	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		/* Only the PMU of a kind of core has `cpus`. Those outside the cores have `cpumask`. */
		g_autofree char *cpus = read_pmu_file(name, "cpus"), *type = read_pmu_file(name, "type");
		CorePmu pmu = { .type = g_ascii_strtoull(type, NULL, 10) };
		g_strlcpy(pmu.name, name, sizeof pmu.name);
		if (g_ascii_isdigit(*cpus) && !g_str_equal(name, "cpu"))
			g_array_append_val(pmus, pmu);
	}
	g_array_sort(pmus, compare_pmus);
	return pmus;
}
