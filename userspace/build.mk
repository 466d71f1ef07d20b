# SPDX-License-Identifier: GPL-2.0
# libvunwind, and the command, which links it statically to run from the tree.

vu-lib-objects := $(patsubst %.c,$(B)/obj/%.o,$(wildcard userspace/lib/*.c))
vu-cmd-objects := $(patsubst %.c,$(B)/obj/%.o,$(wildcard userspace/cmd/*.c))
vu-lib-libs := -ldw -lelf -llzma -pthread
vu-soname := libvunwind.so.0

vu-user-cflags = $(vu-cflags) -Iuserspace/include -DVU_VERSION='"$(vu-version)"' \
		 -fPIC -fvisibility=hidden

all: $(B)/libvunwind.so

$(vu-lib-objects) $(vu-cmd-objects): $(B)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(vu-user-cflags) -c -o $@ $<

$(B)/libvunwind.a: $(vu-lib-objects)
	@rm -f $@
	$(AR) rcs $@ $^

$(B)/$(vu-soname): $(vu-lib-objects) userspace/lib/libvunwind.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $(filter %.o,$^) $(vu-lib-libs) \
		-Wl,--no-undefined,-soname,$(vu-soname),--version-script,$(filter %.map,$^)

$(B)/libvunwind.so: $(B)/$(vu-soname)
	ln -sf $(<F) $@

vunwind: $(vu-cmd-objects) $(B)/libvunwind.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(vu-lib-libs)
