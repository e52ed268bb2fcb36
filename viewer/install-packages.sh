#!/bin/sh
# install-packages.sh SOURCE FOLDER: installs in FOLDER what the lock file in SOURCE pins, unless that is there already.
set -eu
if cmp -s "$1/package-lock.json" "$2/installed.json"; then
    exit
fi
mkdir -p "$2"
cat "$1/package.json" >"$2/package.json"
cat "$1/package-lock.json" >"$2/package-lock.json"
(cd "$2" && npm ci --ignore-scripts --no-audit --no-fund --prefer-offline --loglevel=error >&2)
cp "$2/package-lock.json" "$2/installed.json"
