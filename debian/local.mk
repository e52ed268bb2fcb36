EXTRA_DIST += debian/changelog debian/control debian/copyright debian/lintian-overrides debian/rules \
	debian/source/format debian/triggers

# Leaves the package in deb/. The variables of this make are not for the one inside.
deb: dist
	rm -rf deb
	mkdir deb
	tar -xzf $(distdir).tar.gz -C deb
	cd deb/$(distdir) && env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign
	rm -rf deb/$(distdir)

.PHONY: deb
