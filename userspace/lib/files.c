// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The executable files that a recording meets.  Each is read once, soon after
 * it is first mapped, since it may be gone by the end; and on a thread of its
 * own, since a slow disk must not keep the rings waiting.
 */
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "abi.h"
#include "files.h"
#include "perf_file.h"

/* Bounds the memory of a long recording. */
#define MAX_FILES 65536

struct file {
	struct vu_mapping map;
	struct file *next;
	u8 build_id[VU_MAX_BUILD_ID];
	size_t build_id_size;
	char name[];
};

/**
 * struct vu_files - the files, in the order in which they were met
 * @tree: all of them, for tsearch(); only the owner uses it
 * @nr: their number; likewise
 * @first: all of them, as a list
 * @lock: covers the links of the list, and what follows
 * @changed: signalled when @unread or @stopping has
 * @end: the link to put the next one in
 * @unread: the link to the first that the thread has not finished
 * @stopping: the thread is to end
 * @thread: reads them
 */
struct vu_files {
	void *tree;
	size_t nr;
	struct file *first;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct file **end;
	struct file **unread;
	bool stopping;
	pthread_t thread;
};

/*
 * A path can have been given to anything since, so look before opening it.
 * The device is not compared: stat() has its own idea on btrfs and overlayfs.
 */
static int open_if_same(const char *path, const struct vu_mapping *map, bool trusted)
{
	int handle = open(path, O_PATH | O_CLOEXEC), fd = -1;
	struct stat st;
	char link[32];

	if (handle < 0)
		return -1;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	if (!fstat(handle, &st) && S_ISREG(st.st_mode) && (trusted || st.st_ino == map->inode))
		fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	close(handle);
	return fd;
}

static bool is_link_to(const char *link, const char *name)
{
	char target[PATH_MAX];
	ssize_t len = readlink(link, target, sizeof(target));

	return len == (ssize_t)strlen(name) && !memcmp(target, name, len);
}

/**
 * vu_mapping_open() - open the very file that a process has or had mapped
 * @map: the mapping
 *
 * Return: a descriptor, or -1 if the file is gone or out of reach.
 */
int vu_mapping_open(const struct vu_mapping *map)
{
	char path[PATH_MAX + 64];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/root%s", map->pid, map->name);
	fd = open_if_same(path, map, false);
	if (fd < 0)
		fd = open_if_same(map->name, map, false);
	if (fd < 0) {
		/* This finds a deleted file too, but takes privilege. */
		snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, map->pid,
			 map->start, map->end);
		fd = open_if_same(path, map, is_link_to(path, map->name));
	}
	if (fd < 0) {
		snprintf(path, sizeof(path), "/proc/%d/exe", map->pid);
		fd = open_if_same(path, map, is_link_to(path, map->name));
	}
	return fd;
}

static void read_build_id(struct file *file, int fd)
{
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	const void *id;
	ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &id) : 0;

	if (size > 0 && size <= VU_MAX_BUILD_ID) {
		memcpy(file->build_id, id, size);
		file->build_id_size = size;
	}
	elf_end(elf);
}

static void read_file(struct file *file)
{
	int fd = vu_mapping_open(&file->map);

	if (fd < 0)
		return;
	read_build_id(file, fd);
	close(fd);
}

static void *read_files(void *arg)
{
	struct vu_files *files = arg;

	pthread_mutex_lock(&files->lock);
	while (!files->stopping) {
		struct file *file = *files->unread;

		if (!file) {
			pthread_cond_wait(&files->changed, &files->lock);
			continue;
		}
		pthread_mutex_unlock(&files->lock);
		read_file(file);
		pthread_mutex_lock(&files->lock);
		files->unread = &file->next;
		pthread_cond_broadcast(&files->changed);
	}
	pthread_mutex_unlock(&files->lock);
	return NULL;
}

int vu_files_create(struct vu_files **result)
{
	struct vu_files *files = calloc(1, sizeof(*files));
	sigset_t all, old;
	int errnum;

	if (!files)
		return vu_no_memory();
	elf_version(EV_CURRENT);
	pthread_mutex_init(&files->lock, NULL);
	pthread_cond_init(&files->changed, NULL);
	files->end = &files->first;
	files->unread = &files->first;

	/* The program's signals are none of this thread's business. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	errnum = pthread_create(&files->thread, NULL, read_files, files);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (errnum) {
		free(files);
		return vu_fail(errnum, "cannot start a thread: %s", strerror(errnum));
	}
	*result = files;
	return 0;
}

static int compare_files(const void *left, const void *right)
{
	const struct vu_mapping *a = left, *b = right;

	if (a->inode != b->inode)
		return a->inode < b->inode ? -1 : 1;
	return (int)(a->major - b->major ?: a->minor - b->minor) ?: strcmp(a->name, b->name);
}

/* Have the file of a mapping read, unless it has been.  Does not wait. */
void vu_files_note(struct vu_files *files, const struct vu_mapping *map)
{
	size_t size = strlen(map->name) + 1;
	struct file *file;

	if (!map->inode || map->name[0] != '/' || files->nr == MAX_FILES ||
	    tfind(map, &files->tree, compare_files))
		return;
	file = calloc(1, sizeof(*file) + size);
	if (!file)
		return;
	file->map = *map;
	file->map.name = memcpy(file->name, map->name, size);
	if (!tsearch(file, &files->tree, compare_files)) {
		free(file);
		return;
	}
	if (++files->nr == MAX_FILES)
		vu_warn("more than %d executable files: later ones are not read", MAX_FILES);

	pthread_mutex_lock(&files->lock);
	*files->end = file;
	files->end = &file->next;
	pthread_cond_broadcast(&files->changed);
	pthread_mutex_unlock(&files->lock);
}

/* Wait until all files so far have been read. */
void vu_files_wait(struct vu_files *files)
{
	pthread_mutex_lock(&files->lock);
	while (*files->unread)
		pthread_cond_wait(&files->changed, &files->lock);
	pthread_mutex_unlock(&files->lock);
}

/* Add the files to VU_FEATURE_BUILD_ID. */
void vu_files_build_ids(struct vu_files *files, struct vu_buf *feature)
{
	vu_files_wait(files);
	for (const struct file *file = files->first; file; file = file->next)
		vu_feature_add_build_id(feature, file->name, file->build_id, file->build_id_size,
					false);
}

void vu_files_destroy(struct vu_files *files)
{
	if (!files)
		return;
	pthread_mutex_lock(&files->lock);
	files->stopping = true;
	pthread_cond_broadcast(&files->changed);
	pthread_mutex_unlock(&files->lock);
	pthread_join(files->thread, NULL);
	tdestroy(files->tree, free);
	free(files);
}
