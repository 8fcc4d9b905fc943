/* A class knows only its package and its file's name. This finds the file near where the JVM was started. */
#pragma once

#include <stdint.h>

typedef struct JavaSources JavaSources;

JavaSources *java_sources_new(int32_t pid);
void java_sources_free(JavaSources *sources);

/* The absolute path for one such as "com/shop/Cart.java", or else that one itself. */
const char *java_sources_find(JavaSources *sources, const char *file);
