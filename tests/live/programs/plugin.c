/* A library that computes for MS milliseconds, in a function called NAME. */
#include "program.h"

#ifndef NAME
#define NAME compute
#define MS 50
#endif

static FRAME void NAME(void)
{
	COMPUTE_US(MS * 1000);
}

FRAME void enter(void)
{
	NAME();
}
