// SPDX-License-Identifier: GPL-2.0
/* A made-up thread.  Its frames go through the image's code and then the recorder's. */
#include <locale.h>
#include <stdio.h>

#include "thread.h"

#define KSYMBOL_NAME 24

struct vu_translator translator;
u32 sample_pid;
u64 names_token;
/* Of the last thread that was shown */
u32 nr_words;

static u8 heap[HEAP_SIZE], stack[NR_NATIVE * NATIVE_SIZE];
static size_t heap_used;
static unsigned int nr_runtimes;
/* By number, from the records so far */
static struct vu_buf names;

u64 heap_alloc(size_t size)
{
	if (!heap_used) {
		host_map(HEAP, sizeof(heap), VU_REGION_READ, heap);
		host_map(STACK, sizeof(stack), VU_REGION_READ, stack);
		heap_used = 0x100;
	}
	heap_used += (size + 7) & -8UL;
	ck_assert_uint_le(heap_used, sizeof(heap));
	return HEAP + heap_used - ((size + 7) & -8UL);
}

u64 heap_copy(const void *data, size_t size)
{
	u64 addr = heap_alloc(size);

	memcpy(heap + (addr - HEAP), data, size);
	return addr;
}

void poke(u64 addr, u64 value, size_t size)
{
	memcpy(addr >= STACK ? stack + (addr - STACK) : heap + (addr - HEAP), &value, size);
}

static u64 random_address(void)
{
	return random_below(4) ? HEAP + random_below(heap_used / 8) * 8 :
				 STACK + random_below(sizeof(stack) / 8) * 8;
}

/* Undo the last call, and overwrite a few words. */
void damage(void)
{
	static u8 good_heap[HEAP_SIZE], good_stack[sizeof(stack)];
	static bool saved;

	memcpy(saved ? heap : good_heap, saved ? good_heap : heap, heap_used);
	memcpy(saved ? stack : good_stack, saved ? good_stack : stack, sizeof(stack));
	saved = true;
	for (u64 i = random_below(12); i < 12; i++) {
		const u64 values[] = { 0,
				       random_address(),
				       random_address(),
				       -random_below(64),
				       HEAP + HEAP_SIZE - random_below(256),
				       random_below(BIT(32)) << random_below(33) };

		poke(random_address(), values[random_below(ARRAY_SIZE(values))], 8);
	}
}

/* Have the walker know of a runtime, as if it had been through its object. */
void add_runtime(enum vu_runtime_kind kind, const void *state, size_t size)
{
	struct vu_runtime rt;
	struct vu_walk w;

	host_begin(&w);
	w.cache->runtimes.kinds |= BIT(kind);
	w.cache->runtimes.found[nr_runtimes] = (nr_runtimes + 1) * VU_MIN_PAGE_SIZE | kind;
	vu_runtime_at(&w, nr_runtimes++, &rt);
	vu_state_put(&w, &rt, state, size);
}

static void note_name(const struct perf_event_header *header)
{
	const char *name = (const char *)header + KSYMBOL_NAME,
		   *end = (char *)header + header->size;
	const u64 number = (*(const u64 *)(header + 1) - VUNWIND_LOGICAL_BASE) >> 24;
	char *copy = strndup(name, end - name);

	ck_assert_uint_eq(number, vu_buf_count(&names, copy) + 1);
	ck_assert_uint_lt(strlen(copy), end - name);
	ck_assert(!strpbrk(copy, "\n\r\t\033") && mbstowcs(NULL, copy, 0) != (size_t)-1);
	vu_buf_add(&names, &copy, sizeof(copy));
}

static void show_chain(FILE *out, const u64 *chain, size_t nr)
{
	u64 context = 0, native = 0;

	for (size_t i = 0; i < nr; i++) {
		u32 number = (chain[i] - VUNWIND_LOGICAL_BASE) >> 24;

		if (chain[i] >= PERF_CONTEXT_MAX) {
			context = chain[i];
		} else if (context == PERF_CONTEXT_USER) {
			ck_assert(chain[i] == ++native);
			fprintf(out, " %lu", native);
		} else {
			ck_assert(VUNWIND_IS_LOGICAL(chain[i]) && native && native < NR_NATIVE);
			ck_assert_uint_le(number, vu_buf_count(&names, char *));
			fprintf(out, " %s:%lu", number ? ((char **)names.data)[number - 1] : "?",
				VUNWIND_LOGICAL_LINE(chain[i]));
		}
	}
	ck_assert_uint_eq(native, NR_NATIVE);
}

/* The chain, innermost first, of a sample that wraps around its ring.  It has raw data too. */
const char *show_entries(const u64 *entries, size_t nr)
{
	const struct vu_evsel event = { .attr.sample_type = PERF_SAMPLE_TID };
	const size_t size = (6 + nr + NR_NATIVE) * sizeof(u64),
		     cut = random_below(size / 8) * 8 + 8;
	const u64 raw = 0x7261770000000004;
	const struct perf_event_header *header;
	struct vu_records records;
	struct vu_buf sample = {};
	static char *text;
	size_t length;
	FILE *out;

	if (!translator.chain_offset) {
		ck_assert(setlocale(LC_CTYPE, "C.UTF-8"));
		vu_translator_init(&translator, &(struct vu_buf){ .data = (void *)&event,
								  .size = sizeof(event) });
	}
	vu_buf_add(&sample, &(struct perf_event_header){ PERF_RECORD_SAMPLE, 0, size }, 8);
	vu_buf_add_u64(&sample, sample_pid);
	vu_buf_add_u64(&sample, 2 + nr + NR_NATIVE);
	vu_buf_add_u64(&sample, VUNWIND_LOGICAL_PREFIX + nr);
	vu_buf_add(&sample, entries, nr * sizeof(u64));
	for (u64 i = 0; i <= NR_NATIVE; i++)
		vu_buf_add_u64(&sample, i ?: (u64)PERF_CONTEXT_USER);
	vu_buf_add_u64(&sample, raw);
	records = (struct vu_records){ { { sample.data, cut }, { sample.data + cut, size - cut } },
				       size };
	ck_assert_int_eq(vu_translate(&translator, &records), 0);

	header = records.part[0].iov_base;
	for (; header->type == PERF_RECORD_KSYMBOL; header = (void *)header + header->size)
		note_name(header);
	ck_assert_ptr_eq((void *)header + header->size, records.part[0].iov_base + records.size);
	ck_assert(header->size <= size && ((const u64 *)header)[header->size / 8 - 1] == raw);
	ck_assert_uint_eq(((const u64 *)header)[2], header->size / 8 - 4);
	free(text);
	out = open_memstream(&text, &length);
	show_chain(out, (const u64 *)header + 3, header->size / 8 - 4);
	fclose(out);
	vu_buf_free(&sample);
	return text + 1;
}

/* Likewise for the thread, with " lost" at the end if the walk says so */
const char *show_thread(void)
{
	static u64 words[VUNWIND_LOGICAL_MAX_WORDS];
	u64 frames[NR_NATIVE], stack_pointers[NR_NATIVE];
	u32 nr = NR_NATIVE, result;
	static char *text;
	struct vu_walk w;

	for (int i = 0; i < NR_NATIVE; i++) {
		frames[i] = i + 1;
		stack_pointers[i] = STACK + i * (u64)NATIVE_SIZE;
	}
	host_begin(&w);
	w.frames = frames;
	w.stack_pointers = stack_pointers;
	w.nr = &nr;
	result = vu_merge(&w, w.regs.r, THREAD_POINTER, names_token, words);
	nr_words = result & ~VU_LOGICAL_LOST;
	free(text);
	ck_assert_int_gt(asprintf(&text, "%s%s", show_entries(words, result & ~VU_LOGICAL_LOST),
				  result & VU_LOGICAL_LOST ? " lost" : ""),
			 0);
	return text;
}
