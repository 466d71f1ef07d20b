// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The names of events, in perf's syntax. */
#include "event.h"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

static const struct {
	const char *name;
	u32 type;
	u32 config;
} generic_events[] = {
	{ "cycles", HARDWARE(CPU_CYCLES) },
	{ "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", HARDWARE(INSTRUCTIONS) },
	{ "cache-references", HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", HARDWARE(CACHE_MISSES) },
	{ "branches", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "ref-cycles", HARDWARE(REF_CPU_CYCLES) },
	{ "cpu-clock", SOFTWARE(CPU_CLOCK) },
	{ "task-clock", SOFTWARE(TASK_CLOCK) },
	{ "page-faults", SOFTWARE(PAGE_FAULTS) },
	{ "faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "context-switches", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "alignment-faults", SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", SOFTWARE(EMULATION_FAULTS) },
};

static bool parse_generic(struct perf_event_attr *attr, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(generic_events); i++) {
		if (!strcmp(name, generic_events[i].name)) {
			attr->type = generic_events[i].type;
			attr->config = generic_events[i].config;
			return true;
		}
	}
	return false;
}

/* Cut ":u", ":k", ":pp" and the like off the end of @name. */
static void parse_modifiers(struct vu_event *event, char *name)
{
	char *colon = strrchr(name, ':');
	int precision = 0;

	if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "ukp")])
		return;
	event->levels_chosen = strpbrk(colon, "uk");
	if (event->levels_chosen) {
		event->attr.exclude_user = !strchr(colon, 'u');
		event->attr.exclude_kernel = !strchr(colon, 'k');
		event->attr.exclude_hv = 1;
	}
	for (const char *c = colon; *c; c++)
		precision += *c == 'p';
	event->attr.precise_ip = precision < 3 ? precision : 3;
	*colon = '\0';
}

/**
 * vu_event_parse() - find out which event a name stands for
 * @event: zeroed; receives the name, and the attributes that follow from it
 * @name: one event, perhaps with modifiers
 *
 * Return: 0 or a negative errno.
 */
int vu_event_parse(struct vu_event *event, const char *name)
{
	char *base = strdup(name);
	int err = 0;

	event->name = strdup(name);
	if (!base || !event->name) {
		free(base);
		return vu_no_memory();
	}
	parse_modifiers(event, base);
	if (!parse_generic(&event->attr, base))
		err = vu_fail(ENOENT, "unknown event '%s': see 'perf list' for names", name);
	free(base);
	return err;
}
