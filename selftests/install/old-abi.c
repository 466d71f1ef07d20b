// SPDX-License-Identifier: GPL-2.0
/* For LD_PRELOAD: make the module seem older than any program. */
#include <errno.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <vunwind.h>

int ioctl(int fd, unsigned long request, ...)
{
	va_list args;
	void *arg;
	int ret;

	va_start(args, request);
	arg = va_arg(args, void *);
	va_end(args);
	if (request == VUNWIND_IOC_EVICT) {
		errno = ENOTTY;
		return -1;
	}
	ret = syscall(SYS_ioctl, fd, request, arg);
	if (!ret && request == VUNWIND_IOC_STATS)
		((struct vunwind_stats *)arg)->version = 0;
	return ret;
}
