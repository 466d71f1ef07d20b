// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* perf's ring buffers, read in place. */
#include <sys/mman.h>

#include "util/page.h"
#include "perfdata/ring.h"

/* Returns 0 or a negative errno, with no message. */
int vu_ring_map(struct vu_ring *ring, int fd, size_t size)
{
	/* The pages are there already, and each could take a fault when it is read. */
	void *page = mmap(NULL, vu_page_size() + size, PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_POPULATE, fd, 0);

	if (page == MAP_FAILED)
		return -errno;
	*ring = (struct vu_ring){ page, size, fd, NULL };
	return 0;
}

void vu_ring_unmap(struct vu_ring *ring)
{
	if (ring->page)
		munmap(ring->page, vu_page_size() + ring->size);
	ring->page = NULL;
}

/* The unread records, which the kernel leaves alone until vu_ring_consume(). */
struct vu_records vu_ring_peek(const struct vu_ring *ring)
{
	size_t size, start, first;
	void *data;

	if (ring->made)
		return vu_records_of(ring->made);
	if (!ring->page)
		return (struct vu_records){};
	data = (void *)ring->page + vu_page_size();
	size = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) - ring->page->data_tail;
	start = ring->page->data_tail & (ring->size - 1);
	first = size < ring->size - start ? size : ring->size - start;
	return (struct vu_records){ { { data + start, first }, { data, size - first } }, size };
}

void vu_ring_consume(struct vu_ring *ring, size_t size)
{
	if (size && ring->made) {
		ring->made->size -= size;
		memmove(ring->made->data, ring->made->data + size, ring->made->size);
	} else if (size) {
		__atomic_store_n(&ring->page->data_tail, ring->page->data_tail + size,
				 __ATOMIC_RELEASE);
	}
}

/* The rest of vu_record_whole() */
const void *vu_record_join(const struct vu_records *records, size_t offset, void *scratch)
{
	const struct perf_event_header *header = vu_record_at(records, offset);
	const size_t first = records->part[0].iov_len - offset;

	memcpy(mempcpy(scratch, header, first), records->part[1].iov_base, header->size - first);
	return scratch;
}
