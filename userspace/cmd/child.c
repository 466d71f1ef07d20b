// SPDX-License-Identifier: GPL-2.0
/* The command to record: forked first, and held back until its events are open. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd.h"

/* As in the shell */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNALLED 128

static __noreturn void run_when_told(int channel, char **argv)
{
	int errnum;
	char go;

	if (read(channel, &go, 1) == 1) {
		execvp(argv[0], argv);
		errnum = errno;
		send(channel, &errnum, sizeof(errnum), MSG_NOSIGNAL);
	}
	_exit(EXIT_NOT_FOUND);
}

static bool is_executable(const char *path)
{
	struct stat st;

	return !stat(path, &st) && S_ISREG(st.st_mode) && !access(path, X_OK);
}

/* The file that execvp() is likely to run, allocated; or NULL. */
char *find_executable(const char *name)
{
	const char *dirs = getenv("PATH") ?: "/bin:/usr/bin";
	char *path;

	if (strchr(name, '/'))
		return strdup(name);
	do {
		int len = strcspn(dirs, ":");

		if (asprintf(&path, "%.*s%s%s", len, dirs, len ? "/" : "", name) < 0)
			return NULL;
		if (is_executable(path))
			return path;
		free(path);
		dirs += len;
	} while (*dirs++);
	return NULL;
}

/*
 * Call this before changing any signal or limit, so that the command gets them
 * as we did.  Returns 0 or an exit status.
 */
int child_prepare(struct child *child, char **argv, bool keep_off_stdout)
{
	/* If SIGCHLD is ignored, there is no exit status to wait for. */
	sighandler_t inherited = signal(SIGCHLD, SIG_DFL);
	int ends[2];
	pid_t pid;

	pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -1 : fork();
	if (pid < 0) {
		say("cannot start '%s': %m", argv[0]);
		return EXIT_FAILURE;
	}
	if (!pid) {
		signal(SIGCHLD, inherited);
		close(ends[0]);
		if (keep_off_stdout && dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
			close(STDOUT_FILENO);
		run_when_told(ends[1], argv);
	}
	close(ends[1]);
	*child = (struct child){ .name = argv[0], .pid = pid, .channel = ends[0] };
	return 0;
}

/* End a command that has not been released, without running it. */
void child_abandon(struct child *child)
{
	if (!child->pid)
		return;
	close(child->channel);
	waitpid(child->pid, NULL, 0);
	child->pid = 0;
}

/* Let the command call exec.  Returns 0 if that worked, or else an exit status. */
int child_release(struct child *child)
{
	int errnum;

	if (!child->pid)
		return 0;
	if (send(child->channel, "", 1, MSG_NOSIGNAL) != 1) {
		errnum = EINTR;
	} else if (read(child->channel, &errnum, sizeof(errnum)) != sizeof(errnum)) {
		close(child->channel);
		return 0;
	}
	say("cannot run '%s': %s: check %s", child->name, strerror(errnum),
	    errnum == ENOENT ? "its name and PATH" : "that it is an executable file");
	child_abandon(child);
	return errnum == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

void child_signal(const struct child *child, int signo)
{
	if (child->pid)
		kill(child->pid, signo);
}

/* Collect the command's status if it has ended. */
void child_reap(struct child *child)
{
	int status;

	if (!child->pid || waitpid(child->pid, &status, WNOHANG) != child->pid)
		return;
	child->pid = 0;
	child->status = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNALLED + WTERMSIG(status);
}
