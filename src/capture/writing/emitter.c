#include "capture/writing/emitter.h"

#include "base/units.h"
#include "os/clock.h"
#include "os/procfs.h"

#include <malloc.h>
#include <unistd.h>

/* Each generation names its addresses anew. So it lasts for a few windows, unless it is crowded. */
#define SHORTEST_GENERATION_NS NS_PER_S
#define AMPLE_GENERATION_NS (60 * NS_PER_S)

enum {
	WINDOWS_PER_GENERATION = 6,
	BEHIND_BYTES = 24 << 20,
	MAX_QUEUED_BYTES = 48 << 20,
};

typedef struct {
	GPtrArray *batches;
	int64_t horizon_ns;
	size_t size;
} Round;

struct Emitter {
	TraceWriter *writer;
	Modules *modules;
	FrameWriter *frames;
	Transcriber *transcriber;
	EmitterHooks hooks;
	GMutex writer_lock;
	GThread *thread;

	GMutex queue_lock;
	GCond queue_changed;
	GQueue rounds;
	size_t queued_bytes;
	bool stopping;

	int64_t flush_interval_ns;
	int64_t flushed_ns;
	int64_t horizon_ns;
	int64_t stolen_ns;
	bool failed;

	const RingMemory *rings; /* NULL without BPF. */
	int64_t renewed_ns;
};

static void write_clock(Emitter *emitter)
{
	int64_t stolen_ns = procfs_stolen_ns();
	transcriber_write_clock(emitter->transcriber, emitter->horizon_ns, MAX(stolen_ns - emitter->stolen_ns, 0));
	emitter->stolen_ns = stolen_ns;
}

static bool should_renew(const Emitter *emitter)
{
	int64_t age_ns = emitter->horizon_ns - emitter->renewed_ns, memory_ns = emitter->hooks.memory_ns;
	return memory_ns && age_ns >= MAX(memory_ns, SHORTEST_GENERATION_NS) &&
	       (age_ns / WINDOWS_PER_GENERATION >= memory_ns || age_ns >= AMPLE_GENERATION_NS ||
	        transcriber_is_crowded(emitter->transcriber));
}

/* The next renewal keeps only what is described from now on, so the age counts from the present. */
static void renew(Emitter *emitter, TraceCopier *copier)
{
	if (copier)
		transcriber_renew(emitter->transcriber, copier);
	if (emitter->rings)
		ring_memory_forget_descriptions(emitter->rings);
	emitter->renewed_ns = monotonic_ns();
	/* The holes that the old tables leave are seldom the right size for the new ones. */
	malloc_trim(0);
}

static void flush(Emitter *emitter)
{
	g_autoptr(GError) error = NULL;
	write_clock(emitter);
	emitter->flushed_ns = emitter->horizon_ns;
	bool renews = should_renew(emitter);
	if (renews)
		frames_finish(emitter->frames);
	if (!trace_writer_flush(emitter->writer, &error)) {
		emitter->failed = true;
		if (emitter->hooks.failed)
			emitter->hooks.failed(error, emitter->hooks.data);
	} else if (emitter->hooks.flushed) {
		TraceCopier *copier = emitter->hooks.flushed(emitter->horizon_ns, renews, emitter->hooks.data);
		if (renews)
			renew(emitter, copier);
	}
}

static void write_round(Emitter *emitter, const Round *round)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&emitter->writer_lock);
	if (emitter->failed)
		return;
	transcriber_write_round(emitter->transcriber, round->batches);
	emitter->horizon_ns = round->horizon_ns;
	/* The first flush comes early, so that a recorder that is killed at once still leaves a trace. */
	if (!emitter->flushed_ns)
		emitter->flushed_ns = round->horizon_ns - emitter->flush_interval_ns * 9 / 10;
	if (round->horizon_ns - emitter->flushed_ns >= emitter->flush_interval_ns)
		flush(emitter);
}

/* Retires the round before, and waits for the next. NULL at the end. */
static Round *next_round(Emitter *emitter, Round *done)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&emitter->queue_lock);
	if (done) {
		emitter->queued_bytes -= done->size;
		g_cond_broadcast(&emitter->queue_changed);
		g_free(done);
	}
	while (g_queue_is_empty(&emitter->rounds) && !emitter->stopping)
		g_cond_wait(&emitter->queue_changed, &emitter->queue_lock);
	return g_queue_pop_head(&emitter->rounds);
}

static void warm_up_library(const MappedFile *file, bool is_program, void *data)
{
	Emitter *emitter = data;
	if (is_program || (!strstr(file->path, "/libc.so") && !strstr(file->path, "/ld-linux")))
		return;
	const CodeModule *module = modules_open(emitter->modules, file, MODULE_LIBRARY, (int32_t[]){ getpid(), 0 });
	if (module->binary)
		symbolizer_describe(frames_symbolizer(emitter->frames, module),
		                    file->file_offset + module->offset_shift);
}

/* Reads the symbols that nearly every recording needs while the hooks load, and so not at the target's expense. */
static void warm_up(Emitter *emitter)
{
	emitter_lock(emitter);
	frames_set_kernel_symbols(emitter->frames, kernel_symbols_load("/proc/kallsyms"));
	procfs_executable_mappings(getpid(), warm_up_library, emitter);
	emitter_unlock(emitter);
}

static void *run(void *data)
{
	Emitter *emitter = data;
	warm_up(emitter);

	for (Round *round = NULL; (round = next_round(emitter, round));) {
		write_round(emitter, round);
		g_ptr_array_unref(round->batches);
	}

	emitter_lock(emitter);
	write_clock(emitter);
	frames_finish(emitter->frames);
	emitter_unlock(emitter);
	return NULL;
}

Emitter *emitter_new(TraceWriter *writer, Modules *modules, int64_t flush_interval_ns, EmitterHooks hooks)
{
	Emitter *emitter = g_new0(Emitter, 1);
	emitter->writer = writer;
	emitter->modules = modules;
	emitter->frames = frames_new(writer);
	emitter->transcriber = transcriber_new(writer, emitter->frames, hooks.event, hooks.data);
	emitter->hooks = hooks;
	emitter->flush_interval_ns = flush_interval_ns;
	emitter->stolen_ns = procfs_stolen_ns();
	emitter->renewed_ns = monotonic_ns();
	g_mutex_init(&emitter->writer_lock);
	g_mutex_init(&emitter->queue_lock);
	g_cond_init(&emitter->queue_changed);
	emitter->thread = g_thread_new("whyslow-write", run, emitter);
	return emitter;
}

void emitter_use_rings(Emitter *emitter, const RingMemory *rings)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&emitter->writer_lock);
	emitter->rings = rings;
}

void emitter_add_round(Emitter *emitter, GPtrArray *batches, int64_t horizon_ns)
{
	Round *round = g_new(Round, 1);
	*round = (Round){ batches, horizon_ns, sizeof *round };
	for (guint i = 0; i < batches->len; i++)
		round->size += batch_size(batches->pdata[i]);

	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&emitter->queue_lock);
	g_queue_push_tail(&emitter->rounds, round);
	emitter->queued_bytes += round->size;
	g_cond_broadcast(&emitter->queue_changed);
	while (emitter->queued_bytes > MAX_QUEUED_BYTES)
		g_cond_wait(&emitter->queue_changed, &emitter->queue_lock);
}

bool emitter_is_behind(Emitter *emitter)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&emitter->queue_lock);
	return emitter->queued_bytes > BEHIND_BYTES;
}

void emitter_stop(Emitter *emitter)
{
	g_mutex_lock(&emitter->queue_lock);
	emitter->stopping = true;
	g_cond_broadcast(&emitter->queue_changed);
	g_mutex_unlock(&emitter->queue_lock);
	g_clear_pointer(&emitter->thread, g_thread_join);
}

FrameWriter *emitter_lock(Emitter *emitter)
{
	g_mutex_lock(&emitter->writer_lock);
	return emitter->frames;
}

void emitter_unlock(Emitter *emitter)
{
	g_mutex_unlock(&emitter->writer_lock);
}

void emitter_free(Emitter *emitter)
{
	emitter_stop(emitter);
	transcriber_free(emitter->transcriber);
	frames_free(emitter->frames);
	g_mutex_clear(&emitter->writer_lock);
	g_mutex_clear(&emitter->queue_lock);
	g_cond_clear(&emitter->queue_changed);
	g_free(emitter);
}
