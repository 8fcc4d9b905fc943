/* Gives a recorder time to find it, and has a child work. Prints the child's id and CPU time. */
#include "program.h"

#include <sys/wait.h>

enum {
	WORK_US = 150000
};

FRAME static void work_in_child(void)
{
	COMPUTE_US(WORK_US);
}

int main(void)
{
	usleep(500000);
	pid_t child = fork();
	if (!child) {
		work_in_child();
		_exit(0);
	}
	waitpid(child, NULL, 0);
	printf("%d %ld\n", child, WORK_US * 1000L);
}
