/* `habits SCENE...` shows things that a diagnosis rests on, each in a thread of that name. */
#include "scenes.h"

#include <linux/io_uring.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
	WRITES = 200000,
	PAGES = 2000,
	STEPS = 4000000,
};

static long counters[16], total;
static char plenty[1 << 23];

FRAME static void add(long *counter)
{
	for (int i = 0; i < STEPS; i++)
		__atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

FRAME static void exchange(void)
{
	for (int i = 0; i < STEPS; i++)
		__atomic_store_n(&total, i, __ATOMIC_SEQ_CST);
}

static void atomics(void)
{
	add(&counters[3]);
	exchange();
}

static void writes(void)
{
	int file = open("out.csv", O_WRONLY | O_CREAT, 0600);
	for (int i = 0; i < WRITES; i++)
		MUST(write(file, "abc", 3) == 3);
}

static void faults(void)
{
	char *pages = mmap(NULL, PAGES * 4096L, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(pages, PAGES * 4096L, MADV_NOHUGEPAGE);
	for (long i = 0; i < PAGES; i++)
		pages[i * 4096] = 1;
}

static void humble(void)
{
	stay_on_one_cpu();
	MUST(setpriority(PRIO_PROCESS, gettid(), 19) == 0);
	if (!fork())
		_exit(execlp("sleep", "sleep", "0", NULL));
	wait(NULL);
}

static void give_up_soon(int socket)
{
	struct timeval soon = { .tv_usec = 20000 };
	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &soon, sizeof soon);
	setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &soon, sizeof soon);
}

/* The server delays its acknowledgement of the first byte, and the second may have to wait for that. */
static void send_twice(int is_eager)
{
	struct sockaddr_in address = LOOPBACK;
	int listener = listen_at(&address, sizeof address), client = connect_to(&address, sizeof address);
	setsockopt(accept(listener, NULL, NULL), IPPROTO_TCP, TCP_QUICKACK, &(int){ 0 }, sizeof(int));
	setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &is_eager, sizeof is_eager);
	give_up_soon(client);
	MUST(write(client, "a", 1) == 1 && write(client, "b", 1) == 1 && read(client, plenty, 1) < 0);
}

static void nagle(void)
{
	send_twice(0);
}

static void no_delay(void)
{
	send_twice(1);
}

static void window(void)
{
	struct sockaddr_in address = LOOPBACK;
	listen_at(&address, sizeof address);
	int client = connect_to(&address, sizeof address);
	give_up_soon(client);
	while (write(client, plenty, sizeof plenty) > 0)
		;
}

static void backlog(void)
{
	struct sockaddr_in address = LOOPBACK;
	listen_at(&address, sizeof address);
	int client;
	do
		give_up_soon(client = socket(AF_INET, SOCK_STREAM, 0));
	while (connect(client, (struct sockaddr *)&address, sizeof address) == 0);
}

/* Has a worker of the ring read random bytes. */
static void ring(void)
{
	struct io_uring_params layout = { 0 };
	int ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
	MUST(ring >= 0);
	char *queue = mmap(NULL, layout.sq_off.array + sizeof(int), PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entry = mmap(NULL, sizeof *entry, PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
	*entry = (struct io_uring_sqe){ .opcode = IORING_OP_READ,
		                        .flags = IOSQE_ASYNC,
		                        .fd = open("/dev/urandom", O_RDONLY),
		                        .addr = (uintptr_t)plenty,
		                        .len = sizeof plenty };
	*(unsigned *)(queue + layout.sq_off.tail) = 1;
	MUST(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
}

int main(int argc, char **argv)
{
	static const Scene SCENES[] = { SCENE(atomics),  SCENE(writes), SCENE(faults),  SCENE(humble), SCENE(nagle),
		                        SCENE(no_delay), SCENE(window), SCENE(backlog), SCENE(ring),   { 0 } };
	play_scenes(SCENES, argv + 1, argc - 1);
}
