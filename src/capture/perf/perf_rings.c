#include "capture/perf/perf_rings.h"

#include "base/units.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
	PAGE = 4096,
	MIN_PAGES = 8
};

typedef struct {
	int fd;
	struct perf_event_mmap_page *control;
	size_t size;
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
	unsigned pages;
	int cpu_count;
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

PerfRings *perf_rings_new(struct perf_event_attr attr, unsigned pages)
{
	attr.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr.inherit = attr.mmap = attr.mmap2 = attr.build_id = attr.comm = attr.comm_exec = attr.task = 1;
	attr.sample_id_all = attr.use_clockid = attr.watermark = 1;
	attr.clockid = CLOCK_MONOTONIC;
	attr.wakeup_watermark = UINT32_MAX;

	PerfRings *rings = g_new(PerfRings, 1);
	int cpu_count = libbpf_num_possible_cpus();
	*rings = (PerfRings){ attr,
		              pages,
		              cpu_count,
		              g_new0(Ring, MAX(cpu_count, 1)),
		              g_array_new(FALSE, FALSE, sizeof(int)),
		              g_byte_array_new(),
		              g_array_new(FALSE, FALSE, sizeof(Entry)) };
	return rings;
}

void perf_rings_free(PerfRings *rings)
{
	for (int cpu = 0; cpu < rings->cpu_count; cpu++)
		if (rings->rings[cpu].control)
			munmap(rings->rings[cpu].control, PAGE + rings->rings[cpu].size);
	for (guint i = 0; i < rings->fds->len; i++)
		close(g_array_index(rings->fds, int, i));
	g_array_unref(rings->fds);
	g_array_unref(rings->entries);
	g_byte_array_unref(rings->copied);
	g_free(rings->rings);
	g_free(rings);
}

static bool connect_ring(PerfRings *rings, Ring *ring, int fd, GError **error)
{
	if (ring->control)
		return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 ||
		       fail_errno(error, "cannot share a perf ring");
	for (; rings->pages >= MIN_PAGES; rings->pages /= 2) {
		size_t size = (size_t)rings->pages * PAGE;
		void *memory = mmap(NULL, PAGE + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
		if (memory != MAP_FAILED) {
			*ring = (Ring){ fd, memory, size };
			return true;
		}
	}
	return fail(error, "cannot map a perf ring: %s; raise 'ulimit -l'", g_strerror(errno));
}

bool perf_rings_follow(PerfRings *rings, int32_t tid, bool from_exec, GError **error)
{
	rings->attr.disabled = rings->attr.enable_on_exec = from_exec;
	for (int cpu = 0; cpu < rings->cpu_count; cpu++) {
		int fd = perf_open(&rings->attr, tid, cpu);
		if (fd < 0 && (errno == ESRCH || errno == ENODEV))
			continue;
		if (fd < 0)
			return fail_errno(error, "cannot open a perf event on thread %d", tid);
		g_array_append_val(rings->fds, fd);
		if (!connect_ring(rings, &rings->rings[cpu], fd, error))
			return false;
	}
	return true;
}

static void copy_out(const Ring *ring, uint64_t position, size_t size, GByteArray *out)
{
	const uint8_t *bytes = (const uint8_t *)ring->control + PAGE;
	size_t offset = position & (ring->size - 1), before_wrap = MIN(size, ring->size - offset);
	g_byte_array_append(out, bytes + offset, before_wrap);
	g_byte_array_append(out, bytes, size - before_wrap);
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

static void collect(PerfRings *rings, int cpu, int64_t horizon_ns)
{
	const Ring *ring = &rings->rings[cpu];
	uint64_t position = ring->control->data_tail,
		 head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	while (position < head) {
		const struct perf_event_header *header =
			(const void *)((const uint8_t *)ring->control + PAGE + (position & (ring->size - 1)));
		Entry entry = { .offset = rings->copied->len, .cpu = cpu };
		copy_out(ring, position, header->size, rings->copied);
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
	for (int cpu = 0; cpu < rings->cpu_count; cpu++)
		if (rings->rings[cpu].control)
			collect(rings, cpu, horizon_ns);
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
