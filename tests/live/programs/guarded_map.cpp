// Threads that queue for a std::mutex while one of them rebuilds an index.
#include "program.h"

#include <mutex>
#include <thread>
#include <vector>

namespace store
{
struct Index {
	std::mutex mutex;
	long rebuild_ns = 0;

	FRAME void rebuild()
	{
		COMPUTE_US(3000);
	}

	FRAME void insert()
	{
		std::lock_guard<std::mutex> guard(mutex);
		MEASURE(rebuild_ns, rebuild());
	}
};
} // namespace store

int main()
{
	store::Index index;
	std::vector<std::thread> threads;
	for (int i = 0; i < 4; i++)
		threads.emplace_back([&index] {
			for (int n = 0; n < 40; n++)
				index.insert();
		});
	for (auto &thread : threads)
		thread.join();
	printf("{\"culprit_ns\":%ld}\n", index.rebuild_ns);
}
