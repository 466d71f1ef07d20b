// SPDX-License-Identifier: GPL-2.0
module gopher

go 1.19
