// Waits under the kinds of C++ function whose names are hard to spell.
#include "program.h"

namespace store
{
namespace
{
struct Cache {
	template <typename Action> __attribute__((always_inline)) void refill(Action action)
	{
		action();
	}
};
} // namespace

INLINED void rest(int us)
{
	usleep(us);
}

template <typename Key> struct Table {
	FRAME void insert(Key key, const char *)
	{
		rest(key);
	}
};

static FRAME void load(int us)
{
	Cache().refill([us]() __attribute__((always_inline)) { Table<int>().insert(us, ""); });
}
} // namespace store

int main(int argc, char **)
{
	store::load(argc * 50000);
	return 0;
}
