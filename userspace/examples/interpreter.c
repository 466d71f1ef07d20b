// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A small stack language, whose words appear in profiles by name and line.
 *
 *	: square  dup * ;
 *	: work    12 square drop ;
 *	: main    1000000 times work ;
 *
 * A call of a word stays inside run().  "times" goes through C, and so starts
 * another run().  Only the lines that mention vunwind are there for profilers.
 *
 *	cc -O2 interpreter.c && vunwind record ./a.out PROGRAM
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vunwind/interpreter.h>

VUNWIND_INTERPRETER("words");

#define LIMIT 256
#define BLANKS " \t\r\n"

enum op { ADD, MULTIPLY, DUP, DROP, PRINT, RETURN, NUMBER, CALL, TIMES };

static const char *const builtins[] = { "+", "*", "dup", "drop", ".", ";" };

struct instruction {
	enum op op;
	uint32_t line;
	unsigned long operand;
};

struct word {
	struct vunwind_function names;
	const struct instruction *code;
};

struct frame {
	struct vunwind_frame shown;
	const struct instruction *next;
};

static struct instruction code[LIMIT];
static struct word words[LIMIT];
static unsigned long values[LIMIT];
static size_t nr_code, nr_words, nr_values;

static void push(unsigned long value)
{
	if (nr_values == LIMIT)
		errx(1, "the stack is full");
	values[nr_values++] = value;
}

static unsigned long pop(void)
{
	if (!nr_values)
		errx(1, "the stack is empty");
	return values[--nr_values];
}

static void enter(struct frame *frame, const struct word *word, const void *native)
{
	frame->next = word->code;
	vunwind_frame_push(&frame->shown, &word->names, word->code->line, native);
}

static void run(const struct word *word);

static __attribute__((__noinline__)) void repeat(const struct word *word, unsigned long count)
{
	while (count--)
		run(word);
}

/* A word can call only earlier ones, so there are never more frames than words. */
static __attribute__((__noinline__)) void run(const struct word *word)
{
	struct frame frames[LIMIT], *frame = frames;

	enter(frame, word, frames);
	for (;;) {
		const struct instruction *insn = frame->next++;
		unsigned long value;

		vunwind_frame_line(&frame->shown, insn->line);
		switch (insn->op) {
		case ADD:
		case MULTIPLY:
			value = pop();
			push(insn->op == ADD ? pop() + value : pop() * value);
			break;
		case DUP:
			value = pop();
			push(value);
			push(value);
			break;
		case DROP:
			pop();
			break;
		case PRINT:
			printf("%lu\n", pop());
			break;
		case NUMBER:
			push(insn->operand);
			break;
		case CALL:
			enter(++frame, &words[insn->operand], NULL);
			break;
		case TIMES:
			repeat(&words[insn->operand], pop());
			break;
		case RETURN:
			vunwind_frame_pop(&frame->shown);
			if (frame == frames)
				return;
			frame--;
		}
	}
}

static struct instruction compile(const char *token, enum op call, uint32_t line)
{
	char *end;
	unsigned long number = strtoul(token, &end, 0);

	for (size_t i = 0; i + 1 < nr_words; i++)
		if (!strcmp(token, words[i].names.name))
			return (struct instruction){ call, line, i };
	for (enum op op = ADD; op <= RETURN && call == CALL; op++)
		if (!strcmp(token, builtins[op]))
			return (struct instruction){ op, line, 0 };
	if (*end || call != CALL)
		errx(1, "line %u: no earlier word is called '%s'", line, token);
	return (struct instruction){ NUMBER, line, number };
}

static void define(const char *name, const char *path)
{
	struct word *word = &words[nr_words++];

	word->names = (struct vunwind_function){ strdup(name), path, strlen(name), strlen(path) };
	word->code = &code[nr_code];
	if (!word->names.name)
		err(1, "%s", name);
}

static void read_line(char *text, const char *path, uint32_t line)
{
	for (char *token = strtok(text, BLANKS); token; token = strtok(NULL, BLANKS)) {
		const int defines = !strcmp(token, ":"), repeats = !strcmp(token, "times");

		token = defines || repeats ? strtok(NULL, BLANKS) : token;
		if (!token)
			errx(1, "line %u: a name is missing", line);
		if (nr_code == LIMIT || nr_words == LIMIT)
			errx(1, "line %u: the program is too long", line);
		if (defines && nr_words &&
		    (words[nr_words - 1].code == &code[nr_code] || code[nr_code - 1].op != RETURN))
			errx(1, "line %u: the last word has no ';'", line);
		if (defines)
			define(token, path);
		else
			code[nr_code++] = compile(token, repeats ? TIMES : CALL, line);
	}
}

int main(int argc, char **argv)
{
	char *text = NULL;
	size_t size = 0;
	FILE *file;

	if (argc != 2)
		errx(2, "give one program, whose last word is run");
	file = fopen(argv[1], "r");
	if (!file)
		err(1, "%s", argv[1]);
	for (uint32_t line = 1; getline(&text, &size, file) > 0; line++)
		read_line(text, argv[1], line);
	free(text);
	fclose(file);
	if (!nr_words || words[nr_words - 1].code == &code[nr_code] ||
	    code[nr_code - 1].op != RETURN)
		errx(1, "the program does not end in a whole word");
	run(&words[nr_words - 1]);
	return 0;
}
