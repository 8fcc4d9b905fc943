/* For test programs that play the scenes named on their command line, each in a thread of that name. */
#pragma once

#include "program.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), abort()))
/* clang-format off */
#define LOOPBACK { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) }
#define SCENE(function) { #function, function }
/* clang-format on */

typedef struct {
	const char *name;
	void (*play)(void);
} Scene;

static void name(const char *text)
{
	prctl(PR_SET_NAME, text);
}

static pthread_t start(void *(*function)(void *), void *argument)
{
	pthread_t thread;
	MUST(pthread_create(&thread, NULL, function, argument) == 0);
	return thread;
}

static void stay_on_one_cpu(void)
{
	cpu_set_t here;
	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	MUST(sched_setaffinity(0, sizeof here, &here) == 0);
}

/* Fills in the port. */
static int listen_at(void *address, socklen_t size)
{
	int listener = socket(((struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
	MUST(bind(listener, address, size) == 0 && listen(listener, 1) == 0 &&
	     getsockname(listener, address, &size) == 0);
	return listener;
}

static int connect_to(void *address, socklen_t size)
{
	int client = socket(((struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);
	MUST(connect(client, address, size) == 0);
	return client;
}

static void *play(void *scene)
{
	name(((const Scene *)scene)->name);
	((const Scene *)scene)->play();
	return NULL;
}

/* `scenes` ends in a blank one. */
static void play_scenes(const Scene *scenes, char **names, int count)
{
	for (int i = 0; i < count; i++)
		for (const Scene *scene = scenes; scene->name; scene++)
			if (strcmp(scene->name, names[i]) == 0)
				pthread_join(start(play, (void *)scene), NULL);
}
