// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: coroutines SECONDS MODE...
 *
 * "resume" runs coroutines that resume one another.  "throw" throws through
 * destructors, rethrows, and throws out of a coroutine.
 */
#include <coroutine>
#include <exception>
#include <stdexcept>
#include <utility>

#include "../workloads/workload.h"

struct Generator {
	struct promise_type {
		std::exception_ptr error;

		Generator get_return_object()
		{
			return { std::coroutine_handle<promise_type>::from_promise(*this) };
		}
		std::suspend_always initial_suspend()
		{
			return {};
		}
		std::suspend_always final_suspend() noexcept
		{
			return {};
		}
		std::suspend_always yield_value(int)
		{
			return {};
		}
		void return_void()
		{
		}
		void unhandled_exception()
		{
			error = std::current_exception();
		}
	};

	std::coroutine_handle<promise_type> handle;

	~Generator()
	{
		handle.destroy();
	}
};

FRAME bool advance(const Generator &generator)
{
	generator.handle.resume();
	if (generator.handle.promise().error)
		std::rethrow_exception(generator.handle.promise().error);
	return !generator.handle.done();
}

FRAME Generator producer()
{
	for (int i = 0; i < 100; i++) {
		burn(2000);
		co_yield i;
	}
}

FRAME Generator filter()
{
	for (const Generator source = producer(); advance(source);)
		co_yield 0;
}

FRAME void resuming()
{
	for (const Generator last = filter(); advance(last);)
		stay();
}

struct Guard {
	~Guard()
	{
		burn(20000);
	}
};

FRAME void thrower(int depth)
{
	const Guard guard;

	if (depth == 1)
		throw std::runtime_error("thrown");
	if (depth > 1)
		thrower(depth - 1);
}

FRAME Generator failing()
{
	thrower(3);
	co_return;
}

FRAME void throwing()
{
	try {
		advance(failing());
		CHECK(!"reached");
	} catch (const std::runtime_error &) {
		burn(20000);
	}
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = { { "resume", resuming }, { "throw", throwing } };

	for (int i = 2; i < argc; i++)
		FOR_SECONDS(strtod(argv[1], nullptr))
			RUN_MODE(modes, argv[i]);
	return 0;
}
