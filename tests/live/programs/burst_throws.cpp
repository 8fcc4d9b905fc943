// Throws through virtual calls and destructors, and prints what it caught.
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <string>

static long destroyed;

struct Step {
	virtual ~Step()
	{
		destroyed++;
	}
	virtual long run(long depth, long seed);
};

long Step::run(long depth, long seed)
{
	if (depth == 0 && seed % 3 == 0)
		throw std::runtime_error(std::to_string(seed));
	return depth ? std::make_unique<Step>()->run(depth - 1, seed) + 1 : seed;
}

int main(int argc, char **argv)
{
	long sum = 0;
	for (long seed = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 0; seed > 0; seed--) {
		try {
			sum += Step().run(seed % 5, seed);
		} catch (const std::exception &error) {
			sum ^= std::stol(error.what());
		}
	}
	std::printf("%ld %ld\n", sum, destroyed);
}
