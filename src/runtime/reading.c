#include "runtime/runtime.h"

static bool matches(const char *pattern, const char *name)
{
	while (*pattern && *pattern == *name)
		pattern++, name++;
	return *pattern ? *pattern == '*' && !pattern[1] : !*name;
}

bool runtimes_own(const RuntimeCode *code)
{
	for (const Runtime *const *runtime = runtimes; *runtime; runtime++)
		if ((*runtime)->owns && (*runtime)->owns(code))
			return true;
	return false;
}

const RuntimeSign *runtimes_sign(const char *function)
{
	for (const Runtime *const *runtime = runtimes; *runtime; runtime++)
		for (const RuntimeSign *sign = (*runtime)->signs; sign && sign->function; sign++)
			if (matches(sign->function, function))
				return sign;
	return NULL;
}

bool runtimes_keep_house(const char *thread_name)
{
	for (const Runtime *const *runtime = runtimes; *runtime; runtime++)
		for (const char *const *name = (*runtime)->housekeepers; name && *name; name++)
			if (matches(*name, thread_name))
				return true;
	return false;
}
