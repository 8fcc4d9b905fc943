/* Turns what the kernel side copied of paths and addresses into text. */
#pragma once

#include "capture/bpf/shared.h"

#include <glib.h>

/* A path that was too long begins with "...". */
char *object_path(const struct raw_object *object);

/* "127.0.0.1:80", "[::1]:80", a path, or "@" and an abstract name. "" for an end that has no address. */
char *object_address(uint32_t family, const struct raw_address *address);
