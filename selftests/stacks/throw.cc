// SPDX-License-Identifier: GPL-2.0
/* An exception that passes a destructor, for the oracle to step. */
#include <stdexcept>
#include <string>

__attribute__((__noinline__)) static void fail(const char *why)
{
	throw std::runtime_error(std::string(why) + " has failed on purpose");
}

int main(int, char **argv)
{
	try {
		const std::string name(argv[0]);

		fail(name.c_str());
	} catch (const std::exception &) {
		return 0;
	}
	return 1;
}
