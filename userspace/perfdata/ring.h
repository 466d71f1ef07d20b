/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* perf's ring buffers, read in place. */
#ifndef VU_RING_H
#define VU_RING_H

#include <sys/uio.h>

#include "perfdata/format.h"

/**
 * struct vu_ring - the ring of one CPU
 * @page: its control page, or NULL if it is not mapped
 * @size: the size of its data, a power of two
 * @fd: the event that it was mapped from
 * @made: in place of all that, records that a source has made; or NULL
 */
struct vu_ring {
	struct perf_event_mmap_page *page;
	size_t size;
	int fd;
	struct vu_buf *made;
};

/**
 * struct vu_records - whole records, one of which may wrap around
 * @part: the bytes; the second part may be empty
 * @size: the length of both
 */
struct vu_records {
	struct iovec part[2];
	size_t size;
};

int vu_ring_map(struct vu_ring *ring, int fd, size_t size);
void vu_ring_unmap(struct vu_ring *ring);
struct vu_records vu_ring_peek(const struct vu_ring *ring);
void vu_ring_consume(struct vu_ring *ring, size_t size);
const void *vu_record_join(const struct vu_records *records, size_t offset, void *scratch);

static inline struct vu_records vu_records_of(const struct vu_buf *buf)
{
	return (struct vu_records){ { { buf->data, buf->size } }, buf->size };
}

/* Records are multiples of 8 bytes long, so a header never wraps. */
static inline const struct perf_event_header *vu_record_at(const struct vu_records *records,
							   size_t offset)
{
	size_t first = records->part[0].iov_len;

	return offset < first ? records->part[0].iov_base + offset :
				records->part[1].iov_base + (offset - first);
}

/**
 * vu_record_whole() - get a record in one piece
 * @records: the records
 * @offset: where it starts among them
 * @scratch: VU_MAX_RECORD bytes, aligned to 8, used if it wraps around
 *
 * Return: the record.
 */
static inline const void *vu_record_whole(const struct vu_records *records, size_t offset,
					  void *scratch)
{
	const struct perf_event_header *header = vu_record_at(records, offset);
	const size_t first = records->part[0].iov_len;

	if (likely(offset >= first || header->size <= first - offset))
		return header;
	return vu_record_join(records, offset, scratch);
}

#endif /* VU_RING_H */
