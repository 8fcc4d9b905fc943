/* Calls and their lengths, inferred from stacks. */
#pragma once

#include "analysis/calls/inference.h"
#include "analysis/calls/latency.h"
#include "analysis/calls/latency_variation.h"
