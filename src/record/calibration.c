#include "record/calibration.h"

#include "arch/x86_64/flow.h"
#include "base/cursor.h"
#include "base/units.h"
#include "os/clock.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The ring is read once, at the end, and never wraps: when it is full, the kernel drops further samples. */
enum {
	PAGE_BYTES = 4096,
	RING_BYTES = 64 * PAGE_BYTES,
	ITERATIONS_PER_CALL = 10000,
};

typedef struct {
	int fd;
	struct perf_event_mmap_page *page;
} Sampler;

static void sampler_close(Sampler *sampler)
{
	if (sampler->page != MAP_FAILED)
		munmap(sampler->page, PAGE_BYTES + RING_BYTES);
	if (sampler->fd >= 0)
		close(sampler->fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sampler, sampler_close)

static bool sampler_open(Sampler *sampler, const Counter *counter, GError **error)
{
	struct perf_event_attr attr = counter->attrs[0];
	attr.sample_type = PERF_SAMPLE_IP;
	attr.precise_ip = 0;
	attr.exclude_kernel = 1;
	sampler->fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (sampler->fd >= 0)
		sampler->page = mmap(NULL, PAGE_BYTES + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, sampler->fd, 0);
	return sampler->page != MAP_FAILED || fail_errno(error, "cannot sample '%s'", counter->name);
}

/* Spreads the counter's total over the instructions as its samples fell, `shift` places on. Returns their number. */
static uint64_t sampler_spread(const Sampler *sampler, uint64_t total, const Flow *flow, uint32_t shift,
                               double *amounts)
{
	uint64_t head = __atomic_load_n(&sampler->page->data_head, __ATOMIC_ACQUIRE), samples = 0;
	Cursor ring = cursor_over((const uint8_t *)sampler->page + PAGE_BYTES, MIN(head, RING_BYTES));
	while (cursor_left(&ring)) {
		struct perf_event_header header;
		cursor_copy(&ring, &header, sizeof header);
		Cursor record = cursor_take(&ring, header.size - sizeof header);
		uint32_t index = header.type == PERF_RECORD_SAMPLE ? flow_at(flow, cursor_u64(&record)) : FLOW_NONE;
		if (index == FLOW_NONE)
			continue;
		amounts[(index + shift) % flow->count]++;
		samples++;
	}
	for (uint32_t i = 0; samples && i < flow->count; i++)
		amounts[i] *= (double)total / (double)samples;
	return samples;
}

static uint64_t sampler_total(const Sampler *sampler)
{
	uint64_t total;
	return read(sampler->fd, &total, sizeof total) == sizeof total ? total : 0;
}

bool calibration_sample(const CalibrationLoop *loop, const Counter *cycles, const Counter *instructions,
                        int64_t duration_ns, CalibrationSamples *samples, GError **error)
{
	g_autoptr(Flow) flow = flow_recover(loop->start, loop->end - loop->start, (uintptr_t)loop->start);
	g_auto(Sampler) of_cycles = { -1, MAP_FAILED };
	g_auto(Sampler) of_instructions = { -1, MAP_FAILED };
	if (!sampler_open(&of_cycles, cycles, error) || !sampler_open(&of_instructions, instructions, error))
		return false;
	for (int64_t end_ns = monotonic_ns() + duration_ns; monotonic_ns() < end_ns;)
		loop->run(ITERATIONS_PER_CALL);
	uint64_t cycle_total = sampler_total(&of_cycles), instruction_total = sampler_total(&of_instructions);

	*samples = (CalibrationSamples){ flow->count, g_new0(double, flow->count), g_new0(double, flow->count), 0 };
	uint64_t cycle_samples = sampler_spread(&of_cycles, cycle_total, flow, flow->count - 1, samples->cycles);
	uint64_t instruction_samples = sampler_spread(&of_instructions, instruction_total, flow, 0, samples->observed);
	samples->samples = MIN(cycle_samples, instruction_samples);
	return (samples->samples && cycle_total && instruction_total) ||
	       fail(error, "the counters opened but gave no samples; a hypervisor may be withholding their interrupts");
}

void calibration_samples_clear(CalibrationSamples *samples)
{
	g_clear_pointer(&samples->cycles, g_free);
	g_clear_pointer(&samples->observed, g_free);
}
