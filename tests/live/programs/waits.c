/* Waits on each kind of object. `waits SCENE...` plays those scenes, each in a thread of that name. */
#include "scenes.h"

#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

#ifndef HOLD_US
#define HOLD_US 60000
#endif

static struct {
	long before;
	pthread_mutex_t lock;
} ledger;
static pthread_mutex_t first_lock, second_lock, urgent_lock;
static pthread_rwlock_t index_lock;
static char byte;

static void *take_mutex(void *lock)
{
	name("taker");
	pthread_mutex_lock(lock);
	pthread_mutex_unlock(lock);
	usleep(HOLD_US);
	return NULL;
}

static void hold(pthread_mutex_t *lock)
{
	pthread_mutex_lock(lock);
	pthread_t taker = start(take_mutex, lock);
	usleep(HOLD_US);
	pthread_mutex_unlock(lock);
	pthread_join(taker, NULL);
}

static void mutex(void)
{
	hold(&ledger.lock);
}

static void inheriting(void)
{
	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&urgent_lock, &attributes);
	hold(&urgent_lock);
}

static void *read_or_write(void *writes)
{
	name(writes ? "writer" : "reader");
	(writes ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&index_lock);
	pthread_rwlock_unlock(&index_lock);
	return NULL;
}

static void rwlock(void)
{
	pthread_rwlock_wrlock(&index_lock);
	pthread_t reader = start(read_or_write, NULL), writer = start(read_or_write, "");
	usleep(HOLD_US);
	pthread_rwlock_unlock(&index_lock);
	pthread_join(reader, NULL);
	pthread_join(writer, NULL);
}

#define IN_CHILD(title, statement)                                                                                     \
	({                                                                                                             \
		pid_t child_ = fork();                                                                                 \
		if (!child_) {                                                                                         \
			name(title);                                                                                   \
			statement;                                                                                     \
			_exit(0);                                                                                      \
		}                                                                                                      \
		child_;                                                                                                \
	})

/* Each process maps the file at an address of its own. */
static sem_t *map_semaphore(int file)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 4096);
	return (sem_t *)(page + 64);
}

static void shared(void)
{
	int file = memfd_create("shared", 0);
	MUST(ftruncate(file, 8192) == 0);
	sem_t *semaphore = map_semaphore(file);
	sem_init(semaphore, 1, 0);
	pid_t child = IN_CHILD("sharer", sem_wait(map_semaphore(file)); usleep(HOLD_US); sem_post(semaphore));
	usleep(HOLD_US);
	sem_post(semaphore);
	usleep(HOLD_US / 2);
	sem_wait(semaphore);
	waitpid(child, NULL, 0);
}

static void lock_file(int uses_flock)
{
	int file = open("the lock", O_RDWR | O_CREAT, 0600);
	MUST((uses_flock ? flock(file, LOCK_EX) : lockf(file, F_LOCK, 0)) == 0);
	usleep(HOLD_US);
}

static void file_locks(void)
{
	for (int uses_flock = 0; uses_flock < 2; uses_flock++) {
		pid_t children[] = { IN_CHILD("locker", lock_file(uses_flock)),
			             IN_CHILD("locker", lock_file(uses_flock)) };
		for (size_t i = 0; i < COUNT(children); i++)
			waitid(P_PID, children[i], &(siginfo_t){ 0 }, WEXITED);
	}
}

static void spawn(void)
{
	if (!vfork()) {                                                                         /* NOLINT */
		syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = HOLD_US * 1000L }, NULL); /* NOLINT */
		execlp("sleep", "sleep", "0.06", NULL);
		_exit(1);
	}
	wait(NULL);
}

static void semaphores(void)
{
	int set = semget(IPC_PRIVATE, 3, 0600);
	semtimedop(set, &(struct sembuf){ .sem_num = 2, .sem_op = -1 }, 1, &(struct timespec){ .tv_nsec = 20000000 });
	semctl(set, 0, IPC_RMID);
}

static void *answer(void *listener)
{
	name("server");
	int connection = accept((int)(long)listener, NULL, NULL);
	MUST(read(connection, &byte, 1) == 1);
	usleep(HOLD_US);
	MUST(write(connection, &byte, 1) == 1);
	return NULL;
}

static void ask(void *address, socklen_t size)
{
	pthread_t server = start(answer, (void *)(long)listen_at(address, size));
	usleep(HOLD_US / 2);
	int client = connect_to(address, size);
	setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_sec = 7 }, sizeof(struct timeval));
	usleep(HOLD_US / 2);
	MUST(write(client, &byte, 1) == 1 && read(client, &byte, 1) == 1);
	pthread_join(server, NULL);
}

static void tcp(void)
{
	struct sockaddr_in address = LOOPBACK;
	ask(&address, sizeof address);
}

static void local(void)
{
	struct sockaddr_un address = { AF_UNIX, "the.socket" };
	ask(&address, sizeof address);
}

static void datagram(void)
{
	struct sockaddr_in address = LOOPBACK;
	socklen_t size = sizeof address;
	int server = socket(AF_INET, SOCK_DGRAM, 0), client = socket(AF_INET, SOCK_DGRAM, 0);
	MUST(bind(server, (void *)&address, size) == 0 && getsockname(server, (void *)&address, &size) == 0);
	poll(&(struct pollfd){ server, POLLIN, 0 }, 1, 10);
	MUST(sendto(client, &byte, 1, 0, (void *)&address, size) == 1);
	poll(&(struct pollfd){ client, POLLIN, 0 }, 1, 10);
}

static void *write_soon(void *descriptor)
{
	usleep(HOLD_US);
	MUST(write((int)(long)descriptor, &(uint64_t){ 1 }, sizeof(uint64_t)) > 0);
	return NULL;
}

static void polls(void)
{
	int ends[2], event = eventfd(0, 0), epoll = epoll_create1(0);
	MUST(pipe(ends) == 0);
	struct pollfd both[] = { { ends[0], POLLIN, 0 }, { event, POLLIN, 0 } };
	poll(both, 1, 11);
	poll(NULL, 0, 12);
	fd_set set;
	FD_ZERO(&set);
	FD_SET(dup2(event, 200), &set);
	select(201, &set, NULL, NULL, &(struct timeval){ .tv_usec = 13000 });
	struct epoll_event wanted = { .events = EPOLLIN };
	epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &wanted);
	epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, 14);

	epoll_ctl(epoll, EPOLL_CTL_ADD, event, &wanted);
	start(write_soon, (void *)(long)event);
	epoll_wait(epoll, &(struct epoll_event){ 0 }, 1, -1);
	MUST(read(event, &(uint64_t){ 0 }, sizeof(uint64_t)) > 0);
	start(write_soon, (void *)(long)ends[1]);
	poll(both, 2, -1);
}

static void unanswered(void)
{
	struct sockaddr_in address = LOOPBACK;
	int listener = listen_at(&address, sizeof address), client = connect_to(&address, sizeof address);
	struct pollfd both[] = { { eventfd(0, 0), POLLIN, 0 }, { client, POLLIN, 0 } };
	MUST(write(client, &byte, 1) == 1);
	poll(both, 2, 20);
	start(write_soon, (void *)(long)accept(listener, NULL, NULL));
	poll(both, 2, -1);
	MUST(read(client, &(uint64_t){ 0 }, sizeof(uint64_t)) > 0);
	poll(both, 2, 20);
}

static struct timespec in_40_ms(clockid_t clock)
{
	long ns = clock_ns(clock) + 40000000;
	return (struct timespec){ ns / 1000000000, ns % 1000000000 };
}

static void deadlines(void)
{
	usleep(15000);
	struct timespec deadline = in_40_ms(CLOCK_MONOTONIC);
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL);
	sem_t never;
	sem_init(&never, 0, 0);
	deadline = in_40_ms(CLOCK_REALTIME);
	sem_timedwait(&never, &deadline);
}

/* Each file has the descriptor of the last, and usually its inode's number too. */
static void reuse(void)
{
	const char *paths[] = { "fifo a", "fifo b", "fifo c" };
	for (size_t i = 0; i < COUNT(paths); i++) {
		MUST(mkfifo(paths[i], 0600) == 0);
		struct pollfd fifo = { open(paths[i], O_RDWR), POLLIN, 0 };
		poll(&fifo, 1, 10);
		close(fifo.fd);
		unlink(paths[i]);
	}
}

enum {
	FLOOD_WORDS = 160000
};

static void *relay(void *first)
{
	for (int *word = first, i = 0; i < FLOOD_WORDS; i += 2, word += 2) {
		while (!__atomic_load_n(word, __ATOMIC_ACQUIRE))
			syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 0, NULL);
		__atomic_store_n(word + 1, 1, __ATOMIC_RELEASE);
		syscall(SYS_futex, word + 1, FUTEX_WAKE_PRIVATE, 1);
	}
	return NULL;
}

/* On one CPU, and with no preemption at a wake-up, two threads wait on nearly every word in turn. */
static void flood(void)
{
	static int words[FLOOD_WORDS + 2] = { 1 };
	stay_on_one_cpu();
	MUST(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 }) == 0);
	pthread_t other = start(relay, words + 1);
	relay(words);
	pthread_join(other, NULL);
	reuse();
}

static void *lock_backwards(void *barrier)
{
	name("backwards");
	pthread_mutex_lock(&second_lock);
	pthread_barrier_wait(barrier);
	pthread_mutex_lock(&first_lock);
	return NULL;
}

static void deadlock(void)
{
	pthread_barrier_t barrier;
	pthread_barrier_init(&barrier, NULL, 2);
	pthread_mutex_lock(&first_lock);
	start(lock_backwards, &barrier);
	pthread_barrier_wait(&barrier);
	pthread_mutex_lock(&second_lock);
}

static void own_pipe(void)
{
	int ends[2];
	MUST(pipe(ends) == 0 && dup(ends[1]) > 0 && read(ends[0], &byte, 1));
}

static void shared_pipe(void)
{
	int ends[2];
	MUST(pipe(ends) == 0);
	IN_CHILD("idler", prctl(PR_SET_PDEATHSIG, SIGKILL); pause());
	MUST(read(ends[0], &byte, 1));
}

static void unread_pipe(void)
{
	static char plenty[1 << 20];
	int ends[2];
	MUST(pipe(ends) == 0);
	IN_CHILD("talker", close(ends[0]); MUST(write(ends[1], plenty, sizeof plenty)));
	close(ends[1]);
	wait(NULL);
}

int main(int argc, char **argv)
{
	static const Scene SCENES[] = { SCENE(mutex),      SCENE(inheriting),  SCENE(rwlock),      SCENE(shared),
		                        SCENE(file_locks), SCENE(spawn),       SCENE(semaphores),  SCENE(tcp),
		                        SCENE(local),      SCENE(datagram),    SCENE(polls),       SCENE(unanswered),
		                        SCENE(deadlines),  SCENE(reuse),       SCENE(flood),       SCENE(deadlock),
		                        SCENE(own_pipe),   SCENE(shared_pipe), SCENE(unread_pipe), { 0 } };
	play_scenes(SCENES, argv + 1, argc - 1);
}
