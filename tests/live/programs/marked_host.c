/* Calls `plain` or `plt_tail` of marked.c, built as a library: linked, or loaded from the path in $PLUGIN. */
#include "program.h"

#include <dlfcn.h>

void plt_tail(int i);

int main(void)
{
#ifdef LINKED
	for (int i = 0; i < 20; i++) {
		long took_ns = 0;
		MEASURE(took_ns, plt_tail(i));
		printf("%ld\n", took_ns);
	}
#else
	void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);
	require(plugin != NULL, "dlopen");
	void (*plain)(int) = dlsym(plugin, "plain");
	for (int i = 0; i < 800; i++)
		plain(i);
#endif
	return 0;
}
