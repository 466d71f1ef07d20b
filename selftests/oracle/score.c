// SPDX-License-Identifier: GPL-2.0
/* Compare chains, and name the places where they went wrong. */
#include <elfutils/libdwfl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "score.h"

#define MAX_PLACES 4096
#define LISTED_PLACES 12

enum outcome {
	COMPLETE,
	COMPLETE_WRONG,
	GUESSED,
	GUESSED_WRONG,
	TRUNCATED,
	TRUNCATED_WRONG,
	NR_OUTCOMES
};

static const char *const outcome_names[NR_OUTCOMES] = { "complete",  "complete-wrong",
							"guessed",   "guessed-wrong",
							"truncated", "truncated-wrong" };

/* The last frame that was right */
struct place {
	u64 addr;
	enum outcome outcome;
	int verdict;
	long count;
	char symbol[64];
	char name[160];
};

struct demands demands;

static struct place places[MAX_PLACES];
static size_t nr_places;
static long counts[NR_OUTCOMES];
static Dwfl *symbols;

void score_mappings_changed(void)
{
	dwfl_end(symbols);
	symbols = NULL;
}

static int no_debuginfo(Dwfl_Module *module __maybe_unused, void **data __maybe_unused,
			const char *name __maybe_unused, Dwarf_Addr base __maybe_unused,
			const char *file __maybe_unused, const char *link __maybe_unused,
			GElf_Word crc __maybe_unused, char **found __maybe_unused)
{
	return -1;
}

static const char *symbol_at(u64 addr, pid_t tid)
{
	static const Dwfl_Callbacks callbacks = { .find_elf = dwfl_linux_proc_find_elf,
						  .find_debuginfo = no_debuginfo };

	if (!symbols) {
		symbols = dwfl_begin(&callbacks);
		dwfl_linux_proc_report(symbols, tid);
		dwfl_report_end(symbols, NULL, NULL);
	}
	return dwfl_module_addrname(dwfl_addrmodule(symbols, addr), addr);
}

/* A function that has no symbol goes by its caller's, after a <. */
static void name_place(struct place *p, u64 caller, pid_t tid)
{
	const struct host_mapping *m = host_mapping_at(p->addr);
	const char *symbol = symbol_at(p->addr, tid);

	snprintf(p->symbol, sizeof(p->symbol), " %s%s ", symbol ? "" : "<",
		 symbol				    ?:
			 symbol_at(caller - 1, tid) ?:
						      "?");
	snprintf(p->name, sizeof(p->name), "%s+%#lx", m && m->path ? basename(m->path) : "",
		 p->addr - (m ? m->region.header : 0));
}

static struct place *find_place(u64 addr, u64 caller, enum outcome outcome, pid_t tid)
{
	struct place *p;

	for (p = places; p < places + nr_places; p++)
		if (p->addr == addr && p->outcome == outcome)
			return p;
	if (nr_places == MAX_PLACES)
		return NULL;
	nr_places++;
	*p = (struct place){ .addr = addr, .outcome = outcome };
	name_place(p, caller, tid);
	return p;
}

static enum outcome outcome_of(const struct chain *chain, u32 right, size_t true_nr)
{
	bool whole = right == chain->nr && right == true_nr;

	if (chain->verdict == VUNWIND_COMPLETE)
		return whole ? COMPLETE : COMPLETE_WRONG;
	if (chain->verdict == VUNWIND_GUESSED)
		return whole ? GUESSED : GUESSED_WRONG;
	return right == chain->nr ? TRUNCATED : TRUNCATED_WRONG;
}

void score(const struct truth *t, const struct chain *chain)
{
	const struct true_stack *s = &t->stack;
	enum outcome outcome;
	struct place *p;
	u32 right = 1;

	while (right < chain->nr && right <= s->depth &&
	       chain->frames[right] == s->frame[s->depth - right].ip)
		right++;
	outcome = outcome_of(chain, right, s->depth + 1);
	if (outcome != COMPLETE && outcome != GUESSED) {
		p = find_place(chain->frames[right - 1],
			       right <= s->depth ? s->frame[s->depth - right].ip : 0, outcome,
			       t->tid);
		if (p) {
			p->count++;
			p->verdict = chain->verdict;
		}
	}
	counts[outcome]++;
}

static int by_importance(const void *a, const void *b)
{
	const struct place *x = a, *y = b;

	if ((x->outcome == COMPLETE_WRONG) != (y->outcome == COMPLETE_WRONG))
		return x->outcome == COMPLETE_WRONG ? -1 : 1;
	return (y->count > x->count) - (y->count < x->count);
}

static bool meets(long part, long whole, double percent, const char *what)
{
	if (100.0 * (double)part >= percent * (double)whole)
		return true;
	printf("#   fewer than %g%% %s\n", percent, what);
	return false;
}

/* Print one line of counts, and return whether they are good enough. */
bool score_report(const char *name)
{
	long all = 0;
	bool good;

	printf("%s:", name);
	for (int i = 0; i < NR_OUTCOMES; i++) {
		all += counts[i];
		printf(" %s=%ld", outcome_names[i], counts[i]);
	}
	putchar('\n');
	good = all && !counts[COMPLETE_WRONG];
	good &= meets(counts[GUESSED], counts[GUESSED] + counts[GUESSED_WRONG], demands.guesses,
		      "of the guesses are right");
	good &= meets(counts[COMPLETE], all, demands.complete, "are complete");
	good &= meets(counts[COMPLETE] + counts[GUESSED], all, demands.rooted, "reach the root");

	qsort(places, nr_places, sizeof(*places), by_importance);
	for (const struct place *p = places; p < places + nr_places && p < places + LISTED_PLACES;
	     p++)
		if (!good || demands.verbose)
			printf("#   %ld %s (%s) after%s%s\n", p->count, outcome_names[p->outcome],
			       verdict_name(p->verdict), p->symbol, p->name);
	return good;
}
