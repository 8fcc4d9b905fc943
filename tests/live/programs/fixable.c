/*
 * Usage: fixable SCENE FUNCTION PERCENT
 * Runs a scene with that much of one function's work left out, and prints how long it took. A prediction from a
 * recording of the whole work can be set against that.
 */
#include "program.h"

#include <fcntl.h>
#include <regex.h>
#include <semaphore.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>

static const char *fixed_function;
static int fixed_percent;

#define LEFT(amount) (strcmp(__func__, fixed_function) ? (amount) : (amount) * (100 - fixed_percent) / 100)
#define REPEAT(times) for (long left_ = LEFT(times); left_--;)
/* Counts loops and not time, so that the work stays the same under a profiler that pauses the thread. */
#define WORKER(name)                                                                                                   \
	static FRAME void name(long units)                                                                             \
	{                                                                                                              \
		uint64_t value = 1;                                                                                    \
		REPEAT(units * 250)                                                                                    \
		{                                                                                                      \
			value = value * value + 3;                                                                     \
			__asm__ volatile("imul %0, %0; imul %0, %0" : "+r"(value));                                    \
		}                                                                                                      \
	}

/* A unit is about a microsecond. */
WORKER(prepare)
WORKER(render)
WORKER(compile)
WORKER(combine)

static int scratch;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t filled, emptied;
static int next_job;

static void run_threads(int count, void *(*body)(void *))
{
	pthread_t threads[8];
	for (long i = 0; i < count; i++)
		threads[i] = start_thread("worker", body, (void *)i);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static FRAME void sync_records(void)
{
	REPEAT(4)
	require(pwrite(scratch, "record", 6, 0) == 6 && !fsync(scratch), "fsync");
}

static FRAME void write_fields(void)
{
	REPEAT(2000)
	require(pwrite(scratch, "12,", 3, 0) == 3, "write");
}

static FRAME void stamp_lines(void)
{
	time_t now = 1000000000;
	REPEAT(1000)
	require(localtime(&now) != NULL, "localtime");
}

static FRAME void scan_numbers(void)
{
	static char text[200000];
	if (!*text)
		memset(mempcpy(text, "1", 1), ' ', sizeof text - 2);
	int number;
	REPEAT(600)
	require(sscanf(text, "%d", &number) == 1, "sscanf");
}

static FRAME void map_buffers(void)
{
	REPEAT(4)
	{
		char *buffer = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		require(buffer != MAP_FAILED, "mmap");
		munmap(memset(buffer, 1, 1 << 20), 1 << 20);
	}
}

static FRAME void run_hooks(void)
{
	REPEAT(2)
	{
		pid_t child = fork();
		if (!child)
			_exit(execl("/bin/true", "true", NULL));
		waitpid(child, NULL, 0);
	}
}

static FRAME void await_reply(void)
{
	if (LEFT(2000))
		usleep(LEFT(2000));
}

static FRAME void compile_patterns(void)
{
	regex_t pattern;
	REPEAT(100)
	{
		require(!regcomp(&pattern, "(key|token)=[a-z0-9]{8,16}", REG_EXTENDED), "regcomp");
		regfree(&pattern);
	}
}

static void one_thread(void (*costly)(void))
{
	for (int i = 0; i < 120; i++) {
		prepare(1000);
		costly();
	}
}

static void *log_stage(void *is_writer)
{
	for (int i = 0; i < 150; i++) {
		if (!is_writer)
			render(1000);
		sem_wait(is_writer ? &filled : &emptied);
		sem_post(is_writer ? &emptied : &filled);
		if (is_writer)
			compile_patterns();
	}
	return NULL;
}

static void *take_turns(void *unused)
{
	for (int i = 0; i < 45; i++) {
		render(2000);
		pthread_mutex_lock(&mutex);
		await_reply();
		pthread_mutex_unlock(&mutex);
	}
	return unused;
}

static void *share_cache(void *unused)
{
	char path[32];
	snprintf(path, sizeof path, "/proc/self/fd/%d", scratch);
	int own = open(path, O_RDWR);
	for (int i = 0; i < 40; i++) {
		prepare(1500);
		require(!flock(own, LOCK_EX), "flock");
		compile(4000);
		flock(own, LOCK_UN);
	}
	return unused;
}

static void *work_in_phases(void *index)
{
	for (int i = 0; i < 30; i++) {
		index ? render(10000) : prepare(7000);
		pthread_barrier_wait(&barrier);
		if (!index)
			combine(4000);
		pthread_barrier_wait(&barrier);
	}
	return NULL;
}

static void *take_jobs(void *unused)
{
	for (int job; (job = __atomic_fetch_add(&next_job, 1, __ATOMIC_RELAXED)) < 250;) {
		job ? render(2000) : combine(250000);
	}
	return unused;
}

static void play(const char *scene)
{
	static const struct {
		const char *name;
		void (*costly)(void);
		void *(*body)(void *);
		int threads;
	} scenes[] = {
		{ "fsync", sync_records },
		{ "writes", write_fields },
		{ "localtime", stamp_lines },
		{ "sscanf", scan_numbers },
		{ "faults", map_buffers },
		{ "fork", run_hooks },
		{ "sleep", await_reply },
		{ "queue", NULL, log_stage, 2 },
		{ "mutex", NULL, take_turns, 4 },
		{ "flock", NULL, share_cache, 3 },
		{ "barrier", NULL, work_in_phases, 2 },
		{ "pool", NULL, take_jobs, 2 },
	};
	size_t i = 0;
	while (strcmp(scenes[i].name, scene) != 0)
		require(++i < sizeof scenes / sizeof *scenes, "no such scene");
	if (scenes[i].costly)
		one_thread(scenes[i].costly);
	else
		run_threads(scenes[i].threads, scenes[i].body);
}

int main(int argc, char **argv)
{
	require(argc == 4, "usage");
	fixed_function = argv[2];
	fixed_percent = atoi(argv[3]);
	scratch = open(".", O_TMPFILE | O_RDWR, 0600);
	require(scratch >= 0 && !unsetenv("TZ"), "open");
	pthread_barrier_init(&barrier, NULL, 2);
	sem_init(&filled, 0, 0);
	sem_init(&emptied, 0, 4);

	long elapsed_ns = 0;
	MEASURE(elapsed_ns, play(argv[1]));
	printf("{\"elapsed_ns\": %ld}\n", elapsed_ns);
}
