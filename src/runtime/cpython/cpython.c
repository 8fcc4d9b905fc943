#include "runtime/runtime.h"

static const RuntimeSign signs[] = {
	{ "_PyEval_EvalFrameDefault", SENSE_INTERPRETS, "Python" },
	{ 0 },
};

const Runtime cpython_runtime = { .signs = signs };
