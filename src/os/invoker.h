/* The user who typed `sudo whyslow`. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
	uid_t uid;
	gid_t gid;
} Invoker;

/* False unless we are root on behalf of another user. */
bool invoker_behind_sudo(Invoker *invoker);
