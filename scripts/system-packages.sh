#!/bin/sh
# Installs FFmpeg, espeak-ng and a C compiler where they are missing, or prints the command that does.
set -eu

missing=""
for program in ffmpeg espeak-ng; do
    command -v "$program" >/dev/null || missing="$missing $program"
done
# The speaker model's package builds a small extension. Homebrew itself needs a compiler.
if command -v apt-get >/dev/null; then
    command -v cc >/dev/null || missing="$missing gcc libc6-dev python3-dev"
fi
# The tests of pages need a browser. Without apt they use one that is there, or are skipped.
if [ "${1:-}" = --browser ] && command -v apt-get >/dev/null; then
    command -v chromium >/dev/null || command -v google-chrome >/dev/null || missing="$missing chromium"
fi
[ -n "$missing" ] || exit 0

if command -v brew >/dev/null; then
    # shellcheck disable=SC2086
    exec brew install $missing
elif command -v apt-get >/dev/null; then
    install="apt-get update -qq && apt-get install -y -qq --no-install-recommends$missing"
    if [ "$(id -u)" = 0 ]; then
        DEBIAN_FRONTEND=noninteractive exec sh -c "$install"
    elif sudo -n true 2>/dev/null; then
        exec sudo sh -c "DEBIAN_FRONTEND=noninteractive; export DEBIAN_FRONTEND; $install"
    fi
    echo "Run this, then make again: sudo sh -c '$install'" >&2
else
    echo "Install these with your package manager, then make again:$missing" >&2
fi
exit 2
