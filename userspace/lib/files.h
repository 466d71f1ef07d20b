/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The executable files that a recording meets. */
#ifndef VU_LIB_FILES_H
#define VU_LIB_FILES_H

#include "proc.h"

struct vu_files;

int vu_files_create(struct vu_files **files);
void vu_files_note(struct vu_files *files, const struct vu_mapping *map);
void vu_files_wait(struct vu_files *files);
void vu_files_build_ids(struct vu_files *files, struct vu_buf *feature);
void vu_files_destroy(struct vu_files *files);

int vu_mapping_open(const struct vu_mapping *map);

#endif /* VU_LIB_FILES_H */
