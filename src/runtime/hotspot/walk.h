/* Steps from a frame in a JVM's code cache to its caller, and names it. */
#pragma once

#include "runtime/hotspot/sites.h"

TakeoverResult java_step(JavaProcess *process, Takeover *takeover);
