/* Quick requests, and one slow one in the middle. */
#include "program.h"

FRAME static void handle(int us)
{
	usleep(us);
}

int main(void)
{
	for (int i = 0; i < 300; i++)
		handle(i == 150 ? 500000 : 10000);
}
