/* The project's one error domain. A message names the cause and, where there is one, the fix. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define WHYSLOW_ERROR whyslow_error_quark()

typedef enum {
	ERROR_FAILED,
	ERROR_USAGE,      /* The command line is wrong. */
	ERROR_PERMISSION, /* The kernel refused for lack of privileges. */
} ErrorCode;

GQuark whyslow_error_quark(void);

/* Each of these sets `error` and returns false, so that a caller can write `return fail(...)`. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool fail_usage(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Appends the text of errno. */
bool fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
