// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Linux's tools/perf/Documentation has jit-interface.txt and jitdump-specification.txt. */
#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/generated.h"
#include "symbols/search.h"
#include "util/bytes.h"

#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_HEADER_SIZE 40
#define JITDUMP_PREFIX_SIZE 16
#define JITDUMP_OWN_CLOCK 1
#define JIT_CODE_LOAD 0
#define JIT_CODE_MOVE 1

#define MAX_NAME 4096
#define MAX_LINE (2 * MAX_NAME)
#define MAX_COMPLAINTS 5

/* Is this the name of memory that is no file on a disk? */
bool vu_is_anonymous(const char *path)
{
	static const char *const anonymous[] = {
		"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",	 VU_MEMFD,
		"[heap]", "[stack",    "[anon:",	 "[anon_shmem:",
	};

	for (size_t i = 0; i < ARRAY_SIZE(anonymous); i++)
		if (!strncmp(path, anonymous[i], strlen(anonymous[i])))
			return true;
	return !*path;
}

/* A runtime maps its jitdump, so that a recording tells where that is. */
bool vu_is_jitdump(const char *path)
{
	return !fnmatch("/*jit-[0-9]*.dump", path, 0);
}

/* The pid that a process has for itself, which in a container is another; 0 if it is gone */
pid_t vu_own_pid(pid_t pid)
{
	const struct vu_status_field pids = vu_proc_status(pid, "NSpid");

	return strtol(strrchr(pids.text, '\t') ?: pids.text, NULL, 10);
}

/* Return false if the process has gone.  This waits for an exec. */
bool vu_find_map_owner(pid_t pid, struct vu_map_owner *owner)
{
	owner->user = strtoul(vu_proc_status(pid, "Uid").text, NULL, 10);
	owner->started = vu_proc_start_time(pid);
	owner->own_pid = vu_own_pid(pid);
	return owner->own_pid;
}

/*
 * Open a process's perf map in its /tmp, or return -1.  Anyone could have put one
 * there, and so could an earlier process of the same number.
 */
int vu_open_perf_map(int directory, const struct vu_map_owner *owner)
{
	int handle, fd = -1;
	struct stat st;
	char name[32];

	snprintf(name, sizeof(name), "perf-%d.map", owner->own_pid);
	handle = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (handle < 0)
		return -1;
	if (!fstat(handle, &st) && S_ISREG(st.st_mode) && st.st_mtime + 1 >= owner->started &&
	    (st.st_uid == owner->user || st.st_uid == geteuid() || !st.st_uid))
		fd = vu_reopen(handle, O_RDONLY);
	close(handle);
	return fd;
}

static __printf(2, 3) void complain(const struct vu_piece_reader *reader, const char *format, ...)
{
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	reader->complain(reader->context, message);
}

static bool take_hex(char **text, u64 *value)
{
	char *start = *text + strspn(*text, " \t");

	errno = 0;
	*value = strtoull(start, text, 16);
	return isxdigit((u8)*start) && !errno && isblank((u8)(*text)[0]);
}

/* START SIZE NAME.  Returns false for anything else but a blank line. */
static bool read_map_line(char *line, size_t len, const struct vu_piece_reader *reader)
{
	struct vu_piece piece = { .is_partial = line[len - 1] != '\n' };
	char *rest = vu_skip_bom(line);
	u64 size;

	while (len && isspace((u8)line[len - 1]))
		line[--len] = '\0';
	if (rest >= line + len)
		return true;
	/* A lone CR would make one name of all the lines after it. */
	if (strchr(rest, '\r') || !take_hex(&rest, &piece.start) || !take_hex(&rest, &size) ||
	    __builtin_add_overflow(piece.start, size, &piece.end))
		return false;
	rest += strspn(rest, " \t");
	rest[strnlen(rest, MAX_NAME)] = '\0';
	piece.name = rest;
	reader->take(reader->context, &piece);
	return true;
}

/* Return its length with any newline.  The rest of a long one is dropped: it may be a hole. */
static size_t read_line(FILE *file, char line[MAX_LINE])
{
	size_t len = 0;
	int c;

	do {
		c = getc_unlocked(file);
		if (c != EOF && (len < MAX_LINE - 2 || c == '\n'))
			line[len++] = c;
	} while (c != EOF && c != '\n');
	line[len] = '\0';
	return len;
}

/* Takes over @fd. */
void vu_read_perf_map(int fd, const char *path, const struct vu_piece_reader *reader)
{
	FILE *file = fdopen(fd, "r");
	char line[MAX_LINE];
	size_t bad = 0, len;

	for (size_t number = 1; file && (len = read_line(file, line)); number++) {
		const bool whole = line[len - 1] == '\n';

		if (!read_map_line(line, len, reader) && ++bad <= MAX_COMPLAINTS)
			complain(reader, "%s:%zu: %s, and left out", path, number,
				 whole ? "not 'START SIZE NAME' in hexadecimal" :
					 "the last line is half written");
	}
	if (bad > MAX_COMPLAINTS)
		complain(reader, "%s: %zu more lines are left out", path, bad - MAX_COMPLAINTS);
	if (!file || ferror(file))
		complain(reader, "cannot read %s: %m", path);
	if (file)
		fclose(file);
	else
		close(fd);
}

/* Return NULL, or what is wrong with it. */
static const char *read_dump_header(struct vu_jitdump *dump, struct vu_bytes *c)
{
	const u32 magic = vu_take_u32(c), version = vu_take_u32(c), size = vu_take_u32(c);

	if (magic != JITDUMP_MAGIC || !version || version > 2 || size < JITDUMP_HEADER_SIZE)
		return "this is not a jitdump file of version 1 or 2";
	vu_take(c, 3 * sizeof(u32) + sizeof(u64));
	dump->is_monotonic = !(vu_take_u64(c) & JITDUMP_OWN_CLOCK);
	dump->offset = size;
	return NULL;
}

/* Likewise.  @c may end before the code that the record holds. */
static const char *read_dump_record(struct vu_jitdump *dump, struct vu_bytes *c, u64 file_size,
				    const struct vu_piece_reader *reader)
{
	const u32 type = vu_take_u32(c), size = vu_take_u32(c);
	struct vu_piece piece = { .time = vu_take_u64(c) };
	char name[MAX_NAME];

	if (size < JITDUMP_PREFIX_SIZE)
		return "a record has an impossible size";
	if (size > file_size - dump->offset)
		return "";
	if (c->left > size - JITDUMP_PREFIX_SIZE)
		c->left = size - JITDUMP_PREFIX_SIZE;
	if (type == JIT_CODE_LOAD || type == JIT_CODE_MOVE) {
		vu_take(c, 2 * sizeof(u32) + sizeof(u64));
		if (type == JIT_CODE_MOVE)
			piece.from = vu_take_u64(c);
		piece.start = vu_take_u64(c);
		piece.end = piece.start + vu_take_u64(c);
		vu_take_u64(c);
		if (c->overrun)
			return "a record is shorter than its contents";
		snprintf(name, sizeof(name), "%.*s", (int)c->left, c->at);
		piece.name = type == JIT_CODE_LOAD ? name : NULL;
		reader->take(reader->context, &piece);
	}
	dump->offset += size;
	return NULL;
}

/* Read what has been added to a jitdump.  Unless @is_final, its last record may yet be finished. */
void vu_read_jitdump(int fd, const char *path, struct vu_jitdump *dump, bool is_final,
		     const struct vu_piece_reader *reader)
{
	/* An empty fault is a record that is not whole. */
	const char *fault = NULL;
	struct stat st;

	if (dump->is_broken || fstat(fd, &st))
		return;
	while (!fault && dump->offset < (u64)st.st_size) {
		char bytes[MAX_NAME];
		const ssize_t len = pread(fd, bytes, sizeof(bytes), dump->offset);
		struct vu_bytes c = { bytes, len, false };

		if (len < (dump->offset ? JITDUMP_PREFIX_SIZE : JITDUMP_HEADER_SIZE))
			fault = "";
		else if (dump->offset)
			fault = read_dump_record(dump, &c, st.st_size, reader);
		else
			fault = read_dump_header(dump, &c);
	}
	dump->is_broken = fault && (*fault || is_final);
	if (dump->is_broken)
		complain(reader, "%s: offset %" PRIu64 ": %s; what comes before is used", path,
			 dump->offset, *fault ? fault : "the last record is half written");
}
