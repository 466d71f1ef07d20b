// SPDX-License-Identifier: GPL-2.0
/* vunwind record */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cmd.h"

static const char help[] =
	"usage: vunwind record [OPTION...] [--] COMMAND...\n"
	"       vunwind record [OPTION...] -p PID | -t TID | -a | -C CPUS | -G CGROUP [COMMAND...]\n"
	"\n"
	"Sample complete call stacks into a file for 'perf report' and 'perf script'.\n"
	"\n"
	"  -e, --event EVENT,...   what to sample (cycles, or else cpu-clock)\n"
	"  -F, --freq HZ           samples a second (999)\n"
	"  -c, --count PERIOD      or else, events a sample\n"
	"  -p, --pid PID,...       record these processes\n"
	"  -t, --tid TID,...       record these threads\n"
	"  -a, --all-cpus          record every task\n"
	"  -C, --cpu CPUS          record only on these CPUs, such as 0,2-3\n"
	"  -G, --cgroup NAME       record only this cgroup\n"
	"      --duration TIME     stop after 10s, 200ms, 5m..., and end the command\n"
	"      --max-stack N       the most user frames (1024, at most 8000)\n"
	"  -o, --output FILE       where to write (perf.data); the last is kept as FILE.old\n"
	"  -m, --mmap-pages PAGES  the size of each CPU's ring (512)\n"
	"  -k, --clockid CLOCK     the clock of the timestamps, such as monotonic\n"
	"\n"
	"  vunwind record -F 499 -- python3 job.py\n"
	"  vunwind record -p 1234 --duration 30s\n";

enum { OPT_DURATION = UCHAR_MAX + 1, OPT_MAX_STACK };

static const struct option options[] = {
	{ "all-cpus", no_argument, NULL, 'a' },
	{ "cgroup", required_argument, NULL, 'G' },
	{ "clockid", required_argument, NULL, 'k' },
	{ "count", required_argument, NULL, 'c' },
	{ "cpu", required_argument, NULL, 'C' },
	{ "duration", required_argument, NULL, OPT_DURATION },
	{ "event", required_argument, NULL, 'e' },
	{ "freq", required_argument, NULL, 'F' },
	{ "help", no_argument, NULL, 'h' },
	{ "max-stack", required_argument, NULL, OPT_MAX_STACK },
	{ "mmap-pages", required_argument, NULL, 'm' },
	{ "output", required_argument, NULL, 'o' },
	{ "pid", required_argument, NULL, 'p' },
	{ "tid", required_argument, NULL, 't' },
	{},
};

struct arguments {
	struct request request;
	struct pid_list pids;
	struct pid_list tids;
	const char **events;
	size_t nr_events;
	bool all;
};

static void take_option(struct arguments *args, int option)
{
	struct vunwind_record_opts *opts = &args->request.opts;

	switch (option) {
	case 'a':
		args->all = true;
		break;
	case 'c':
		opts->period = parse_number("period", optarg, INT64_MAX);
		break;
	case 'C':
		opts->cpus = optarg;
		break;
	case 'e':
		args->events = grow_array(args->events, args->nr_events + 2, sizeof(char *));
		args->events[args->nr_events++] = optarg;
		args->events[args->nr_events] = NULL;
		break;
	case 'F':
		opts->frequency = parse_number("rate", optarg, INT_MAX);
		break;
	case 'g': /* perf's habit; there are always call chains */
		break;
	case 'G':
		opts->cgroup = optarg;
		break;
	case 'k':
		opts->clock = optarg;
		break;
	case 'm':
		opts->ring_pages = parse_pages(optarg);
		break;
	case 'o':
		if (!strcmp(optarg, "-"))
			usage_error("cannot write to standard output: name a file");
		opts->path = optarg;
		break;
	case 'p':
		parse_pids(&args->pids, optarg);
		break;
	case 't':
		parse_pids(&args->tids, optarg);
		break;
	case OPT_DURATION:
		args->request.duration_ns = parse_duration(optarg);
		break;
	case OPT_MAX_STACK:
		opts->max_frames = parse_number("depth", optarg, VUNWIND_MAX_FRAMES);
		break;
	}
}

static void choose_target(struct arguments *args)
{
	struct request *request = &args->request;
	struct vunwind_record_opts *opts = &request->opts;
	bool tasks = args->pids.nr || args->tids.nr;

	if (tasks && (args->all || opts->cgroup))
		usage_error("-p and -t cannot be combined with -a or -G: choose one");
	request->has_target = tasks || args->all || opts->cpus || opts->cgroup;
	if (!request->has_target && !request->command)
		usage_error("nothing to record: give a command, -p PID or -a");
	opts->pids = args->pids.pids;
	opts->nr_pids = args->pids.nr;
	opts->tids = args->tids.pids;
	opts->nr_tids = args->tids.nr;
}

int cmd_record(int argc, char **argv)
{
	struct arguments args = {};
	struct vunwind_record_opts *opts = &args.request.opts;
	int option, status;

	opts->size = sizeof(*opts);
	opts->path = "perf.data";
	opts->command_line = (const char *const *)argv;
	while ((option = next_option(argc, argv, "+:ac:C:e:F:gG:hk:m:o:p:t:", options)) != -1) {
		if (option == 'h') {
			fputs(help, stdout);
			exit(0);
		}
		take_option(&args, option);
	}
	opts->events = args.events;
	args.request.command = optind < argc ? argv + optind : NULL;
	choose_target(&args);

	status = supervise(&args.request);
	free(args.events);
	free(args.pids.pids);
	free(args.tids.pids);
	return status;
}
