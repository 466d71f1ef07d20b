// SPDX-License-Identifier: GPL-2.0
// C++: a thread, a virtual call, frames with cleanups, and a destructor that an
// exception runs.  Usage: chains-cxx SECONDS
#include <stdexcept>
#include <string>
#include <thread>

#include "workload.h"

static double seconds;

struct Guard {
	[[gnu::noinline]] ~Guard()
	{
		work(seconds / 2);
		stay();
	}
};

struct Task {
	virtual ~Task() = default;
	virtual void run(const std::string &name) = 0;
};

struct FailingTask : Task {
	[[gnu::noinline]] void run(const std::string &name) override
	{
		Guard guard;

		work(seconds / 2);
		throw std::runtime_error(name);
	}
};

FRAME void attempt(Task *task)
{
	try {
		task->run(std::string(100, 'x'));
	} catch (const std::runtime_error &error) {
		CHECK(strlen(error.what()) == 100);
	}
}

int main(int argc, char **argv)
{
	FailingTask task;

	CHECK(argc == 2);
	seconds = strtod(argv[1], nullptr);
	std::thread(attempt, &task).join();
	return 0;
}
