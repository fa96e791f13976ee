# make install, uninstall  the program, its models, the manual and shell completion; PREFIX, DESTDIR
# make dist                a source archive and a relocatable binary archive, in $(BUILD)/dist
# make dist-check          installs in each of the three ways, and checks the README's hash
# make binary-check        the same for the binary archive alone, which builds nothing again

.PHONY: install uninstall dist dist-source dist-binary binary-check dist-check

PREFIX ?= /usr/local
VERSION = $(shell sed -n 's/^.define VERSION "\(.*\)"/\1/p' tools/dettrain/arguments.h)
SOURCE_ARCHIVE = $(BUILD)/dist/dettrain-$(VERSION).tar.gz
BINARY_ARCHIVE = $(BUILD)/dist/dettrain-$(VERSION)-linux-$(firstword $(subst -, ,$(MACHINE))).tar.gz

# The environment carries the folder, so that any character in its name stays text. Not every shell
# expands the ~ of PREFIX=~/.local.
install uninstall: export INSTALL_FOLDER = $(DESTDIR)$(PREFIX:~/%=$(HOME)/%)

install: dettrain
	tools/package/install.sh install "$$INSTALL_FOLDER"

uninstall:
	tools/package/install.sh uninstall "$$INSTALL_FOLDER"

dist: dist-source dist-binary

dist-source:
	tools/package/archive.sh source $(SOURCE_ARCHIVE)

dist-binary: dettrain
	tools/package/archive.sh binary $(BINARY_ARCHIVE) $(if $(CUDA_OBJECTS),$(NVCC))

binary-check: dist-binary
	tools/package/check.sh $(BINARY_ARCHIVE)

dist-check: dist
	+tools/package/check.sh $(BINARY_ARCHIVE) $(SOURCE_ARCHIVE)
