# Builds and installs the C library: `make`, then `make install PREFIX=...`.
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
CARGO ?= cargo
CARGO_TARGET_DIR ?= $(CURDIR)/../target
# release or dev
PROFILE ?= release
export CARGO_TARGET_DIR

version := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
soname := libwavequeue.so.$(firstword $(subst ., ,$(version)))
built := $(CARGO_TARGET_DIR)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
libdir := $(DESTDIR)$(abspath $(LIBDIR))

.PHONY: all install header

all:
	$(CARGO) rustc --locked --lib --profile $(PROFILE) -- -C link-arg=-Wl,-soname,$(soname)

# It builds nothing, so that it can run as a user who has no cargo.
install:
	@test -f "$(built)/libwavequeue.so" || { echo "run make first"; exit 1; }
	install -D -m 644 -t "$(DESTDIR)$(abspath $(PREFIX))/include" include/wavequeue.h
	install -D -m 644 -t "$(libdir)" "$(built)/libwavequeue.a"
	install -m 755 "$(built)/libwavequeue.so" "$(libdir)/$(soname)"
	ln -sf $(soname) "$(libdir)/libwavequeue.so"
	sed 's|@PREFIX@|$(abspath $(PREFIX))|; s|@LIBDIR@|$(abspath $(LIBDIR))|; s|@VERSION@|$(version)|' wavequeue.pc.in | \
	    install -D -m 644 /dev/stdin "$(libdir)/pkgconfig/wavequeue.pc"

header:
	WAVEQUEUE_WRITE_HEADER=1 $(CARGO) test --lib the_header_is_current
