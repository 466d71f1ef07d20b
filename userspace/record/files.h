/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The executable files that a recording meets. */
#ifndef VU_FILES_H
#define VU_FILES_H

#include "record/corrections.h"
#include "record/hold.h"
#include "record/points.h"
#include "record/tables.h"

enum vu_edition_state {
	VU_EDITION_UNREAD,
	VU_EDITION_READ,
	VU_EDITION_NOT_ELF,
	VU_EDITION_MISSED, /* it was overwritten before it could be read */
};

/**
 * struct vu_edition - what a file held for a time.  Its inode may have been used again.
 * @newer: the next, or NULL
 * @number: from 0 up
 * @state: how much is known
 * @contents: valid if it has been read
 * @seen_ns: that of the check that began it
 * @generation: likewise
 * @is_packaged: see vu_is_packaged()
 * @met: it has been mapped since its build id was last taken
 * @hold: keeps it
 * @points: those that have no names yet; like what follows, it is the recorder's thread's
 * @is_announced: the output file has a record of its beginning
 */
struct vu_edition {
	struct vu_edition *newer;
	u32 number;
	enum vu_edition_state state;
	struct vu_contents contents;
	u64 seen_ns;
	u64 generation;
	bool is_packaged;
	bool met;
	struct vu_hold hold;
	struct vu_points points;
	bool is_announced;
};

/**
 * struct vu_check - a mapping for which a file is to be looked at
 * @map: the mapping
 * @time: that of its record
 * @seen_ns: by when it had been made, by CLOCK_REALTIME
 * @generation: of the inode, or 0
 * @ticket: for the corrections
 */
struct vu_check {
	struct vu_mapping map;
	u64 time;
	u64 seen_ns;
	u64 generation;
	u64 ticket;
};

/**
 * struct vu_file - a path with a device and an inode
 * @check: the last that was begun; it has the key of the tree
 * @next_check: the one after, if @nr_checks is 2
 * @nr_checks: how many are not done
 * @files: all
 * @next: in their list
 * @order: for its table
 * @oldest: its editions
 * @newest: the last of those
 * @sampled: the one that the samples have got to
 * @mapped_round: the round in which it was last mapped
 * @mapped_ns: when, by CLOCK_MONOTONIC
 * @used_round: the last in which a process was found to have it
 * @naming: the output file for which a helper is reading its names, from 1; or 0
 * @is_anonymous: see vu_is_anonymous()
 * @is_foreseen: its first mapping has been checked, and has yet to be written
 * @is_foretold: it is known by its path, and no mapping of it has been met
 * @spellings: bit 0 if a mapping has had its name since the last build id was taken, and
 *	bit 1 if one has had that with VU_DELETED
 * @name: its path, without that
 */
struct vu_file {
	struct vu_check check;
	struct vu_check next_check;
	int nr_checks;
	struct vu_files *files;
	struct vu_file *next;
	struct vu_table_order order;
	struct vu_edition *oldest;
	struct vu_edition *newest;
	struct vu_edition *sampled;
	u64 mapped_round;
	u64 mapped_ns;
	u64 used_round;
	u64 naming;
	bool is_anonymous;
	bool is_foreseen;
	bool is_foretold;
	u8 spellings;
	char name[];
};

/* The least that the time of day has been ahead of a ring's records when they were read */
struct vu_clock_offset {
	s64 offset;
	u64 found_ns;
};

/**
 * struct vu_files - the files, in the order in which they were met
 * @corrections: takes the records of new editions
 * @tables: takes their tables
 * @names: what wants them held, or NULL
 * @command: the process that is about to map the files that are foretold, or 0
 * @clocks: for records that are not written, and for those that are
 * @lock: covers what follows, and what changes in a file
 * @tree: all of them, for tsearch()
 * @nr: their number
 * @first: all of them, as a list
 * @end: the link to put the next one in
 * @holds: what is held
 */
struct vu_files {
	struct vu_corrections *corrections;
	struct vu_tables tables;
	struct vu_names *names;
	pid_t command;
	struct vu_clock_offset clocks[2];

	pthread_mutex_t lock;
	void *tree;
	size_t nr;
	struct vu_file *first;
	struct vu_file **end;
	struct vu_holds holds;
};

int vu_files_create(struct vu_files **files, struct vu_source *source,
		    struct vu_corrections *corrections);
bool vu_files_foresee(struct vu_files *files, const struct vu_mmap2_record *record, u64 time);
void vu_files_note_record(struct vu_files *files, const struct vu_mmap2_record *record);
void vu_files_note_path(struct vu_files *files, const char *path);
struct vu_file *vu_files_find(struct vu_files *files, const struct vu_mapping *map);
void vu_file_advance(struct vu_file *file, u32 edition);
void vu_files_wait(struct vu_files *files);
void vu_files_take_build_ids(struct vu_files *files, struct vu_buf *feature);
void vu_files_restart(struct vu_files *files);
void vu_files_prune(struct vu_files *files);
void vu_files_destroy(struct vu_files *files);

#endif /* VU_FILES_H */
