#!/bin/sh
# Installs or upgrades rigwatch as a systemd service. Safe to repeat: it never touches the data or
# an existing /etc/rigwatch/rig.yaml, and never restarts a running service.
set -eu

usage() {
    cat <<END
usage: install.sh [--python PYTHON] [--root DIR] [PACKAGE]

  PACKAGE   what to give pip: a wheel, a folder or a git URL, with extras if wanted.
            The default is the checkout that holds this script.
  --python  Python 3.11 or newer. The default is python3.
  --root    put every file under DIR, and leave the running system alone.
END
}

fail() {
    echo "install.sh: $1" >&2
    exit 2
}

here=$(cd "$(dirname "$0")" && pwd -P)
python=python3
root=
package=
while [ $# -gt 0 ]; do
    case $1 in
        --python) python=${2:?needs a value}; shift ;;
        --root) root=$(realpath -m "${2:?needs a value}"); shift ;;
        -h | --help) usage; exit 0 ;;
        -*) usage >&2; exit 2 ;;
        *) package=$1 ;;
    esac
    shift
done
if [ -z "$package" ]; then
    package=$(dirname "$here")
    [ -f "$package/pyproject.toml" ] || fail "$package is not a checkout; name a wheel or a git URL"
fi
[ -n "$root" ] || [ "$(id -u)" -eq 0 ] || fail "this changes the system; run it with sudo"
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    fail "$python is not Python 3.11 or newer; choose one with --python"
if [ -z "$root" ]; then
    case $("$python" -c 'import sys; print(sys.base_prefix)') in
        /home/* | /root/*) fail "the service cannot see home folders; give a system --python" ;;
    esac
fi

umask 022
home=$root/opt/rigwatch
config=$root/etc/rigwatch
rules=$root/etc/udev/rules.d/99-rigwatch.rules

# Each release has its own environment. A failed upgrade changes nothing, and a running service
# keeps the code that it started with.
mkdir -p "$home/releases"
release=$(mktemp -d "$home/releases/$(date -u +%Y%m%dT%H%M%S)-XXXX")
trap 'rm -rf "$release"' EXIT
trap 'exit 1' INT TERM
chmod 755 "$release"
"$python" -m venv "$release"
"$release/bin/python" -m pip install --quiet --disable-pip-version-check "$package"
version=$("$release/bin/rigwatch" --version)

install -D -m 644 "$here/sysusers.conf" "$root/etc/sysusers.d/rigwatch.conf"
systemd-sysusers ${root:+"--root=$root"} rigwatch.conf

if [ -e "$config/rig.yaml" ]; then
    "$release/bin/rigwatch" check "$config/rig.yaml" >/dev/null ||
        fail "the new release refuses $config/rig.yaml, so it was not installed; fix that file"
else
    "$release/bin/rigwatch" init "$release/examples" >/dev/null
    sed -i 's|^data_dir: data *|data_dir: /var/lib/rigwatch   |' "$release"/examples/*.yaml
    mkdir -p "$config"
    (cd "$release/examples" && tar -cf - .) | tar -xf - -C "$config" --skip-old-files
    # A rig file may hold a database password.
    chmod 750 "$config"
    [ -n "$root" ] || chgrp rigwatch "$config"
fi

# The latch of each drive. Until this folder exists, rigwatch keeps them in /var/tmp.
drives=$root/var/lib/rigwatch-drives
if [ ! -d "$drives" ]; then
    install -d -m 700 "$drives"
    for latch in "$root"/var/tmp/rigwatch-drives/*.json; do
        [ ! -f "$latch" ] || cp -P --preserve=timestamps "$latch" "$drives"
    done
    [ -n "$root" ] || chgrp rigwatch "$drives"
    chmod 2770 "$drives"
fi

previous=$(readlink "$home/current" || true)
ln -sfn "releases/$(basename "$release")" "$home/next"
trap - EXIT
mv -T "$home/next" "$home/current"
mkdir -p "$root/usr/local/bin"
ln -sfn /opt/rigwatch/current/bin/rigwatch "$root/usr/local/bin/rigwatch"
install -D -m 644 "$here/rigwatch.service" "$root/etc/systemd/system/rigwatch.service"
[ -e "$rules" ] || install -D -m 644 "$here/99-rigwatch.rules" "$rules"
# Only the first time: if the service has been disabled since, it stays disabled.
[ -n "$previous" ] || systemctl ${root:+"--root=$root"} --quiet enable rigwatch.service

running=
if [ -z "$root" ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload
    udevadm control --reload && udevadm trigger --subsystem-match=tty || true
    if systemctl --quiet is-active rigwatch.service; then running=yes; fi
fi

# Keep the previous release to go back to, and any that a process still runs from.
for old in "$home"/releases/*; do
    if [ "$old" != "$release" ] && [ "$old" != "$home/$previous" ] &&
        ! grep -qsF "$old/" /proc/[0-9]*/maps; then
        rm -rf "$old"
    fi
done

echo "Installed $version."
if [ -n "$running" ]; then
    echo "The old release is still running. Once no test is running: sudo systemctl restart rigwatch"
else
    echo "Edit $config/rig.yaml (bench.yaml beside it is a start for real hardware), then:"
    echo "  sudo systemctl start rigwatch"
    echo "  sudo usermod -aG rigwatch USER    # for each person who may command the rig"
fi
