#include "arch/x86_64/model.h"

#include <cpuid.h>
#include <glib.h>

char *cpu_model_key(void)
{
	unsigned vendor[3], signature, unused[3];
	__cpuid(0, unused[0], vendor[0], vendor[2], vendor[1]);
	__cpuid(1, signature, unused[0], unused[1], unused[2]);
	return g_strdup_printf("%.*s-%08x", (int)sizeof vendor, (const char *)vendor, signature);
}
