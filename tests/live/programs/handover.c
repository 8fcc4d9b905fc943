/* Jobs that begin in one thread and end in another, in another order. Prints bounds on the time of each. */
#include "program.h"

#include <sys/sdt.h>
#include <sys/syscall.h>

enum {
	JOBS = 12
};

typedef struct {
	long before_begin_ns, after_begin_ns, before_end_ns, after_end_ns;
} Job;

static Job jobs[JOBS];

/* Each overwrites its key before the first instruction on which a probe would be cheap. */
void submit(Job *job);
void complete(long status, Job *job);
__asm__(".globl submit, complete\n"
        ".type submit, @function\n"
        "submit: xor %edi, %edi; push %rbx; pop %rbx; ret\n"
        ".size submit, .-submit\n"
        ".type complete, @function\n"
        "complete: sub $8, %rsp; xor %esi, %esi; push %rbx; add $16, %rsp; ret\n"
        ".size complete, .-complete\n");

static void *finish(void *unused)
{
	for (Job *job = jobs + JOBS; job-- > jobs;) {
		usleep(2000);
		job->before_end_ns = wall_ns();
		complete(0, job);
		DTRACE_PROBE2(app, complete, 0, job);
		syscall(SYS_getppid, 0, job);
		job->after_end_ns = wall_ns();
	}
	return unused;
}

int main(void)
{
	for (Job *job = jobs; job < jobs + JOBS; job++) {
		job->before_begin_ns = wall_ns();
		submit(job);
		DTRACE_PROBE1(app, submit, job);
		syscall(SYS_getpgrp, job);
		job->after_begin_ns = wall_ns();
	}
	pthread_join(start_thread("finisher", finish, NULL), NULL);
	for (const Job *job = jobs; job < jobs + JOBS; job++)
		printf("%ld %ld\n", job->before_end_ns - job->after_begin_ns, job->after_end_ns - job->before_begin_ns);
}
