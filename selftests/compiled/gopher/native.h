/* SPDX-License-Identifier: GPL-2.0 */
#ifndef NATIVE_H
#define NATIVE_H

void c_outer(long rounds);
void c_relay(int level);
void c_spawn(long calls);

/* In Go */
void goRelay(int level);

#endif /* NATIVE_H */
