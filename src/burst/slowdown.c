#include "burst/slowdown.h"

double slowdown_native_ns(G_GNUC_UNUSED const Edge *edges, G_GNUC_UNUSED size_t count, int64_t translated_ns)
{
	return MAX(translated_ns, 2000);
}
