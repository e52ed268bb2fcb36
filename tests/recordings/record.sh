#!/usr/bin/env bash
# Makes a recording with a released memtrack, for tests/system/test_released_recording.py. Run it as root:
#
#     tests/recordings/record.sh BUILD-FOLDER OUTPUT.db.gz
#
# release-0.1.0.db.gz was made so on Debian 12, with a build of commit 64b5a94. Never make that one again: it stands for
# the files that users have. Add one for each release that changes what is stored.
#
# The recording is made in namespaces of its own, so that it holds no host name, pid or path of the machine's.
set -euo pipefail

if [ $$ != 1 ]; then
    exec unshare --mount-proc --pid --fork --uts "$0" "$@"
fi
here=$(realpath "$(dirname "$0")")
output=$(realpath "$2")
hostname node1
mount -t tmpfs tmpfs /srv
cp "$1"/{memtrackd,libmemtrack.so} "$here"/job.{c,py} /srv
install -D "$here/../../lib/tracer/memtrack.h" /srv/tracer/memtrack.h
cd /srv
gcc -g -w -fno-builtin -pthread -I. -o job job.c
env -i PATH=/usr/bin TMPDIR=/srv ./memtrackd run --check -o run.db -- \
    sh -c 'RANK=0 ./job --password=hunter2 --max-tokens 512; RANK=1 python3 -SB job.py --api-key hunter2'
gzip -9 --no-name <run.db >"$output"
