# Builds and installs the C library: `make`, then `make install PREFIX=...`.
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
CARGO ?= cargo
OBJCOPY ?= objcopy
CARGO_TARGET_DIR ?= $(CURDIR)/../target
# release or dev
PROFILE ?= release
export CARGO_TARGET_DIR

version := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
soname := libwavequeue.so.$(firstword $(subst ., ,$(version)))
built := $(CARGO_TARGET_DIR)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
archive := $(built)/c/libwavequeue.a
functions := $(shell grep -oP '^\w.*\b\Kwavequeue_\w+(?=\x28)' include/wavequeue.h)
libdir := $(DESTDIR)$(abspath $(LIBDIR))

.PHONY: all install header

all:
	$(CARGO) rustc --locked --lib --profile $(PROFILE) -- -C link-arg=-Wl,-soname,$(soname)
	$(MAKE) --no-print-directory "$(archive)"

# Cargo's archive also defines sqrt, fmod and more, which would replace the C library's in the program. So
# this links what our functions need into one object, and makes every other name in it local.
$(archive): $(built)/libwavequeue.a include/wavequeue.h Makefile
	mkdir -p "$(@D)"
	$(LD) -r --gc-sections --force-group-allocation $(addprefix -u ,$(functions)) "$<" -o "$(@D)/wavequeue.o"
	$(OBJCOPY) --wildcard --keep-global-symbol='wavequeue_*' --remove-section=.llvmbc --remove-section=.llvmcmd \
	    "$(@D)/wavequeue.o"
	$(AR) rcs "$@" "$(@D)/wavequeue.o"

# It builds nothing, so that it can run as a user who has no cargo.
install:
	@test -f "$(archive)" || { echo "run make first"; exit 1; }
	install -D -m 644 -t "$(DESTDIR)$(abspath $(PREFIX))/include" include/wavequeue.h
	install -D -m 644 -t "$(libdir)" "$(archive)"
	install -m 755 "$(built)/libwavequeue.so" "$(libdir)/$(soname)"
	ln -sf $(soname) "$(libdir)/libwavequeue.so"
	sed 's|@PREFIX@|$(abspath $(PREFIX))|; s|@LIBDIR@|$(abspath $(LIBDIR))|; s|@VERSION@|$(version)|' wavequeue.pc.in | \
	    install -D -m 644 /dev/stdin "$(libdir)/pkgconfig/wavequeue.pc"

header:
	WAVEQUEUE_WRITE_HEADER=1 $(CARGO) test --lib the_header_is_current
