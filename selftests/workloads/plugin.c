// SPDX-License-Identifier: GPL-2.0
/* A library that is loaded after sampling has begun. */
#include "workload.h"

void plugin_main(double seconds);

void plugin_main(double seconds)
{
	work(seconds);
	stay();
}
