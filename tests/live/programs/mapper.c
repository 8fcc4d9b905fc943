/*
 * Usage: mapper library|thread|memory|idle [PATH]. Comes by its code in an unusual way, works in it for a moment, and
 * is gone before the recorder could read its mappings from /proc.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

enum {
	AREAS = 6000, /* Enough for a tree of four levels. */
	PAGE = 4096,
};

__attribute__((noinline)) void work(long milliseconds)
{
	for (clock_t end = clock() + milliseconds * CLOCKS_PER_SEC / 1000; clock() < end;)
		for (volatile int i = 0; i < 20000; i++)
			;
}

static char *worker_arguments[] = { "mapper", "work", NULL };

static void *exec_again(void *path)
{
	execv(path, worker_arguments);
	abort();
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	if (!strcmp(mode, "library")) {
		for (int i = 0; i < AREAS; i++)
			if (mmap(NULL, PAGE, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
			    MAP_FAILED)
				return 1;
		((void (*)(long))dlsym(dlopen(argv[2], RTLD_NOW), "work"))(10);
	} else if (!strcmp(mode, "thread")) {
		pthread_t thread;
		pthread_create(&thread, NULL, exec_again, argv[2]);
		pause();
	} else if (!strcmp(mode, "memory")) {
		int copy = memfd_create("copy", 0);
		sendfile(copy, open(argv[0], O_RDONLY), NULL, 1 << 30);
		fexecve(copy, (char *[]){ "mapper", "idle", "0", NULL }, environ);
		return 1;
	} else if (!strcmp(mode, "idle")) {
		usleep(1000 * atoi(argv[2]));
		work(300);
	} else {
		work(10);
	}
	return 0;
}
