#include "base/error.h"

#include <errno.h>

GQuark whyslow_error_quark(void)
{
	return g_quark_from_static_string("whyslow-error");
}

bool fail(GError **error, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_propagate_error(error, g_error_new_valist(WHYSLOW_ERROR, ERROR_FAILED, format, arguments));
	va_end(arguments);
	return false;
}

bool fail_usage(GError **error, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	g_propagate_error(error, g_error_new_valist(WHYSLOW_ERROR, ERROR_USAGE, format, arguments));
	va_end(arguments);
	return false;
}

bool fail_errno(GError **error, const char *format, ...)
{
	int number = errno;
	va_list arguments;
	va_start(arguments, format);
	g_autofree char *action = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	ErrorCode code = number == EPERM || number == EACCES ? ERROR_PERMISSION : ERROR_FAILED;
	g_set_error(error, WHYSLOW_ERROR, code, "%s: %s", action, g_strerror(number));
	return false;
}
