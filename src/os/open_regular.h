/* Opens a path that somebody else chose. Opening a device or a FIFO can block or have effects, so it never does. */
#pragma once

/*
 * Returns a read-only descriptor of a regular file on an ordinary file system, or -1. With a `root_fd` other than -1,
 * the path and its links resolve inside that directory.
 */
int open_regular_file(int root_fd, const char *path);
