#include "record/counters.h"

#include "base/text.h"
#include "capture/bpf/shared.h"
#include "capture/perf/perf_rings.h"
#include "capture/privileges.h"
#include "os/processors.h"
#include "record/calibration_store.h"
#include "trace/counter_properties.h"

#include <errno.h>
#include <unistd.h>

enum {
	BEST_PRECISION = 3,
};

#define READ_MISSES(cache) ((cache) | PERF_COUNT_HW_CACHE_OP_READ << 8 | PERF_COUNT_HW_CACHE_RESULT_MISS << 16)

/* The names are perf's. */
static const struct {
	const char *name;
	uint32_t type;
	uint64_t config;
} known_events[] = {
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES },
	{ "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
	{ "stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND },
	{ "stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND },
	{ "L1-dcache-load-misses", PERF_TYPE_HW_CACHE, READ_MISSES(PERF_COUNT_HW_CACHE_L1D) },
	{ "L1-icache-load-misses", PERF_TYPE_HW_CACHE, READ_MISSES(PERF_COUNT_HW_CACHE_L1I) },
	{ "LLC-load-misses", PERF_TYPE_HW_CACHE, READ_MISSES(PERF_COUNT_HW_CACHE_LL) },
	{ "dTLB-load-misses", PERF_TYPE_HW_CACHE, READ_MISSES(PERF_COUNT_HW_CACHE_DTLB) },
	{ "iTLB-load-misses", PERF_TYPE_HW_CACHE, READ_MISSES(PERF_COUNT_HW_CACHE_ITLB) },
	{ "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ "task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
	{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN },
	{ "major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ },
};

static bool identify(const char *name, struct perf_event_attr *attr, GError **error)
{
	const char *names[G_N_ELEMENTS(known_events) + 1] = { NULL };
	for (size_t i = 0; i < G_N_ELEMENTS(known_events); i++) {
		names[i] = known_events[i].name;
		if (g_str_equal(name, names[i])) {
			attr->type = known_events[i].type;
			attr->config = known_events[i].config;
			return true;
		}
	}
	guint64 code;
	if (name[0] == 'r' && g_ascii_string_to_unsigned(name + 1, 16, 0, G_MAXUINT64, &code, NULL)) {
		attr->type = PERF_TYPE_RAW;
		attr->config = code;
		return true;
	}
	g_autofree char *hint = text_suggest(name, names, G_N_ELEMENTS(known_events));
	g_autofree char *all = g_strjoinv(", ", (char **)names);
	return fail_usage(error, "'%s' is not an event.%s\nThe events are %s, and raw codes such as r00c0.", name, hint,
	                  all);
}

/* Leaves the reason for a refusal in errno. */
static bool opens(struct perf_event_attr attr)
{
	attr.disabled = 1;
	int fd = perf_open(&attr, 0, -1);
	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

static bool has_pmu(void)
{
	return opens((struct perf_event_attr){ .size = sizeof(struct perf_event_attr),
	                                       .type = PERF_TYPE_HARDWARE,
	                                       .config = PERF_COUNT_HW_CPU_CYCLES,
	                                       .exclude_kernel = 1 });
}

static bool explain_refusal(const Counter *counter, int reason, GError **error)
{
	if (reason == EACCES || reason == EPERM) {
		g_autofree char *fix = privileges_fix();
		g_set_error(error, WHYSLOW_ERROR, ERROR_PERMISSION, "not permitted to sample '%s'.\n%s", counter->name,
		            fix);
		return false;
	}
	if (counter->attrs->type != PERF_TYPE_SOFTWARE && !has_pmu())
		return fail(error,
		            "cannot count '%s': this machine has no hardware counters (PMU), as is usual in a virtual "
		            "machine. Timer samples need none, and neither do software events such as page-faults",
		            counter->name);
	if (reason == ENOENT || reason == EOPNOTSUPP)
		return fail(error, "this processor cannot sample '%s'", counter->name);
	return fail(error, "cannot sample '%s' %llu times a second: %s", counter->name, counter->attrs->sample_freq,
	            g_strerror(reason));
}

/* Keeps the event at the best precision that it has. Leaves the reason for a refusal in errno. */
static bool add_pmu(Counter *counter, struct perf_event_attr attr)
{
	/* Software events accept any precision, and ignore it. */
	for (attr.precise_ip = attr.type == PERF_TYPE_SOFTWARE ? 0 : BEST_PRECISION; !opens(attr); attr.precise_ip--)
		if (!attr.precise_ip)
			return false;
	counter->attrs[counter->pmu_count++] = attr;
	return true;
}

static struct perf_event_attr on_pmu(struct perf_event_attr attr, const CorePmu *pmu)
{
	if (attr.type == PERF_TYPE_RAW)
		attr.type = pmu->type;
	else
		attr.config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
	return attr;
}

static bool probe(Counter *counter, const GArray *pmus, GError **error)
{
	const struct perf_event_attr generic = counter->attrs[0];
	if (!pmus->len || generic.type == PERF_TYPE_SOFTWARE)
		return add_pmu(counter, generic) || explain_refusal(counter, errno, error);
	int reason = 0;
	for (guint i = 0; i < pmus->len; i++) {
		const CorePmu *pmu = &g_array_index(pmus, CorePmu, i);
		if (counter->pmu_count == COUNTER_MAX_PMUS || !add_pmu(counter, on_pmu(generic, pmu))) {
			reason = errno;
			g_strlcpy(counter->lacking_pmu, pmu->name, sizeof counter->lacking_pmu);
		}
	}
	return counter->pmu_count || explain_refusal(counter, reason, error);
}

static bool add_counter(GArray *counters, const char *name, unsigned frequency_hz, GError **error)
{
	Counter counter = { .attrs = { { .size = sizeof *counter.attrs, .freq = 1, .sample_freq = frequency_hz } } };
	if (!identify(name, counter.attrs, error))
		return false;
	g_strlcpy(counter.name, name, sizeof counter.name);
	for (guint i = 0; i < counters->len; i++)
		if (g_str_equal(g_array_index(counters, Counter, i).name, counter.name))
			return fail_usage(error, "the event '%s' is named twice", name);
	if (counters->len == RAW_MAX_COUNTERS)
		return fail_usage(error, "at most %d events can be recorded at once", RAW_MAX_COUNTERS);
	g_array_append_val(counters, counter);
	return true;
}

GArray *counters_parse(const char *list, unsigned frequency_hz, GError **error)
{
	g_autoptr(GArray) counters = g_array_new(FALSE, FALSE, sizeof(Counter));
	g_auto(GStrv) names = g_strsplit(list, ",", -1);
	if (!names[0]) {
		fail_usage(error, "--event needs a list such as cycles,instructions");
		return NULL;
	}
	for (char **name = names; *name; name++)
		if (!add_counter(counters, g_strstrip(*name), frequency_hz, error))
			return NULL;
	g_autoptr(GArray) pmus = processors_hybrid_pmus();
	for (guint i = 0; i < counters->len; i++)
		if (!probe(&g_array_index(counters, Counter, i), pmus, error))
			return NULL;
	return g_steal_pointer(&counters);
}

static unsigned precision_of(const Counter *counter)
{
	const struct perf_event_attr *attr = counter->attrs;
	/* The kernel counts a fault with the registers of the faulting instruction. */
	if (attr->type == PERF_TYPE_SOFTWARE)
		return attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK
		               ? 0
		               : BEST_PRECISION;
	unsigned least = BEST_PRECISION;
	for (unsigned pmu = 0; pmu < counter->pmu_count; pmu++)
		least = MIN(least, (unsigned)attr[pmu].precise_ip);
	return least;
}

void counters_describe(const GArray *counters, TraceWriter *writer)
{
	for (guint i = 0; i < counters->len; i++) {
		const Counter *counter = &g_array_index(counters, Counter, i);
		g_autofree char *name_key = g_strdup_printf(PROPERTY_COUNTER_NAME, i);
		g_autofree char *precision_key = g_strdup_printf(PROPERTY_COUNTER_PRECISION, i);
		g_autofree char *lack_key = g_strconcat(PROPERTY_LIMITATION "counter_", counter->name, NULL);
		trace_writer_set_property(writer, name_key, "%s", counter->name);
		trace_writer_set_property(writer, precision_key, "%u", precision_of(counter));
		if (*counter->lacking_pmu)
			trace_writer_set_property(
				writer, lack_key,
				"The %s cores cannot count %s, so what ran on them is missing from that counter.",
				counter->lacking_pmu, counter->name);
	}
	unsigned skid_cycles = counters->len ? calibration_store_load() : 0;
	if (skid_cycles)
		trace_writer_set_property(writer, PROPERTY_SKID_CYCLES, "%u", skid_cycles);
}
