#!/bin/sh
# Installs the LiteLLM proxy into .peers/litellm.
set -eu
cd "$(dirname "$0")/../.."

REQUIREMENT="litellm[proxy]==1.108.22"
home=.peers/litellm

[ "$(cat "$home/installed" 2>/dev/null)" = "$REQUIREMENT" ] && exit 0
echo "Installing $REQUIREMENT into $home"
.venv/bin/python -m venv --clear "$home"
"$home/bin/pip" install --quiet --no-compile "$REQUIREMENT"
echo "$REQUIREMENT" >"$home/installed"
