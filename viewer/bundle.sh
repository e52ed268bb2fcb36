#!/bin/sh
# bundle.sh OUT SOURCE...: writes the viewer's page, whose first line names the sources that it was made from.
# A release tarball has the page ready, and needs npm only once one of those sources has been changed.
set -eu
here=$(dirname "$0")
out=$1
shift
packages=$(dirname "$out")/packages
stamp="<!-- sources $(cat "$@" | cksum) -->"

if [ -f "$here/prebuilt.html" ] && [ "$(head -n 1 "$here/prebuilt.html")" = "$stamp" ]; then
    cat "$here/prebuilt.html" >"$out"
    exit
fi
if ! command -v npm >/dev/null; then
    echo "npm is missing. It builds the viewer's page, which only a release tarball has ready." >&2
    echo "On Debian or Ubuntu: apt-get install npm" >&2
    exit 1
fi
"$here/install-packages.sh" "$here" "$packages"
node "$here/bundle.js" "$packages" "$out.part"
{ echo "$stamp" && cat "$out.part"; } >"$out"
rm "$out.part"
