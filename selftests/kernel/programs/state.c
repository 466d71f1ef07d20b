// SPDX-License-Identifier: GPL-2.0
/* To be recorded: registers, signals and restartable sequences behave as ever. */
#include <setjmp.h>
#include <stdatomic.h>
#include <sys/rseq.h>
#include <sys/time.h>

#include "registers.h"

#define SECONDS 1
#define NR_RSEQ_THREADS 6

static void registers(void)
{
	uint64_t seed = 1;

	FOR_SECONDS(SECONDS)
		check_registers(&seed, USER_FLAGS);
}

static atomic_int sent, received, alarms, finished;
static sigjmp_buf escape;

static void on_queued(int sig, siginfo_t *info, void *context)
{
	check_context(context);
	CHECK(sig == SIGRTMIN && info->si_value.sival_int == received++);
}

static void on_alarm(int sig, siginfo_t *info, void *context)
{
	check_context(context);
	CHECK(sig == info->si_signo);
	if (++alarms % 5 == 0)
		siglongjmp(escape, 1);
}

static void *send_signals(void *target)
{
	FOR_SECONDS(SECONDS) {
		union sigval value = { .sival_int = sent };

		if (sent - received < 8 && !pthread_sigqueue(*(pthread_t *)target, SIGRTMIN, value))
			sent++;
		burn(100000);
	}
	finished = 1;
	return NULL;
}

/* Queued signals all arrive, in order, while a timer's handler keeps jumping out. */
static void signals(void)
{
	struct sigaction action = { .sa_flags = SA_SIGINFO, .sa_sigaction = on_queued };
	const struct itimerval timer = { { 0, 1500 }, { 0, 1500 } };
	static pthread_t self;
	static uint64_t seed;
	sigset_t alarm;

	sigfillset(&action.sa_mask);
	CHECK(!sigaction(SIGRTMIN, &action, NULL));
	action.sa_sigaction = on_alarm;
	CHECK(!sigaction(SIGALRM, &action, NULL));
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarm, NULL);
	self = pthread_self();
	start_thread(send_signals, &self);

	CHECK(!setitimer(ITIMER_REAL, &timer, NULL));
	sigsetjmp(escape, 1);
	pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
	while (!finished)
		check_registers(&seed, USER_FLAGS & ~FLAG_ALIGNMENT_CHECK);
	pthread_sigmask(SIG_BLOCK, &alarm, NULL);
	UNTIL(received == sent)
		sched_yield();
	CHECK(sent > 20 && alarms > 20);
}

static struct {
	_Alignas(64) long count;
} per_cpu[CPU_SETSIZE];

/* Read, dawdle, write: two threads on one CPU lose an update unless the kernel aborts one. */
static bool increment(void)
{
	struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
	uint32_t cpu = __atomic_load_n(&area->cpu_id_start, __ATOMIC_RELAXED);
	long done = 0, value, delay = 2000;

	asm volatile("	.pushsection .data\n"
		     "	.balign 32\n"
		     "0:	.quad 0, 1f, 3f - 1f, 4f\n"
		     "	.popsection\n"
		     "	lea 0b(%%rip), %[value]\n"
		     "	mov %[value], %[section]\n"
		     "1:	cmp %[cpu], %[current]\n"
		     "	jne 4f\n"
		     "	mov %[count], %[value]\n"
		     "2:	dec %[delay]\n"
		     "	jnz 2b\n"
		     "	inc %[value]\n"
		     "	mov %[value], %[count]\n"
		     "3:	inc %[done]\n"
		     "	.byte 0x0f, 0x1f, 0x80\n" /* a no-op that holds the signature */
		     "	.long %c[signature]\n"
		     "4:\n"
		     : [done] "+r"(done), [value] "=&r"(value), [delay] "+r"(delay),
		       [count] "+m"(per_cpu[cpu].count), [section] "=m"(area->rseq_cs)
		     : [cpu] "r"(cpu), [current] "m"(area->cpu_id), [signature] "i"(RSEQ_SIG));
	return done;
}

static void *count_up(void *total)
{
	FOR_SECONDS(SECONDS)
		for (int i = 0; i < 50; i++)
			*(long *)total += increment();
	return NULL;
}

static void rseq(void)
{
	long totals[NR_RSEQ_THREADS] = { 0 }, balance = 0;
	pthread_t threads[NR_RSEQ_THREADS];

	CHECK(__rseq_size > 0);
	for (int i = 0; i < NR_RSEQ_THREADS; i++)
		threads[i] = start_thread(count_up, &totals[i]);
	for (int i = 0; i < NR_RSEQ_THREADS; i++) {
		CHECK(!pthread_join(threads[i], NULL));
		balance += totals[i];
	}
	CHECK(balance > 1000);
	for (size_t cpu = 0; cpu < ARRAY_SIZE(per_cpu); cpu++)
		balance -= per_cpu[cpu].count;
	CHECK(balance == 0);
}

static const struct mode modes[] = {
	{ "registers", registers },
	{ "signals", signals },
	{ "rseq", rseq },
};

MAIN(modes)
