/* One function with two callers, of which the larger is spread thinly over many stacks. Some names are alike. */
#include "program.h"

#define LONG_NAME(part)                                                                                                \
	very_long_name_as_templates_make_them_which_no_frame_has_room_for_##part##_and_which_goes_on_alike_for_a_long_time_after_the_one_difference

static volatile int sink;

static FRAME void copy(long us)
{
	COMPUTE_US(us);
}

static FRAME void copy_slowly(void)
{
	for (int i = 0; i < 200000; i++)
		sink += getppid();
}

static FRAME void scatter(int depth)
{
	if (depth)
		scatter(depth - 1);
	copy(2000);
	sink++;
}

static FRAME void gather(void)
{
	copy(40000);
	sink++;
}

static FRAME void LONG_NAME(first)(void)
{
	COMPUTE_US(40000);
}

static FRAME void LONG_NAME(other)(void)
{
	COMPUTE_US(40001);
}

int main(void)
{
	scatter(40);
	gather();
	copy_slowly();
	LONG_NAME(first)();
	LONG_NAME(other)();
}
