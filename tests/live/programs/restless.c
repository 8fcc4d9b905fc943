/*
 * Usage: restless PAUSE_US
 * A server, with its client, in which nothing lasts. Each request has a new connection, a new thread or process and a
 * new stack. Some run a new command line, or make a file and executable memory. Beside them stand things that never
 * change: a thread that waits for a lock, and a connection that is kept. SIGUSR2 makes one request slow.
 */
#include "program.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

static struct sockaddr_in address = { .sin_family = AF_INET };
static pthread_mutex_t held_for_ever = PTHREAD_MUTEX_INITIALIZER;
static volatile sig_atomic_t is_slow_due;

static void descend(unsigned path);

FRAME static void turn_left(unsigned path)
{
	descend(path);
}

FRAME static void turn_right(unsigned path)
{
	descend(path);
}

FRAME static void descend(unsigned path)
{
	if (path > 1)
		(path & 1 ? turn_left : turn_right)(path >> 1);
	else
		usleep(1);
}

FRAME static void stall(void)
{
	usleep(700000);
}

static void *answer(void *connection)
{
	int fd = (int)(long)connection;
	for (unsigned number; read(fd, &number, sizeof number) == sizeof number;) {
		if (number)
			descend(number * 2654435761U >> 8 | 1 << 24);
		else
			stall();
		require(write(fd, "ok", 2) == 2, "write");
	}
	close(fd);
	return NULL;
}

static void leave_traces(unsigned number)
{
	char name[32];
	snprintf(name, sizeof name, "scratch-%u", number);
	int fd = open(name, O_RDWR | O_CREAT, 0600);
	require(fd >= 0 && write(fd, name, sizeof name) > 0 && unlink(name) == 0, name);
	require(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED, "mmap");
	execl("/bin/true", "true", name, NULL);
}

static void *serve(void *listener)
{
	for (unsigned number = 0;; number++) {
		long fd = accept((int)(long)listener, NULL, NULL);
		require(fd >= 0, "accept");
		if (number % 4 != 3) {
			pthread_t thread;
			require(pthread_create(&thread, NULL, answer, (void *)fd) == 0, "pthread_create");
			require((number ? pthread_join(thread, NULL) : pthread_detach(thread)) == 0, "pthread_join");
		} else if (fork()) {
			close((int)fd);
			wait(NULL);
		} else {
			/* The client's end must not stay open here. */
			require(dup2((int)fd, 0) == 0 && close_range(3, ~0U, 0) == 0, "close_range");
			answer(0);
			if (number % 16 == 3)
				leave_traces(number);
			_exit(0);
		}
	}
	return NULL;
}

FRAME static void *wait_for_ever(void *unused)
{
	pthread_mutex_lock(&held_for_ever);
	return unused;
}

static int connect_to_server(void)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	require(connect(fd, (struct sockaddr *)&address, sizeof address) == 0, "connect");
	return fd;
}

static void ask(int fd, unsigned number)
{
	char reply[2];
	require(write(fd, &number, sizeof number) > 0 && read(fd, reply, sizeof reply) > 0, "ask");
}

static void note_signal(int signal)
{
	is_slow_due = signal;
}

int main(int argc, char **argv)
{
	require(argc == 2, "usage: restless PAUSE_US");
	signal(SIGUSR2, note_signal);
	long listener = socket(AF_INET, SOCK_STREAM, 0);
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	socklen_t size = sizeof address;
	require(bind((int)listener, (struct sockaddr *)&address, size) == 0 && listen((int)listener, 16) == 0 &&
	                getsockname((int)listener, (struct sockaddr *)&address, &size) == 0,
	        "listen");
	pthread_mutex_lock(&held_for_ever);
	start_thread("waiter", wait_for_ever, NULL);
	start_thread("server", serve, (void *)listener);
	int kept = connect_to_server();
	puts("ready");
	fflush(stdout);

	for (unsigned number = 1;; number++) {
		int fd = connect_to_server();
		ask(fd, number);
		/* A reset leaves no port in TIME_WAIT. */
		setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
		close(fd);
		if (number % 8 == 0)
			ask(kept, __atomic_exchange_n(&is_slow_due, 0, __ATOMIC_RELAXED) ? 0 : number);
		usleep(strtol(argv[1], NULL, 10));
	}
}
