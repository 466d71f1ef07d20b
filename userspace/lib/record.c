// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The recorder: from the rings to the file, without a copy in between. */
#include <sys/epoll.h>
#include <unistd.h>

#include "files.h"
#include "perf_file.h"
#include "sampler.h"
#include "synth.h"

/*
 * The end of a round promises that nothing older than the last round's records
 * will follow.  The module writes a sample up to a millisecond after its time,
 * so rounds must be well over that apart.
 */
#define ROUND_NS (100 * NSEC_PER_MSEC)

struct vunwind_recorder {
	struct vu_target target;
	struct vu_sampler sampler;
	struct vu_kernel kernel;
	struct vu_files *files;
	struct vu_perf_file file;
	size_t nr_ended;
	u64 round_time;
	u64 round_size;
	u64 lost;
	u64 throttles;
	u64 scratch[VU_MAX_RECORD / sizeof(u64)];
};

static void note_mapping(struct vunwind_recorder *rec, const struct vu_mmap2_record *record)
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

	vu_files_note(rec->files, &map);
}

/* Take note of the side band, and return the number of samples. */
static size_t scan(struct vunwind_recorder *rec, const struct vu_records *records)
{
	const struct perf_event_header *header;
	size_t nr_samples = 0;

	for (size_t pos = 0; pos < records->size; pos += header->size) {
		header = vu_record_at(records, pos);
		if (likely(header->type == PERF_RECORD_SAMPLE))
			nr_samples++;
		else if (header->type == PERF_RECORD_MMAP2)
			note_mapping(rec, vu_record_whole(records, pos, rec->scratch));
		else if (header->type == PERF_RECORD_LOST) /* header, id, count */
			rec->lost += ((const u64 *)vu_record_whole(records, pos, rec->scratch))[2];
		else if (header->type == PERF_RECORD_THROTTLE)
			rec->throttles++;
	}
	return nr_samples;
}

static int write_synthesised(struct vunwind_recorder *rec, struct vu_synth *synth)
{
	struct vu_records records = vu_records_of(&synth->records);
	bool failed = synth->records.failed;

	if (!failed)
		vu_perf_file_append(&rec->file, &records, scan(rec, &records));
	vu_buf_free(&synth->records);
	return failed ? vu_no_memory() : 0;
}

static struct vu_synth new_synth(const struct vunwind_recorder *rec)
{
	const struct vu_event *first = rec->sampler.events.data;

	return (struct vu_synth){ .sample_type = first->attr.sample_type };
}

static int describe_kernel(struct vunwind_recorder *rec)
{
	struct vu_synth synth = new_synth(rec);
	bool sampled = false, fixed_markers = false;
	const struct vu_event *event;

	vu_buf_for_each(event, &rec->sampler.events) {
		sampled |= !event->attr.exclude_kernel;
		if (!vu_event_is_dummy(event))
			fixed_markers |= event->attr.exclude_kernel || !rec->kernel.start;
	}
	if (rec->kernel.start)
		vu_synth_kernel(&synth, &rec->kernel);
	else if (sampled)
		vu_warn("kernel frames will have no names: run as root, or lower kernel.kptr_restrict");
	if (fixed_markers)
		vu_synth_markers(&synth);
	return write_synthesised(rec, &synth);
}

static int describe_process(struct vunwind_recorder *rec, pid_t pid)
{
	struct vu_synth synth = new_synth(rec);

	vu_synth_threads(&synth, pid);
	if (!rec->target.on_exec)
		vu_synth_mappings(&synth, pid);
	return write_synthesised(rec, &synth);
}

static int describe_processes(struct vunwind_recorder *rec)
{
	const struct vu_thread *thread;
	struct vu_buf pids = {};
	pid_t *pid, last = -1;
	int err = 0;

	if (rec->target.all_tasks && vu_proc_processes(&pids))
		err = vu_fail(ENOENT, "cannot list the processes: mount proc on /proc");
	vu_buf_for_each(pid, &pids)
		err = err ?: describe_process(rec, *pid);
	vu_buf_free(&pids);

	vu_buf_for_each(thread, &rec->target.threads) {
		if (thread->pid != last)
			err = err ?: describe_process(rec, thread->pid);
		last = thread->pid;
	}
	return err;
}

static int check_opts(const struct vunwind_record_opts *opts)
{
	if (!opts->path)
		return vu_fail(EINVAL, "there is no output file: name one");
	if (opts->max_frames > VUNWIND_MAX_FRAMES)
		return vu_fail(ERANGE, "a depth of %u is out of range: use 1 to %d",
			       opts->max_frames, VUNWIND_MAX_FRAMES);
	if (opts->ring_pages & (opts->ring_pages - 1))
		return vu_fail(EINVAL, "a ring cannot have %u pages: use a power of two",
			       opts->ring_pages);
	return 0;
}

static int open_events(struct vunwind_recorder *rec, const struct vunwind_record_opts *opts)
{
	struct vu_sampler *sampler = &rec->sampler;
	struct vu_event *event;
	int err;

	sampler->target = &rec->target;
	sampler->max_frames = opts->max_frames ?: VUNWIND_DEFAULT_FRAMES;
	sampler->ring_pages = opts->ring_pages;
	sampler->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (sampler->epoll_fd < 0)
		return vu_fail(errno, "cannot create an epoll instance: %m");
	err = vu_events_init(&sampler->events, opts, &rec->target) ?: vunwind_open(&sampler->vu);
	if (err)
		return err;

	/*
	 * perf forgets the names of the fixed markers when it loads /proc/kcore,
	 * so they are only for a user who cannot see the module's symbols.
	 */
	vu_kernel_read(&rec->kernel);
	vu_buf_for_each(event, &sampler->events)
		if (!rec->kernel.start)
			event->adopt_flags |= VUNWIND_ADOPT_FIXED_MARKERS;
	return vu_sampler_open(sampler);
}

static int begin_file(struct vunwind_recorder *rec, const struct vunwind_record_opts *opts)
{
	struct vu_buf features[VU_FEATURE_LIMIT] = {};
	int err = vu_output_create(&rec->file.out, opts->path);

	err = err ?: vu_features_describe(features, &rec->sampler.events, opts->command_line);
	err = err ?: vu_perf_file_begin(&rec->file, &rec->sampler.events, features);
	for (int i = 0; i < VU_FEATURE_LIMIT; i++)
		vu_buf_free(&features[i]);
	return err ?: describe_kernel(rec);
}

int vunwind_recorder_open(struct vunwind_recorder **result,
			  const struct vunwind_record_opts *user_opts)
{
	struct vunwind_record_opts opts;
	struct vunwind_recorder *rec;
	int err = vu_copy_opts(&opts, sizeof(opts), user_opts) ?: check_opts(&opts);

	*result = NULL;
	if (err)
		return err;
	rec = calloc(1, sizeof(*rec));
	if (!rec)
		return vu_no_memory();
	rec->sampler.epoll_fd = -1;
	rec->file.out.fd = -1;

	err = vu_target_init(&rec->target, &opts);
	err = err ?: open_events(rec, &opts);
	err = err ?: vu_files_create(&rec->files);
	err = err ?: begin_file(rec, &opts);
	if (err)
		vunwind_recorder_close(rec);
	else
		*result = rec;
	return err;
}

int vunwind_recorder_start(struct vunwind_recorder *rec)
{
	/* In this order, a new mapping is in /proc or in a ring, or in both. */
	int err = rec->target.on_exec ? 0 : vu_sampler_enable(&rec->sampler, true);

	return err ?: describe_processes(rec) ?: vu_perf_file_sync(&rec->file);
}

int vunwind_recorder_fd(const struct vunwind_recorder *rec)
{
	return rec->sampler.epoll_fd;
}

/* An event whose task has ended, with all its children, would poll ready for ever. */
static void forget_ended(struct vunwind_recorder *rec)
{
	struct epoll_event ready[64];
	int nr = epoll_wait(rec->sampler.epoll_fd, ready, ARRAY_SIZE(ready), 0);

	for (int i = 0; i < nr; i++)
		if ((ready[i].events & EPOLLHUP) &&
		    !epoll_ctl(rec->sampler.epoll_fd, EPOLL_CTL_DEL, ready[i].data.fd, NULL))
			rec->nr_ended++;
}

static void end_round(struct vunwind_recorder *rec)
{
	struct perf_event_header header = { VU_RECORD_FINISHED_ROUND, 0, sizeof(header) };
	struct vu_records records = { { { &header, sizeof(header) } }, sizeof(header) };

	vu_perf_file_append(&rec->file, &records, 0);
	rec->round_size = rec->file.size;
	rec->round_time = vu_now(CLOCK_MONOTONIC);
}

static void empty_rings(struct vunwind_recorder *rec)
{
	bool round_is_due = vu_now(CLOCK_MONOTONIC) - rec->round_time >= ROUND_NS;
	struct vu_ring *ring;

	vu_buf_for_each(ring, &rec->sampler.rings) {
		struct vu_records records = vu_ring_peek(ring);

		if (!records.size)
			continue;
		vu_perf_file_append(&rec->file, &records, scan(rec, &records));
		vu_ring_consume(ring, records.size);
	}
	if (round_is_due && rec->file.size != rec->round_size)
		end_round(rec);
}

int vunwind_recorder_read(struct vunwind_recorder *rec)
{
	int err;

	if (vu_output_publish(&rec->file.out))
		vu_warn("%s", vunwind_error());
	forget_ended(rec);
	empty_rings(rec);
	err = vu_perf_file_sync(&rec->file);
	return err ?: rec->nr_ended < rec->sampler.nr_polled;
}

static int end_file(struct vunwind_recorder *rec)
{
	struct vu_buf build_ids = {};
	int err;

	vu_kernel_build_ids(&rec->kernel, &build_ids);
	vu_files_build_ids(rec->files, &build_ids);
	err = vu_perf_file_end(&rec->file, &build_ids);
	vu_buf_free(&build_ids);
	return err;
}

int vunwind_recorder_finish(struct vunwind_recorder *rec, struct vunwind_summary *result)
{
	struct vunwind_summary summary = { .stats.size = sizeof(summary.stats) };
	const __u64 *count = summary.stats.count;
	struct vu_sampler *sampler = &rec->sampler;
	int err = vu_sampler_enable(sampler, false);

	/* Make room for what the drain delivers.  end_file() reports a failed write. */
	vunwind_recorder_read(rec);
	err = vunwind_drain(sampler->vu) ?: err;
	empty_rings(rec);
	err = vunwind_get_stats(sampler->vu, &summary.stats) ?: err;
	err = end_file(rec) ?: err;

	summary.samples = rec->file.samples;
	summary.bytes = rec->file.size;
	/* A ring tells of its losses only with the next record that fits. */
	summary.lost = count[VUNWIND_COUNT_LOST_RING];
	if (summary.lost < rec->lost)
		summary.lost = rec->lost;
	summary.lost += count[VUNWIND_COUNT_LOST_CLOSED] + count[VUNWIND_COUNT_LOST_CPU];
	summary.throttles = rec->throttles;
	summary.cpu_ns = vu_sampler_cpu_time(sampler);
	vu_copy_result(result, &summary, sizeof(summary));
	return err;
}

void vunwind_recorder_close(struct vunwind_recorder *rec)
{
	if (!rec)
		return;
	vu_sampler_close(&rec->sampler);
	vu_files_destroy(rec->files);
	vunwind_close(rec->sampler.vu);
	if (rec->sampler.epoll_fd >= 0)
		close(rec->sampler.epoll_fd);
	vu_output_close(&rec->file.out);
	vu_kernel_free(&rec->kernel);
	vu_target_free(&rec->target);
	free(rec);
}
