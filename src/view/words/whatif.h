/* Predictions as sentences. The caller frees each string. */
#pragma once

#include "analysis/replay/replay.h"

/* "With parse 50% faster, on 4 CPUs" */
char *whatif_question(const WhatIf *whatif);

/* "38% less", "12% more" or "no change". */
char *whatif_effect(const Estimate *estimate);

char *whatif_next_limit(const WhatIf *whatif);

/* Why the bounds are wide. The array frees its strings. */
GPtrArray *whatif_caveats(const WhatIf *whatif);
