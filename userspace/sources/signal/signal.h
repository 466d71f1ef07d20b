/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The recorder's half of the signal source. */
#ifndef VU_SIGNAL_SOURCE_H
#define VU_SIGNAL_SOURCE_H

#include "channel/channel.h"
#include "perfdata/synth.h"
#include "sources/copy/copy.h"

/**
 * struct vu_inbox - the recorder's end of the channel
 * @fd: the shared memory, or -1
 * @channel: its mapping, or NULL
 * @terms: our own copy of its terms
 * @size: its length, with the tables
 * @nr_tables: how many of those there are
 * @lanes: for each, how far it has been read, and who had it at the last look
 * @damaged: a lane has had something that is no message
 */
struct vu_inbox {
	int fd;
	struct vu_channel *channel;
	struct vu_terms terms;
	size_t size;
	u32 nr_tables;
	struct {
		u64 tail;
		pid_t owner;
	} lanes[VU_MAX_LANES];
	bool damaged;
};

/**
 * struct vu_signal_source - agents, and copies of the stack for what they miss
 * @copy: first, so that its operations find the rest
 * @inbox: see there
 * @agent_path: where the agent is
 * @agent_fd: keeps the agent open, if its path will not do for LD_PRELOAD; or -1
 * @variables: the strings of @environment
 * @environment: for the command
 * @messages: those that have been read, and not yet taken
 * @threads: what is known of each thread, for tsearch()
 * @nr_threads: their number
 * @nr_mappings: how many the agents have told of, if there is no event
 * @notices: a u64 for each that has been given, of its obstacle and its path
 * @untold: how many more there were
 * @silent: how many ticks passed with no sample from an agent that was to take them
 */
struct vu_signal_source {
	struct vu_copy_source copy;
	struct vu_inbox inbox;
	char agent_path[PATH_MAX];
	int agent_fd;
	char *variables;
	const char *environment[3];
	struct vu_buf messages;
	void *threads;
	size_t nr_threads;
	size_t nr_mappings;
	struct vu_buf notices;
	u64 untold;
	u64 silent;
};

/* inbox.c */
int vu_inbox_open(struct vu_inbox *inbox);
void vu_inbox_publish(struct vu_inbox *inbox);
int vu_inbox_add_table(struct vu_inbox *inbox, const struct vu_compiled *table, const char *name);
void vu_inbox_read(struct vu_inbox *inbox, struct vu_buf *messages);
void vu_inbox_close(struct vu_inbox *inbox);

/* merge.c */
void vu_signal_convert(struct vu_source *source, struct vu_sampler *sampler);

/* message.c */
const char *vu_obstacle_text(unsigned int obstacle);
bool vu_sample_is_sound(const struct vu_sample_message *sample);
void vu_take_agent_sample(struct vu_signal_source *signal, struct vu_sampler *sampler,
			  const struct vu_sample_message *sample, char comm[VU_COMM_SIZE]);
void vu_take_notice(struct vu_signal_source *signal, const struct vu_message *notice);

#endif /* VU_SIGNAL_SOURCE_H */
