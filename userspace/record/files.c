// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The executable files that a recording meets.  Each is read as soon as it is
 * mapped, for its build id and then for a table; and looked at again when it is
 * mapped again, since it may have been overwritten.  Helpers do that, since a
 * stalled mount or a large table must not keep the rings waiting.
 */
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "record/files.h"
#include "perfdata/perf_file.h"
#include "symbols/address_space.h"
#include "symbols/generated.h"

/* Bounds the memory of a long recording. */
#define MAX_FILES 65536
/* A command, the loader and the C library */
#define MAX_FORETOLD 3
/* Every process maps these, and package managers overwrite none.  Nor is shared code a program. */
#define PACKAGED_CHECK_NS NSEC_PER_SEC
/* An offset between two clocks serves for this long, in which they drift by less than that. */
#define OFFSET_LIFETIME_NS (10 * NSEC_PER_SEC)
#define MAX_DRIFT_NS (10 * NSEC_PER_MSEC)

/* A helper's answer about a file, which comes with it.  There is none if it cannot be opened. */
struct finding {
	struct vu_contents contents;
	u64 rebuilt_size;
	bool is_elf;
	bool is_packaged;
};

static void look_at_file(const struct vu_mapping *map, const struct vu_buf *input __maybe_unused,
			 struct vu_buf *answer)
{
	const int fd = vu_mapping_open(map);
	const int rebuilt = fd < 0 && !map->shared ? vu_mapping_rebuild(map) : -1;
	struct finding finding = {};

	if (fd < 0 && rebuilt < 0)
		return;
	finding.is_elf = vu_read_contents(fd < 0 ? rebuilt : fd, &finding.contents);
	if (fd < 0) {
		finding.rebuilt_size = finding.contents.size;
		finding.contents = (struct vu_contents){ .id = finding.contents.id };
		vu_work_give((struct vu_fds){ { rebuilt, -1 } });
	} else {
		finding.is_packaged = vu_is_packaged(fd, map->name);
		vu_work_give((struct vu_fds){ { vu_reopen(fd, O_PATH), -1 } });
		close(fd);
	}
	vu_buf_add(answer, &finding, sizeof(finding));
}

/* The answer is @edition. */
struct securing {
	struct vu_contents contents;
	u32 edition;
	bool wants_copy;
};

static void secure_file(const struct vu_mapping *map, const struct vu_buf *input,
			struct vu_buf *answer)
{
	const struct securing *securing = input->data;

	vu_hold_secure(map, &securing->contents, securing->wants_copy);
	vu_buf_add_u32(answer, securing->edition);
}

static struct vu_edition *find_edition(struct vu_edition *edition, u32 number)
{
	while (edition && edition->number != number)
		edition = edition->newer;
	return edition;
}

static void take_copy(void *context, const struct vu_buf *answer, struct vu_fds *fds)
{
	struct vu_file *file = context;
	struct vu_edition *edition;

	pthread_mutex_lock(&file->files->lock);
	edition = find_edition(file->sampled, *(const u32 *)answer->data);
	if (edition)
		vu_hold_update(&edition->hold, fds);
	pthread_mutex_unlock(&file->files->lock);
}

/* Under the lock, like all that follows and has a file as its first argument */
static void hold_newest(struct vu_file *file, int *fd, u64 rebuilt_size)
{
	static const struct vu_job_type type = {
		.queue = VU_QUEUE_COPIES,
		.work = secure_file,
		.done = take_copy,
		.loss = "a copy for its names",
	};
	struct vu_edition *edition = file->newest;
	struct securing securing = { edition->contents, .edition = edition->number };
	const struct vu_job job = { &type, file->check.map,
				    .input = { .data = &securing, .size = sizeof(securing) },
				    .fds = &edition->hold.fds, .context = file };

	if ((rebuilt_size && !vu_has_room_for_copy(&file->files->holds, rebuilt_size)) ||
	    !vu_hold_begin(&file->files->holds, &edition->hold, fd,
			   edition->is_packaged ? 0 :
			   rebuilt_size		?:
						  edition->contents.size) ||
	    edition->is_packaged)
		return;
	securing.wants_copy = edition->hold.copy_size && !rebuilt_size;
	vu_jobs_add(file->files->tables.jobs, &job);
}

static bool add_edition(struct vu_file *file)
{
	struct vu_edition *edition = calloc(1, sizeof(*edition));

	if (!edition)
		return false;
	edition->hold.fds = VU_NO_FDS;
	if (file->newest) {
		edition->number = file->newest->number + 1;
		file->newest->newer = edition;
	}
	file->newest = edition;
	return true;
}

static bool is_written_since(const struct finding *finding, u64 ns)
{
	return finding->contents.mtime_ns > ns &&
	       finding->contents.mtime_ns <= vu_now(CLOCK_REALTIME);
}

/* What the mapping that has been checked was of.  VU_EDITION_UNREAD stands for the newest. */
static enum vu_edition_state judge(const struct vu_file *file, const struct finding *finding)
{
	const struct vu_edition *newest = file->newest;
	const u64 generation = file->check.generation;

	/* Many a process ends before its container's files can be reached through it. */
	if (!finding)
		return newest->state == VU_EDITION_READ && generation && newest->generation &&
				       generation != newest->generation ?
			       VU_EDITION_MISSED :
			       VU_EDITION_UNREAD;
	/* Generated code can be in a file too. */
	if (!finding->is_elf && newest->state != VU_EDITION_READ)
		return newest->state ? VU_EDITION_UNREAD : VU_EDITION_NOT_ELF;
	if (finding->is_elf && newest->state == VU_EDITION_READ &&
	    vu_same_contents(&newest->contents, &finding->contents))
		return VU_EDITION_UNREAD;
	return !finding->is_elf || is_written_since(finding, file->check.seen_ns) ?
		       VU_EDITION_MISSED :
		       VU_EDITION_READ;
}

/* @finding is NULL if the file could not be opened. */
static void take_finding(struct vu_file *file, const struct finding *finding, int *fd,
			 struct vu_synth *synth)
{
	const enum vu_edition_state state = judge(file, finding);
	struct vu_edition *edition = file->newest;

	/* An earlier check found nothing, and what is there now came after it. */
	if (state == VU_EDITION_READ && !edition->state && edition->seen_ns &&
	    is_written_since(finding, edition->seen_ns))
		edition->state = VU_EDITION_MISSED;
	if (state && edition->state) {
		if (!add_edition(file))
			return;
		edition = file->newest;
		vu_synth_edition(synth, &file->check.map, edition->number);
	}
	edition->state = state ?: edition->state;
	edition->seen_ns = edition->seen_ns ?: file->check.seen_ns;
	if (!finding)
		return;
	edition->generation = file->check.generation ?: edition->generation;
	if (state == VU_EDITION_READ) {
		edition->contents = finding->contents;
		edition->is_packaged = finding->is_packaged;
		file->order.id = finding->contents.id;
		vu_tables_order(&file->order, &file->check.map, *fd);
	}
	if (edition->state == VU_EDITION_READ && file->files->names)
		hold_newest(file, fd, finding->rebuilt_size);
}

static void begin_check(struct vu_file *file);

static void end_check(void *context, const struct vu_buf *answer, struct vu_fds *fds)
{
	struct vu_file *file = context;
	struct vu_files *files = file->files;
	struct vu_synth synth = { .sample_type = files->corrections->sample_type };

	pthread_mutex_lock(&files->lock);
	synth.time = file->check.time;
	take_finding(file, answer->size ? answer->data : NULL, &fds->fd[0], &synth);
	file->newest->met = true;
	vu_corrections_deliver(files->corrections, file->check.ticket, synth.records.data,
			       synth.records.failed ? 0 : synth.records.size);
	if (--file->nr_checks) {
		file->check = file->next_check;
		begin_check(file);
	}
	pthread_mutex_unlock(&files->lock);
	vu_buf_free(&synth.records);
}

static void lose_check(void *file)
{
	end_check(file, &(struct vu_buf){}, &VU_NO_FDS);
}

static void begin_check(struct vu_file *file)
{
	static const struct vu_job_type type = {
		.queue = VU_QUEUE_BUILD_IDS,
		.work = look_at_file,
		.done = end_check,
		.lost = lose_check,
		.loss = "its build id, its table and its names",
	};

	vu_jobs_add(file->files->tables.jobs,
		    &(struct vu_job){ .type = &type, .subject = file->check.map, .context = file });
}

/* A check that has yet to begin serves later mappings too, through the last one's process. */
static void ask_for_check(struct vu_file *file, struct vu_check check)
{
	check.map.name = file->name;
	if (file->nr_checks == 2) {
		file->next_check.map = check.map;
		return;
	}
	check.ticket = vu_corrections_expect(file->files->corrections);
	*(file->nr_checks ? &file->next_check : &file->check) = check;
	if (!file->nr_checks++)
		begin_check(file);
}

static bool needs_check(struct vu_file *file, const struct vu_check *check)
{
	const struct vu_check *last = &file->check;
	const bool was_foreseen = file->is_foreseen;

	file->is_foreseen = false;
	if (was_foreseen && check->map.pid == last->map.pid && check->map.start == last->map.start)
		return false;
	if (!file->newest->is_packaged && !check->map.shared)
		return true;
	return check->seen_ns >= last->seen_ns + PACKAGED_CHECK_NS ||
	       check->seen_ns + PACKAGED_CHECK_NS < last->seen_ns;
}

/* The tables last as long as @source.  Destroy the jobs before either that or the result. */
int vu_files_create(struct vu_files **result, struct vu_source *source,
		    struct vu_corrections *corrections)
{
	struct vu_files *files = calloc(1, sizeof(*files));

	if (!files)
		return vu_no_memory();
	files->corrections = corrections;
	files->tables = (struct vu_tables){ source, .jobs = corrections->jobs };
	pthread_mutex_init(&files->lock, NULL);
	files->end = &files->first;
	*result = files;
	return 0;
}

static int compare_files(const void *left, const void *right)
{
	const struct vu_mapping *a = left, *b = right;
	size_t len;

	if (a->inode != b->inode)
		return a->inode < b->inode ? -1 : 1;
	if (a->major != b->major || a->minor != b->minor)
		return vu_compare(a->major, b->major) ?: vu_compare(a->minor, b->minor);
	len = vu_path_length(a->name);
	return vu_compare(len, vu_path_length(b->name)) ?: memcmp(a->name, b->name, len);
}

static struct vu_file *add_file(struct vu_files *files, const struct vu_mapping *map)
{
	const size_t size = vu_path_length(map->name);
	struct vu_file *file = files->nr < MAX_FILES ? calloc(1, sizeof(*file) + size + 1) : NULL;

	if (!file)
		return NULL;
	file->files = files;
	file->is_anonymous = vu_is_anonymous(map->name);
	file->check.map = *map;
	file->check.map.name = memcpy(file->name, map->name, size);
	file->order = (struct vu_table_order){ &files->tables, .name = file->name };
	if (!add_edition(file) || !tsearch(file, &files->tree, compare_files)) {
		free(file->newest);
		free(file);
		return NULL;
	}
	file->oldest = file->newest;
	file->sampled = file->newest;
	if (++files->nr == MAX_FILES)
		vu_warn("more than %d executable files: later ones are not read", MAX_FILES);
	*files->end = file;
	files->end = &file->next;
	return file;
}

/* On overlayfs and btrfs, a record has other numbers than stat() gives.  Those files are first. */
static struct vu_file *find_foretold(struct vu_files *files, const struct vu_mapping *map)
{
	struct vu_file *file = map->pid == files->command ? files->first : NULL;

	for (int i = 0; file && i < MAX_FORETOLD; i++, file = file->next) {
		struct vu_mapping *key = &file->check.map;

		if (!file->is_foretold || file->nr_checks || strcmp(file->name, map->name) != 0)
			continue;
		tdelete(file, &files->tree, compare_files);
		key->major = map->major;
		key->minor = map->minor;
		key->inode = map->inode;
		/* Another file may have that path by now, so it gets another look. */
		file->check.seen_ns = 0;
		file->is_foreseen = false;
		return tsearch(file, &files->tree, compare_files) ? file : NULL;
	}
	return NULL;
}

/* Of anonymous memory, only a memfd that a loader has mapped can be a program's code. */
static bool may_be_object(const struct vu_mapping *map)
{
	if (vu_is_anonymous(map->name))
		return !strncmp(map->name, VU_MEMFD, strlen(VU_MEMFD)) && !map->shared;
	return vu_has_file(map);
}

/*
 * Have the file of a mapping read; unless its record @is_written, only if it is new.
 * Return true if that record is in no hurry.
 */
static bool note(struct vu_files *files, struct vu_check check, bool is_written)
{
	const struct vu_mapping *map = &check.map;
	struct vu_file **found, *known, *file;
	bool is_routine;

	if (!may_be_object(map))
		return !vu_is_anonymous(map->name);
	pthread_mutex_lock(&files->lock);
	found = tfind(map, &files->tree, compare_files);
	known = found ? *found : map->pid ? find_foretold(files, map) : NULL;
	file = known ?: add_file(files, map);
	is_routine = found && known && known->newest->is_packaged;
	if (file && (!known || (is_written && needs_check(file, &check))))
		ask_for_check(file, check);
	else if (file && is_written)
		file->newest->met = true;
	if (file) {
		file->is_foreseen |= !known && !is_written;
		file->is_foretold = !map->pid && !known;
		file->spellings |= BIT(!!map->name[vu_path_length(map->name)]);
		file->mapped_round = READ_ONCE(files->corrections->round);
		file->mapped_ns = vu_now(CLOCK_MONOTONIC);
	}
	pthread_mutex_unlock(&files->lock);
	return is_routine;
}

/* A time of day by which a record had been made.  No call reads perf's own clock. */
static u64 time_of_day(struct vu_clock_offset *clock, u64 time)
{
	const u64 now = vu_now(CLOCK_REALTIME);

	if (!time)
		return now;
	if ((s64)(now - time) < clock->offset || now - clock->found_ns > OFFSET_LIFETIME_NS)
		*clock = (struct vu_clock_offset){ now - time, now };
	time += clock->offset + MAX_DRIFT_NS;
	return time < now ? time : now;
}

static struct vu_check check_of(const struct vu_mmap2_record *record, u64 seen_ns)
{
	return (struct vu_check){ vu_mapping_of_record(record), .seen_ns = seen_ns,
				  .generation = record->generation };
}

/* Take note, without waiting, of a PERF_RECORD_MMAP2 that will not be written; see note(). */
bool vu_files_foresee(struct vu_files *files, const struct vu_mmap2_record *record, u64 time)
{
	return note(files, check_of(record, time_of_day(&files->clocks[0], time)), false);
}

/* Likewise of one that is written. */
void vu_files_note_record(struct vu_files *files, const struct vu_mmap2_record *record)
{
	const u64 time = vu_side_band_time(&record->header, files->corrections->sample_type);
	struct vu_check check = check_of(record, time_of_day(&files->clocks[1], time));

	check.time = time;
	note(files, check, true);
}

/* The answer is a struct vu_mapping and then its name, or nothing. */
static void resolve_path(const struct vu_mapping *path, const struct vu_buf *input __maybe_unused,
			 struct vu_buf *answer)
{
	char *name = realpath(path->name, NULL);
	struct stat st;

	if (name && !stat(name, &st)) {
		struct vu_mapping map = {
			.major = major(st.st_dev),
			.minor = minor(st.st_dev),
			.inode = st.st_ino,
		};

		vu_buf_add(answer, &map, sizeof(map));
		vu_buf_add_string(answer, name, 1);
	}
	free(name);
}

static void note_resolved(void *files, const struct vu_buf *answer,
			  struct vu_fds *fds __maybe_unused)
{
	struct vu_mapping *map = answer->data;

	if (!answer->size)
		return;
	map->name = (const char *)(map + 1);
	note(files, (struct vu_check){ *map, .seen_ns = vu_now(CLOCK_REALTIME) }, false);
}

/* Likewise for a file that is not mapped yet. */
void vu_files_note_path(struct vu_files *files, const char *path)
{
	static const struct vu_job_type type = {
		.queue = VU_QUEUE_BUILD_IDS,
		.work = resolve_path,
		.done = note_resolved,
		.loss = "its table",
	};

	vu_jobs_add(files->tables.jobs,
		    &(struct vu_job){ .type = &type, .subject.name = path, .context = files });
}

/* The file of a mapping that has been noted, or NULL */
struct vu_file *vu_files_find(struct vu_files *files, const struct vu_mapping *map)
{
	struct vu_file **known, *file;

	pthread_mutex_lock(&files->lock);
	known = tfind(map, &files->tree, compare_files);
	file = known ? *known : NULL;
	pthread_mutex_unlock(&files->lock);
	return file;
}

/* The samples have got to the record of an edition. */
void vu_file_advance(struct vu_file *file, u32 number)
{
	struct vu_edition *edition;

	pthread_mutex_lock(&file->files->lock);
	edition = find_edition(file->sampled, number);
	if (edition) {
		edition->is_announced = true;
		file->sampled = edition;
	}
	pthread_mutex_unlock(&file->files->lock);
}

/* Wait until all files so far have been read, but for those that are stalled. */
void vu_files_wait(struct vu_files *files)
{
	vu_jobs_wait(files->tables.jobs,
		     BIT(VU_QUEUE_BUILD_IDS) | BIT(VU_QUEUE_TABLES) | BIT(VU_QUEUE_COPIES), NULL,
		     NULL);
}

static void list_build_ids(struct vu_file *file, struct vu_buf *feature)
{
	char deleted[PATH_MAX + sizeof(VU_DELETED)];

	file->newest->met |= file->nr_checks;
	for (struct vu_edition *edition = file->oldest; edition; edition = edition->newer) {
		const struct vu_build_id *id = &edition->contents.id;

		if (edition->met && (file->spellings & BIT(0)))
			vu_feature_add_build_id(feature, file->name, id->bytes, id->size, false);
		if (edition->met && (file->spellings & BIT(1)) &&
		    snprintf(deleted, sizeof(deleted), "%s" VU_DELETED, file->name) > 0)
			vu_feature_add_build_id(feature, deleted, id->bytes, id->size, false);
		edition->met = false;
	}
	file->spellings = 0;
}

/* Add to VU_FEATURE_BUILD_ID the files met since the last call, if they have been read. */
void vu_files_take_build_ids(struct vu_files *files, struct vu_buf *feature)
{
	pthread_mutex_lock(&files->lock);
	for (struct vu_file *file = files->first; file; file = file->next)
		list_build_ids(file, feature);
	pthread_mutex_unlock(&files->lock);
}

static void drop_editions(struct vu_file *file, const struct vu_edition *until)
{
	while (file->oldest != until) {
		struct vu_edition *edition = file->oldest;

		file->oldest = edition->newer;
		vu_hold_end(&file->files->holds, &edition->hold);
		vu_buf_free(&edition->points.keys);
		free(edition);
	}
}

/* A new output file begins, with the editions that the last one ended with. */
void vu_files_restart(struct vu_files *files)
{
	pthread_mutex_lock(&files->lock);
	for (struct vu_file *file = files->first; file; file = file->next) {
		if (!files->names)
			file->sampled = file->newest;
		drop_editions(file, file->sampled);
		file->sampled->is_announced = false;
	}
	pthread_mutex_unlock(&files->lock);
}

static void free_file(void *file)
{
	drop_editions(file, NULL);
	free(file);
}

/* Forget the files that this output file has not had, unless a job may refer to one. */
void vu_files_prune(struct vu_files *files)
{
	if (!vu_jobs_are_idle(files->tables.jobs))
		return;
	for (files->end = &files->first; *files->end;) {
		struct vu_file *file = *files->end;

		if (file->spellings || file->oldest != file->newest) {
			files->end = &file->next;
			continue;
		}
		*files->end = file->next;
		files->nr--;
		tdelete(file, &files->tree, compare_files);
		free_file(file);
	}
}

void vu_files_destroy(struct vu_files *files)
{
	if (!files)
		return;
	vu_tables_free(&files->tables);
	tdestroy(files->tree, free_file);
	free(files);
}
