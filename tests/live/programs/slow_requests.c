/* Serves requests, of which every tenth is slow for the reason that the argument names. */
#include "program.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <semaphore.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
	REQUESTS = 100,
	EVERY = 10,
	DELAY_US = 20000,
	PAGE = 4096,
	FAULTED_PAGES = 200,
	DUMP_SIZE = 48 << 20,
};

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;
static sem_t start, started, done;
static int to_helper = -1, from_helper = -1, helper_in = -1, helper_out = -1, poller = -1;
static int journal;
static char *block, *mapped;

static int is_slow(int index)
{
	return index % EVERY == EVERY - 1;
}

FRAME static void culprit(void)
{
	COMPUTE_US(DELAY_US);
}

FRAME static void routine(void)
{
	COMPUTE_US(1000);
}

static void wait_on(sem_t *semaphore)
{
	while (sem_wait(semaphore))
		continue;
}

/* The helper thread interferes with one request each time that it is started. */
static void *helper_loop(void *interfere)
{
	for (;;) {
		wait_on(&start);
		((void (*)(void))interfere)();
		sem_post(&done);
	}
	return NULL;
}

FRAME static void hold_lock(void)
{
	pthread_mutex_lock(&table);
	sem_post(&started);
	culprit();
	pthread_mutex_unlock(&table);
}

FRAME static void take_lock(int index)
{
	(void)index;
	pthread_mutex_lock(&table);
	pthread_mutex_unlock(&table);
}

/* The hog outranks the request's thread, and wakes on a timer in the middle of it. */
FRAME static void hog_cpu(void)
{
	sem_post(&started);
	usleep(500);
	culprit();
}

static void share_one_cpu(void)
{
	cpu_set_t one;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	require(sched_setaffinity(0, sizeof one, &one) == 0, "sched_setaffinity");
}

FRAME static void dump(void)
{
	static int file;
	file = file ? file : open("dump", O_CREAT | O_WRONLY | O_DIRECT, 0600);
	sem_post(&started);
	require(pwrite(file, block, DUMP_SIZE, 0) == DUMP_SIZE, "pwrite");
}

FRAME static void commit(int index)
{
	(void)index;
	for (int i = 0; i < 4; i++)
		require(pwrite(journal, block, PAGE, 0) == PAGE, "pwrite");
}

static void open_journal(void)
{
	block = aligned_alloc(PAGE, DUMP_SIZE);
	memset(block, 1, DUMP_SIZE);
	journal = open("journal", O_CREAT | O_WRONLY | O_DIRECT, 0600);
	commit(0);
}

FRAME static void back_off(int index)
{
	if (is_slow(index))
		usleep(DELAY_US);
}

static void map_cold_file(void)
{
	size_t size = (size_t)REQUESTS / EVERY * FAULTED_PAGES * PAGE;
	int file = open("cold", O_CREAT | O_RDWR | O_DIRECT, 0600);
	block = memset(aligned_alloc(PAGE, size), 1, size);
	require(write(file, block, size) == (ssize_t)size, "write");
	mapped = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
	require(mapped != MAP_FAILED && madvise(mapped, size, MADV_RANDOM) == 0, "mmap");
}

FRAME static void touch_pages(int index)
{
	for (int page = 0; is_slow(index) && page < FAULTED_PAGES; page++)
		(void)*(volatile char *)&mapped[(size_t)(index / EVERY * FAULTED_PAGES + page) * PAGE];
}

FRAME static void run_child(int index)
{
	if (!fork()) {
		prctl(PR_SET_NAME, "helper");
		if (is_slow(index))
			culprit();
		_exit(0);
	}
	wait(NULL);
}

FRAME static void overspend(int index)
{
	if (is_slow(index))
		culprit();
}

static int receive(int fd)
{
	uint64_t word;
	return read(fd, &word, sizeof word) == sizeof word;
}

static void transmit(int fd)
{
	require(write(fd, &(uint64_t){ 1 }, sizeof(uint64_t)) > 0, "write");
}

FRAME static void ask_helper(int index)
{
	(void)index;
	transmit(to_helper);
	if (poller >= 0)
		epoll_wait(poller, &(struct epoll_event){ 0 }, 1, -1);
	require(receive(from_helper), "read");
}

static void connect_over_tcp(int ends[2])
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof address;
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	ends[0] = socket(AF_INET, SOCK_STREAM, 0);
	require(!bind(listener, (void *)&address, size) && !listen(listener, 1) &&
	                !getsockname(listener, (void *)&address, &size) && !connect(ends[0], (void *)&address, size),
	        "connect");
	ends[1] = accept(listener, NULL, NULL);
}

static void start_helper_process(const char *channel)
{
	int down[2] = { 0 }, up[2] = { 0 };
	if (!strcmp(channel, "pipe")) {
		require(!pipe(down) && !pipe(up), "pipe");
	} else if (!strcmp(channel, "eventfd")) {
		down[0] = down[1] = eventfd(0, 0);
		up[0] = up[1] = eventfd(0, 0);
	} else {
		if (!strcmp(channel, "tcp"))
			connect_over_tcp(up);
		else
			require(!socketpair(AF_UNIX, SOCK_STREAM, 0, up), "socketpair");
		down[0] = up[1];
		down[1] = up[0];
	}
	helper_in = down[0], to_helper = down[1], from_helper = up[0], helper_out = up[1];
	if (!strcmp(channel, "epoll")) {
		poller = epoll_create1(0);
		epoll_ctl(poller, EPOLL_CTL_ADD, from_helper, &(struct epoll_event){ .events = EPOLLIN });
	}
	if (fork())
		return;
	prctl(PR_SET_NAME, "helper");
	for (int i = 0; i < REQUESTS && receive(helper_in); i++) {
		overspend(i);
		transmit(helper_out);
	}
	_exit(0);
}

FRAME static void handle_request(int index, void (*step)(int index))
{
	if (step)
		step(index);
	routine();
}

static const struct {
	const char *name;
	void (*prepare)(void);
	void (*step)(int index);
	void (*interfere)(void);
} kinds[] = {
	{ "steady", NULL, NULL, NULL },
	{ "lock", NULL, take_lock, hold_lock },
	{ "preempt", share_one_cpu, NULL, hog_cpu },
	{ "disk", open_journal, commit, dump },
	{ "sleep", NULL, back_off, NULL },
	{ "fault", map_cold_file, touch_pages, NULL },
	{ "fork", NULL, run_child, NULL },
	{ "compute", NULL, overspend, NULL },
	{ NULL, NULL, ask_helper, NULL },
};

int main(int argc, char **argv)
{
	require(argc == 2, "usage");
	/* Keeps the machine's other work from becoming the first cause. */
	setpriority(PRIO_PROCESS, 0, -20);
	typeof(*kinds) *kind = kinds;
	while (kind->name && strcmp(kind->name, argv[1]) != 0)
		kind++;
	if (!kind->name)
		start_helper_process(argv[1]);
	if (kind->prepare)
		kind->prepare();
	if (kind->interfere)
		start_thread("helper", helper_loop, kind->interfere);
	if (kind->interfere == hog_cpu)
		setpriority(PRIO_PROCESS, gettid(), 0);

	static long took_ns[REQUESTS];
	for (int i = 0; i < REQUESTS; i++) {
		if (kind->interfere && is_slow(i)) {
			sem_post(&start);
			wait_on(&started);
		}
		MEASURE(took_ns[i], handle_request(i, kind->step));
		if (kind->interfere && is_slow(i))
			wait_on(&done);
	}
	wait(NULL);
	printf("{\"duration_ns\":[");
	for (int i = 0; i < REQUESTS; i++)
		printf("%ld%s", took_ns[i], i + 1 < REQUESTS ? "," : "]}\n");
}
