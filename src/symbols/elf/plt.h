/* Which function each stub of the procedure linkage table leads to. */
#pragma once

#include "symbols/binary.h"
#include "symbols/ranges.h"

typedef struct {
	Range range;
	char *target;      /* The symbol's name. Owned by the array. */
	uint64_t resolver; /* Without a target: the IFUNC resolver that chooses one. */
} PltStub;

/* An array of PltStub. */
GArray *plt_read(const Binary *binary);
