// SPDX-License-Identifier: GPL-2.0
/* For LD_PRELOAD: make the kernel seem to be $RELEASE. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *name)
{
	int ret = syscall(SYS_uname, name);

	snprintf(name->release, sizeof(name->release), "%s", getenv("RELEASE") ?: "");
	return ret;
}
