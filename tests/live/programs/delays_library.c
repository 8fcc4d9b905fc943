/* The shared library of delays.c. */
#include "delays.h"

Delay delay;

FRAME static void codec_checksum(void)
{
	COMPUTE_US(2000);
	DELAY_POINT();
}

FRAME void codec_encode(void)
{
	COMPUTE_US(5000);
	codec_checksum();
	DELAY_POINT();
}
