/* SPDX-License-Identifier: GPL-2.0 */
/* Count how the walker's chains compare with the truth. */
#ifndef SCORE_H
#define SCORE_H

#include "host.h"
#include "truth.h"

/**
 * struct demands - what a run must meet, besides having no wrong complete chain
 * @complete: the least percentage of chains that are complete
 * @rooted: the least that are complete or guessed
 * @guesses: the least percentage of guessed chains that are right
 * @verbose: list where chains ended early or went wrong, even in a good run
 */
struct demands {
	double complete;
	double rooted;
	double guesses;
	bool verbose;
};

extern struct demands demands;

void score(const struct truth *t, const struct chain *chain);
void score_mappings_changed(void);
bool score_report(const char *name);

#endif /* SCORE_H */
