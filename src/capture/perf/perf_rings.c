#include "capture/perf/perf_rings.h"

#include "base/units.h"
#include "os/processors.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
	PAGE = 4096,
	MIN_PAGES = 8,
	LEAST_SAMPLES_IN_A_RING = 16,
};

typedef struct {
	int cpu;
	int fd;
	struct perf_event_mmap_page *control;
} Ring;

typedef struct {
	int64_t time_ns;
	uint32_t offset;
	uint16_t cpu;
} Entry;

typedef struct {
	int32_t pid;
	int32_t tid;
	int64_t time_ns;
} Origin;

struct PerfRings {
	struct perf_event_attr attr;
	size_t size; /* Of each ring. */
	guint count;
	Ring *rings;
	GArray *fds;
	GByteArray *copied;
	GArray *entries;
};

int perf_open(const struct perf_event_attr *attr, int32_t tid, int cpu)
{
	struct perf_event_attr sized = *attr;
	sized.size = sizeof sized;
	return (int)syscall(SYS_perf_event_open, &sized, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/* Each ring hangs on an idle event of our own, so it is there before the target is and outlives its threads. */
static bool open_rings(PerfRings *rings, GError **error)
{
	const struct perf_event_attr idle = { .type = PERF_TYPE_SOFTWARE,
		                              .config = PERF_COUNT_SW_DUMMY,
		                              .disabled = 1,
		                              .exclude_kernel = 1,
		                              .use_clockid = 1,
		                              .clockid = CLOCK_MONOTONIC,
		                              .watermark = 1,
		                              .wakeup_watermark = UINT32_MAX };
	g_autoptr(GArray) cpus = processors_online();
	rings->rings = g_new0(Ring, cpus->len);
	for (guint i = 0; i < cpus->len; i++) {
		Ring ring = { .cpu = g_array_index(cpus, int, i) };
		ring.fd = perf_open(&idle, 0, ring.cpu);
		if (ring.fd < 0)
			return fail_errno(error, "cannot open a perf event");
		g_array_append_val(rings->fds, ring.fd);
		rings->rings[rings->count++] = ring;
	}
	return true;
}

static void unmap_rings(PerfRings *rings)
{
	for (Ring *ring = rings->rings; ring < rings->rings + rings->count && ring->control; ring++)
		munmap(g_steal_pointer(&ring->control), PAGE + rings->size);
}

static bool map_all(PerfRings *rings)
{
	for (Ring *ring = rings->rings; ring < rings->rings + rings->count; ring++) {
		void *memory = mmap(NULL, PAGE + rings->size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
		if (memory == MAP_FAILED)
			return false;
		ring->control = memory;
	}
	return true;
}

/* The user's other profilers share the allowance of locked memory, so only trying tells how much of it is left. */
static bool share_locked_memory(PerfRings *rings, unsigned pages, GError **error)
{
	int reason = 0;
	for (; pages >= MIN_PAGES; pages /= 2) {
		rings->size = (size_t)pages * PAGE;
		if (map_all(rings))
			return true;
		reason = errno;
		unmap_rings(rings);
	}
	return fail(
		error,
		"cannot lock even %d KiB for each of %u CPUs: %s. End your other profilers, or raise 'ulimit -l' or "
		"kernel.perf_event_mlock_kb",
		(MIN_PAGES + 1) * PAGE >> 10, rings->count, g_strerror(reason));
}

PerfRings *perf_rings_new(struct perf_event_attr attr, unsigned pages, GError **error)
{
	attr.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr.inherit = attr.mmap = attr.mmap2 = attr.build_id = attr.comm = attr.comm_exec = attr.task = 1;
	attr.sample_id_all = attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC;

	g_autoptr(PerfRings) rings = g_new(PerfRings, 1);
	*rings = (PerfRings){ .attr = attr,
		              .fds = g_array_new(FALSE, FALSE, sizeof(int)),
		              .copied = g_byte_array_new(),
		              .entries = g_array_new(FALSE, FALSE, sizeof(Entry)) };
	if (!open_rings(rings, error) || !share_locked_memory(rings, pages, error))
		return NULL;
	rings->attr.sample_stack_user = MIN(attr.sample_stack_user, rings->size / LEAST_SAMPLES_IN_A_RING);
	return g_steal_pointer(&rings);
}

void perf_rings_free(PerfRings *rings)
{
	unmap_rings(rings);
	for (guint i = 0; i < rings->fds->len; i++)
		close(g_array_index(rings->fds, int, i));
	g_array_unref(rings->fds);
	g_array_unref(rings->entries);
	g_byte_array_unref(rings->copied);
	g_free(rings->rings);
	g_free(rings);
}

int64_t perf_rings_patience_ns(const PerfRings *rings)
{
	enum {
		SAFETY_FACTOR = 3
	};
	const struct perf_event_attr *attr = &rings->attr;
	return attr->sample_stack_user
	               ? MAX((int64_t)(rings->size / attr->sample_stack_user * attr->sample_period / SAFETY_FACTOR),
	                     NS_PER_MS)
	               : INT64_MAX;
}

bool perf_rings_follow(PerfRings *rings, int32_t tid, bool from_exec, GError **error)
{
	rings->attr.disabled = rings->attr.enable_on_exec = from_exec;
	for (const Ring *ring = rings->rings; ring < rings->rings + rings->count; ring++) {
		int fd = perf_open(&rings->attr, tid, ring->cpu);
		if (fd < 0 && (errno == ESRCH || errno == ENODEV))
			continue;
		if (fd < 0)
			return fail_errno(error, "cannot open a perf event on thread %d", tid);
		g_array_append_val(rings->fds, fd);
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
			return fail_errno(error, "cannot share a perf ring");
	}
	return true;
}

static void copy_out(PerfRings *rings, const Ring *ring, uint64_t position, size_t size)
{
	const uint8_t *bytes = (const uint8_t *)ring->control + PAGE;
	size_t offset = position & (rings->size - 1), before_wrap = MIN(size, rings->size - offset);
	g_byte_array_append(rings->copied, bytes + offset, before_wrap);
	g_byte_array_append(rings->copied, bytes, size - before_wrap);
}

/* A sample begins with its origin, and any other record ends with it. */
static PerfRecord parse_record(const uint8_t *bytes)
{
	const struct perf_event_header *header = (const void *)bytes;
	Cursor rest = cursor_over(header + 1, header->size - sizeof *header), body = { 0 };
	Origin origin;
	if (header->type != PERF_RECORD_SAMPLE)
		body = cursor_take(&rest, cursor_left(&rest) - sizeof origin);
	cursor_copy(&rest, &origin, sizeof origin);
	return (PerfRecord){ header->type,
		             header->misc,
		             0,
		             origin.pid,
		             origin.tid,
		             origin.time_ns,
		             header->type == PERF_RECORD_SAMPLE ? rest : body };
}

static void collect(PerfRings *rings, const Ring *ring, int64_t horizon_ns)
{
	uint64_t position = ring->control->data_tail,
		 head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	while (position < head) {
		const struct perf_event_header *header =
			(const void *)((const uint8_t *)ring->control + PAGE + (position & (rings->size - 1)));
		Entry entry = { .offset = rings->copied->len, .cpu = ring->cpu };
		copy_out(rings, ring, position, header->size);
		entry.time_ns = parse_record(rings->copied->data + entry.offset).time_ns;
		if (entry.time_ns > horizon_ns)
			break;
		g_array_append_val(rings->entries, entry);
		position += header->size;
	}
	__atomic_store_n(&ring->control->data_tail, position, __ATOMIC_RELEASE);
}

static int compare_entries(const void *a, const void *b)
{
	return COMPARE(((const Entry *)a)->time_ns, ((const Entry *)b)->time_ns);
}

void perf_rings_drain(PerfRings *rings, int64_t horizon_ns, PerfVisitor visit, void *data)
{
	for (guint i = 0; i < rings->count; i++)
		collect(rings, &rings->rings[i], horizon_ns);
	g_array_sort(rings->entries, compare_entries);
	for (guint i = 0; i < rings->entries->len; i++) {
		const Entry *entry = &g_array_index(rings->entries, Entry, i);
		PerfRecord record = parse_record(rings->copied->data + entry->offset);
		record.cpu = entry->cpu;
		visit(&record, data);
	}
	g_array_set_size(rings->entries, 0);
	g_byte_array_set_size(rings->copied, 0);
}
