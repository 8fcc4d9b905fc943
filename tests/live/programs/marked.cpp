/* Overloads and templates that throw. It prints how long each call took. */
#include "program.h"

#include <stdexcept>

namespace shop
{
struct Till {
	FRAME void ring(int i)
	{
		try {
			throw std::runtime_error("caught within");
		} catch (const std::exception &) {
			usleep(2000);
		}
		if (i % 4 == 0)
			throw i;
	}
	FRAME void ring(double)
	{
		usleep(2000);
	}
};

template <typename T> FRAME void weigh(Till &till, T item)
{
	till.ring(item);
}
} // namespace shop

int main()
{
	shop::Till till;
	for (int i = 0; i < 20; i++) {
		long start_ns = wall_ns();
		try {
			i % 2 ? shop::weigh(till, 0.5) : shop::weigh(till, i);
		} catch (int) {
		}
		printf("%ld\n", wall_ns() - start_ns);
		usleep(2000);
	}
}
