// SPDX-License-Identifier: GPL-2.0
/* An address space that changes under the walker.  It works in the current directory. */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "stacks.h"

#define HUGE_PAGE (2UL << 20)

typedef void layer_t(void (*function)(void));

static const char *libraries[2];

static layer_t *load(const char *path, void **handle)
{
	layer_t *layer;

	*handle = dlopen(path, RTLD_NOW);
	layer = *handle ? (layer_t *)dlsym(*handle, "layer") : NULL;
	if (!layer)
		errx(1, "%s", dlerror());
	return layer;
}

FRAME void busy(void)
{
	work(seconds / 10);
	stay();
}

FRAME void use(layer_t *layer)
{
	do {
		layer(busy);
	} while (goes_on());
}

FRAME void reloaded(void)
{
	layer_t *previous = NULL, *layer;
	int reused = 0;
	void *handle;

	/* The test is worth nothing unless one library has taken the other's place. */
	for (int turn = 0; !reused || goes_on(); turn++) {
		CHECK(reused || turn < 100);
		layer = load(libraries[turn % 2], &handle);
		reused += layer == previous;
		previous = layer;
		layer(busy);
		CHECK(!dlclose(handle));
	}
}

static void copy(const char *from, int to)
{
	int fd = open(from, O_RDONLY);

	CHECK(sendfile(to, fd, NULL, 1 << 24) > 0 && !close(fd));
}

static layer_t *load_copy(void)
{
	void *handle;

	copy(libraries[0], creat("copy.so", 0700));
	return load("./copy.so", &handle);
}

FRAME void deleted(void)
{
	layer_t *layer = load_copy();

	CHECK(!unlink("copy.so"));
	use(layer);
	stay();
}

FRAME void replaced(void)
{
	layer_t *layer = load_copy();

	copy(libraries[1], creat("new.so", 0700));
	CHECK(!rename("new.so", "copy.so"));
	use(layer);
	stay();
}

FRAME void memfd(void)
{
	int fd = memfd_create("layer", 0);
	char path[32];
	void *handle;

	copy(libraries[0], fd);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	use(load(path, &handle));
	stay();
}

struct segment {
	unsigned int flags;
	char *start;
	size_t size;
};

/* Find this program's last segment that has the wanted flags. */
static int find_segment(struct dl_phdr_info *info, size_t size __attribute__((__unused__)),
			void *data)
{
	struct segment *s = data;

	for (const Elf64_Phdr *ph = info->dlpi_phdr; ph < info->dlpi_phdr + info->dlpi_phnum;
	     ph++) {
		if (ph->p_type != PT_LOAD || ph->p_flags != s->flags)
			continue;
		s->start = (char *)info->dlpi_addr + ph->p_vaddr;
		s->size = ph->p_memsz;
	}
	return 1;
}

/* The program is linked so that its text has a huge page's worth of addresses to itself. */
FRAME void huge(void)
{
	char *room = mmap(NULL, 2 * HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	char *page = room + -(size_t)room % HUGE_PAGE;
	struct segment text = { .flags = PF_R | PF_X };

	dl_iterate_phdr(find_segment, &text);
	CHECK(room != MAP_FAILED && text.start && (size_t)text.start % HUGE_PAGE == 0);
	madvise(page, HUGE_PAGE, MADV_HUGEPAGE);
	memcpy(page, text.start, text.size);
	CHECK(!mprotect(page, HUGE_PAGE, PROT_READ | PROT_EXEC));
	CHECK(mremap(page, HUGE_PAGE, HUGE_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, text.start) ==
	      text.start);
	do {
		busy();
	} while (goes_on());
}

/* Unloading a library empties the rule cache, so the unwind data is needed again. */
FRAME void paged_out(void)
{
	struct segment data = { .flags = PF_R };
	void *handle;

	dl_iterate_phdr(find_segment, &data);
	do {
		layer_t *layer = load(libraries[0], &handle);

		CHECK(!madvise(data.start, data.size, MADV_PAGEOUT));
		CHECK(!madvise(data.start, data.size, MADV_DONTNEED));
		layer(busy);
		CHECK(!dlclose(handle));
	} while (goes_on());
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "reloaded", reloaded }, { "deleted", deleted }, { "replaced", replaced },
		{ "memfd", memfd },	  { "huge", huge },	  { "paged_out", paged_out },
	};

	CHECK(argc == 5);
	libraries[0] = argv[3];
	libraries[1] = argv[4];
	return run_mode(modes, ARRAY_SIZE(modes), argc, argv);
}
