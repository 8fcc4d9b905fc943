// Work for the compiler: each copy instantiates containers and algorithms for a new type.
#include <algorithm>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

template <int N> struct Item {
	std::string name;
	long weight[N % 3 + 1];
};

template <int N> long summarise(const std::vector<std::string> &names)
{
	std::map<std::string, Item<N>> by_name;
	std::unordered_map<long, std::vector<Item<N>>> by_size;
	for (const auto &name : names) {
		by_name[name].weight[0] += N;
		by_size[name.size()].push_back({ name, {} });
	}
	auto &items = by_size[N];
	std::stable_sort(items.begin(), items.end(), [](const auto &a, const auto &b) { return a.name < b.name; });
	if constexpr (N > 1)
		return by_name.size() + summarise<N - 1>(names);
	return items.size();
}

template long summarise<COPIES>(const std::vector<std::string> &);
