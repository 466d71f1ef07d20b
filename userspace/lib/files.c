// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The executable files that a recording meets.  Each is read once, for its
 * build id and for a table, as soon as it is mapped; and on a thread of its
 * own, since a slow disk or a large table must not keep the rings waiting.
 */
#include <elfutils/libdwelf.h>
#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "files.h"
#include "perf_file.h"
#include "supply.h"
#include "symbols.h"

/* Bounds the memory of a long recording. */
#define MAX_FILES 65536

struct file {
	struct vu_mapping map;
	struct file *next;
	u8 build_id[VU_MAX_BUILD_ID];
	size_t build_id_size;
	bool met; /* since the build ids were last taken; only the owner uses it */
	char name[];
};

/**
 * struct vu_files - the files, in the order in which they were met
 * @vu: where tables go
 * @builds: one file for each build id, for tsearch(); only the thread uses it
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
	struct vunwind *vu;
	void *builds;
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

static int compare_builds(const void *left, const void *right)
{
	const struct file *a = left, *b = right;

	return memcmp(a->build_id, b->build_id, sizeof(a->build_id));
}

/* A table is found by build id, so copies of a file share one, and one warning. */
static void supply(struct vu_files *files, struct file *file, int fd)
{
	long ret;

	if (file->build_id_size && tfind(file, &files->builds, compare_builds))
		return;
	ret = vu_supply(files->vu, &file->map, fd, 0);
	if (ret < 0)
		vu_warn("%s", vunwind_error());
	/* Another copy may not have been stripped. */
	if (ret && file->build_id_size)
		tsearch(file, &files->builds, compare_builds);
}

static void read_file(struct vu_files *files, struct file *file)
{
	int fd = vu_mapping_open(&file->map);

	if (fd < 0)
		return;
	/* Generated code can be in a file too. */
	if (vu_is_elf(fd)) {
		read_build_id(file, fd);
		supply(files, file, fd);
	}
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
		read_file(files, file);
		pthread_mutex_lock(&files->lock);
		files->unread = &file->next;
		pthread_cond_broadcast(&files->changed);
	}
	pthread_mutex_unlock(&files->lock);
	return NULL;
}

/* The tables last as long as @vu, which must outlive the result. */
int vu_files_create(struct vu_files **result, struct vunwind *vu)
{
	struct vu_files *files = calloc(1, sizeof(*files));
	sigset_t all, old;
	int errnum;

	if (!files)
		return vu_no_memory();
	elf_version(EV_CURRENT);
	files->vu = vu;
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
static void note(struct vu_files *files, const struct vu_mapping *map)
{
	size_t size = strlen(map->name) + 1;
	struct file *file, **known;

	if (!map->inode || map->name[0] != '/')
		return;
	known = tfind(map, &files->tree, compare_files);
	if (known)
		(*known)->met = true;
	if (known || files->nr == MAX_FILES)
		return;
	file = calloc(1, sizeof(*file) + size);
	if (!file)
		return;
	file->met = true;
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

/* Likewise for a PERF_RECORD_MMAP2. */
void vu_files_note_record(struct vu_files *files, const struct vu_mmap2_record *record)
{
	struct vu_mapping map = {
		.pid = record->tid,
		.start = record->start,
		.end = record->start + record->size,
		.major = record->major,
		.minor = record->minor,
		.inode = record->inode,
		.name = record->name,
	};

	note(files, &map);
}

static int note_if_code(const struct vu_mapping *map, void *files)
{
	if (map->prot & PROT_EXEC)
		note(files, map);
	return 0;
}

/* Likewise for the code that a process has now. */
void vu_files_note_process(struct vu_files *files, pid_t pid)
{
	vu_proc_maps(pid, note_if_code, files);
}

/* Likewise for a file that is not mapped yet. */
void vu_files_note_path(struct vu_files *files, const char *path)
{
	char *name = realpath(path, NULL);
	struct stat st;

	if (name && !stat(name, &st)) {
		struct vu_mapping map = {
			.major = major(st.st_dev),
			.minor = minor(st.st_dev),
			.inode = st.st_ino,
			.name = name,
		};

		note(files, &map);
	}
	free(name);
}

/* Wait until all files so far have been read. */
void vu_files_wait(struct vu_files *files)
{
	pthread_mutex_lock(&files->lock);
	while (*files->unread)
		pthread_cond_wait(&files->changed, &files->lock);
	pthread_mutex_unlock(&files->lock);
}

/* Add to VU_FEATURE_BUILD_ID the files met since the last call, if they have been read. */
void vu_files_take_build_ids(struct vu_files *files, struct vu_buf *feature)
{
	pthread_mutex_lock(&files->lock);
	for (struct file *file = files->first; file != *files->unread; file = file->next) {
		if (file->met)
			vu_feature_add_build_id(feature, file->name, file->build_id,
						file->build_id_size, false);
		file->met = false;
	}
	pthread_mutex_unlock(&files->lock);
}

static void keep(void *file __maybe_unused)
{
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
	tdestroy(files->builds, keep);
	tdestroy(files->tree, free);
	free(files);
}
