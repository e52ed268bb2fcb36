# shellcheck shell=bash
# What the scripts share: installing packages, and building.

source_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# shellcheck disable=SC2034 # used by the scripts that source this one
build_packages=(
    autoconf automake g++ gcc libc6-dev make pkg-config
    libdw-dev libiberty-dev libjemalloc-dev libsqlite3-dev libunwind-dev libuv1-dev libzstd-dev
    libzydis-dev zlib1g-dev libmicrohttpd-dev libncurses-dev libprotobuf-c-dev protobuf-c-compiler
)
# A tarball has the viewer's page ready. Debian's npm conflicts with other builds of node, which bring their own.
[ -f "$source_dir/viewer/prebuilt.html" ] || command -v npm >/dev/null || build_packages+=(ca-certificates npm)

say() {
    printf '%s: %s\n' "$(basename "$0")" "$*" >&2
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    else
        sudo "$@"
    fi
}

# install_packages PACKAGE...: installs the Debian packages that are missing. Elsewhere it lists them and goes on.
install_packages() {
    if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
        say "this is not Debian, so nothing is installed for you. You need what these Debian packages hold:"
        printf '    %s\n' "$*" >&2
        return
    fi
    local package missing=()
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -cx installed)" != 0 ] ||
            missing+=("$package")
    done
    [ ${#missing[@]} != 0 ] || return 0
    if [ "$(id -u)" != 0 ] && ! command -v sudo >/dev/null; then
        say "packages are missing, and there is no sudo. As root, run: apt-get install ${missing[*]}"
        exit 1
    fi
    say "installing ${missing[*]}"
    as_root apt-get update -qq >&2
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" </dev/null >&2
}

# conda_environment PREFIX PACKAGE...: installs conda-forge's packages there, unless that is done.
conda_environment() {
    [ ! -e "$1/ready" ] || return 0
    if ! command -v micromamba >/dev/null; then
        say "micromamba is missing; install it, and run this again"
        exit 1
    fi
    say "installing $(basename "$1") from conda-forge"
    rm -rf "$1"
    micromamba create --quiet --yes --prefix "$1" --channel conda-forge "${@:2}" >&2
    touch "$1/ready"
}

# configure_in FOLDER [CONFIGURE-OPTION...]
configure_in() {
    local folder=$1
    shift
    [ -x "$source_dir/configure" ] || (cd "$source_dir" && autoreconf --install) >&2
    mkdir -p "$folder"
    [ -f "$folder/Makefile" ] || (cd "$folder" && "$(realpath --relative-to=. "$source_dir")/configure" --quiet "$@") >&2
}

# unpack_server FOLDER PACKAGE: puts a Debian package's programs on PATH without installing it, which would start its
# service and enable it at boot.
unpack_server() {
    local folder=$1 package=$2
    export PATH=$PATH:$folder/usr/bin
    if command -v "$package" >/dev/null || ! command -v apt-get >/dev/null; then
        return
    fi
    say "unpacking $package"
    mkdir -p "$folder"
    (
        cd "$folder" || exit
        apt-get download -qq "$package" || { as_root apt-get update -qq && apt-get download -qq "$package"; }
        dpkg-deb --extract "$package"_*.deb .
    ) >&2
}

# The address of the Debian archive that this machine's apt uses.
debian_mirror() {
    # shellcheck disable=SC2016 # for apt to expand
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p
}

# unpack_from_suite FOLDER SUITE PACKAGE...: unpacks packages of another Debian suite there, unless that is done. apt
# gets a state of its own and runs no hooks, so the system's lists, cache and packages stay as they are.
unpack_from_suite() {
    local folder=$1 suite=$2 state=$1/apt mirror archive
    [ ! -e "$folder/ready" ] || return 0
    [ -n "$(debian_mirror)" ] || as_root apt-get update -qq >&2
    mirror=$(debian_mirror)
    if [ -z "$mirror" ]; then
        say "apt has no source from Debian, so the packages of $suite cannot be had; run this on Debian"
        exit 1
    fi
    say "unpacking ${*:3} from Debian $suite"
    rm -rf "$state"
    mkdir -p "$state/lists/partial"
    : >"$state/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$state/sources.list"
    cat >"$state/apt.conf" <<END
Dir::Etc::SourceList "$state/sources.list";
Dir::Etc::SourceParts "-";
Dir::State::lists "$state/lists";
Dir::State::status "$state/status";
Dir::Cache "$state";
APT::Sandbox::User "$(id -un)";
#clear APT::Update;
END
    apt-get -qq -c "$state/apt.conf" update --error-on=any >&2
    (cd "$state" && apt-get -qq -c "$state/apt.conf" download "${@:3}") >&2
    for archive in "$state"/*.deb; do
        dpkg-deb --extract "$archive" "$folder"
    done
    rm -rf "$state"
    touch "$folder/ready"
}

# build_in FOLDER [CONFIGURE-OPTION...]
build_in() {
    configure_in "$@"
    make --silent --no-print-directory -C "$1" -j "$(nproc)" >&2
}

# run_tests BUILD-FOLDER FILE-IN-tests/system...: $test_python, if it is set, names another interpreter.
run_tests() {
    local files=("${@:2}")
    MEMTRACK_BUILD=$1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 "${test_python:-/usr/bin/python3}" -B -m pytest \
        -p no:cacheprovider --quiet -ra --tb=short "${files[@]/#/$source_dir/tests/system/}"
}
