// SPDX-License-Identifier: GPL-2.0
/*
 * A mount that stalls while the file "stall" exists, and processes that get stuck on it.
 *
 *	stalls serve FILE SOURCE	mount a copy of SOURCE on FILE
 *	stalls locked FILE CHILDREN	get stuck with the lock on mappings that the children
 *					share; the last calls execve() once the file "go" exists
 *
 * Each prints a line when it is ready for the stall.
 */
#include <fcntl.h>
#include <linux/fuse.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "workload.h"

#define PAGE 4096
/* Zeroes follow the source, and nothing reads ahead as far as their last page. */
#define FILE_SIZE (64 << 20)
#define MAX_READ (128 << 10)
#define SERVER_THREADS 16
#define MAX_CHILDREN 64
#define STACK_SIZE (64 << 10)

static const char *file, *argument;
static int device, contents;

static void await_file(const char *name, int wanted)
{
	while ((access(name, F_OK) == 0) != wanted)
		usleep(200000);
}

static void say_ready(void)
{
	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
}

static void reply(const struct fuse_in_header *in)
{
	const struct fuse_read_in *wanted = (const void *)(in + 1);
	struct fuse_out_header header = { .unique = in->unique };
	union {
		struct fuse_init_out init;
		struct fuse_attr_out attr;
		struct fuse_open_out open;
		char bytes[MAX_READ];
	} body;
	struct iovec out[] = { { &header, sizeof(header) }, { &body, 0 } };

	switch (in->opcode) {
	case FUSE_INIT:
		body.init = (struct fuse_init_out){ .major = FUSE_KERNEL_VERSION, .minor = 31 };
		out[1].iov_len = sizeof(body.init);
		break;
	case FUSE_GETATTR:
		body.attr = (struct fuse_attr_out){
			.attr = { .ino = 1, .size = FILE_SIZE, .mode = S_IFREG | 0555, .nlink = 1 },
		};
		out[1].iov_len = sizeof(body.attr);
		break;
	case FUSE_OPEN:
		body.open = (struct fuse_open_out){ .open_flags = FOPEN_KEEP_CACHE };
		out[1].iov_len = sizeof(body.open);
		break;
	case FUSE_READ:
		CHECK(wanted->size <= MAX_READ);
		memset(&body, 0, wanted->size);
		CHECK(pread(contents, &body, wanted->size, (off_t)wanted->offset) >= 0);
		out[1].iov_len = wanted->size;
		break;
	case FUSE_FLUSH:
	case FUSE_RELEASE:
		break;
	case FUSE_FORGET:
	case FUSE_INTERRUPT:
		return;
	default:
		header.error = -ENOSYS;
	}
	header.len = sizeof(header) + out[1].iov_len;
	CHECK(writev(device, out, 2) == header.len || errno == ENOENT);
}

/* A request is read even during the stall, so that nothing can end its sender's wait. */
static void *serve_requests(void *arg)
{
	union {
		struct fuse_in_header header;
		char bytes[1 << 16];
	} in;

	while (read(device, &in, sizeof(in)) > 0) {
		await_file("stall", 0);
		reply(&in.header);
	}
	return arg;
}

static void serve(void)
{
	char options[80];
	pthread_t thread;

	device = open("/dev/fuse", O_RDWR);
	contents = open(argument, O_RDONLY);
	CHECK(device >= 0 && contents >= 0 && !close(creat(file, 0700)));
	snprintf(options, sizeof(options), "fd=%d,rootmode=100000,user_id=0,group_id=0", device);
	CHECK(!mount("stalls", file, "fuse", 0, options));
	for (int i = 1; i < SERVER_THREADS; i++)
		CHECK(!pthread_create(&thread, NULL, serve_requests, NULL));
	say_ready();
	serve_requests(NULL);
}

/* Unlike a page fault, this keeps the lock while it waits for the page. */
static void *read_through_proc(void *page)
{
	int memory = open("/proc/self/mem", O_RDONLY);
	char byte;

	await_file("stall", 1);
	CHECK(pread(memory, &byte, 1, (off_t)page) == 1);
	return NULL;
}

static int rest(void *arg)
{
	(void)arg;
	return pause();
}

/* execve() needs the lock on the mappings that it leaves, while it holds one of its own. */
static int exec_when_told(void *arg)
{
	char *argv[2] = { arg };

	/* No page can be faulted in later. */
	execv("", argv);
	await_file("stall", 0);
	usleep(1);
	say_ready();
	await_file("go", 1);
	return execv(arg, argv);
}

/* Once a writer queues behind that reader, so does every later reader. */
static void locked(void)
{
	void *page =
		mmap(NULL, PAGE, PROT_READ, MAP_SHARED, open(file, O_RDONLY), FILE_SIZE - PAGE);
	static char stacks[MAX_CHILDREN + 1][STACK_SIZE] __attribute__((__aligned__(16)));
	long children = strtol(argument, NULL, 10);
	char path[] = "/bin/true";
	pthread_t reader;

	/* Until it has asked, the kernel takes the file to be empty. */
	CHECK(!stat(file, &(struct stat){}));
	CHECK(page != MAP_FAILED && !pthread_create(&reader, NULL, read_through_proc, page));
	CHECK(children <= MAX_CHILDREN);
	for (long i = 1; i <= children; i++)
		CHECK(clone(i < children ? rest : exec_when_told, stacks[i], CLONE_VM | SIGCHLD,
			    path) > 0);
	await_file("stall", 1);
	while (pthread_tryjoin_np(reader, NULL)) {
		CHECK(!mprotect(page, PAGE, PROT_READ));
		usleep(100000);
	}
	work(100);
}

static const struct mode modes[] = { { "serve", serve }, { "locked", locked } };

int main(int argc, char **argv)
{
	CHECK(argc == 4);
	file = argv[2];
	argument = argv[3];
	RUN_MODE(modes, argv[1]);
	return 0;
}
