// SPDX-License-Identifier: GPL-2.0
/* C++ names: templates, members, a lambda, and much that is inlined. */
#include <algorithm>
#include <cstdio>
#include <vector>

namespace shop
{
template <typename T> struct Basket {
	std::vector<T> items;

	__attribute__((noinline)) void add(const T &item)
	{
		items.push_back(item);
	}
};

static __attribute__((noinline)) void show(int item)
{
	std::printf("%d\n", item);
	std::fflush(stdout);
}
} // namespace shop

int main(int argc, char **)
{
	shop::Basket<int> basket;

	for (int i = 0; i < argc; i++)
		basket.add(i);
	std::sort(basket.items.begin(), basket.items.end(), [](int a, int b) { return a > b; });
	std::for_each(basket.items.begin(), basket.items.end(), shop::show);
}
