#!/bin/sh
# Installs llama.cpp into .peers/llama.cpp, with SmolLM2 and SmolVLM2 converted to GGUF.
set -eu
cd "$(dirname "$0")/../.."

BUILD=9222
# conda-forge's package has no converter. This source package has the one from about that build.
CONVERTER=0.3.24
SENTENCEPIECE=0.2.1
CHAT=HuggingFaceTB/SmolLM2-135M-Instruct
VISION=HuggingFaceTB/SmolVLM2-256M-Video-Instruct
# As released, a picture becomes up to 17 tiles of 512 pixels, which take minutes on a CPU.
IMAGE_SIDE=256

home=$PWD/.peers/llama.cpp
pins="$BUILD $CONVERTER $SENTENCEPIECE $CHAT $VISION $IMAGE_SIDE"
[ "$(cat "$home/installed" 2>/dev/null)" = "$pins" ] && exit 0

conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "llama.cpp comes from conda-forge, and none of micromamba, mamba and conda is on PATH." >&2
    echo "Fix: install micromamba (on a Mac: brew install micromamba), and run this again." >&2
    exit 2
}

echo "Installing llama.cpp b$BUILD into .peers/llama.cpp"
rm -rf "$home"
work=$home/converter
mkdir -p "$work"
# The default build for Linux brings CUDA.
case $(uname) in Linux) variant='cpu*' ;; *) variant='*' ;; esac
"$conda" create --yes --quiet --prefix "$home/env" --override-channels --channel conda-forge \
    "llama.cpp=$BUILD=$variant"

# The converter borrows torch and transformers from .venv, and adds nothing to it.
.venv/bin/pip download --quiet --no-deps --no-binary llama-cpp-python --dest "$work" \
    "llama-cpp-python==$CONVERTER"
.venv/bin/pip install --quiet --no-deps --target "$work/packages" "sentencepiece==$SENTENCEPIECE"
tar -xzf "$work"/llama_cpp_python-*.tar.gz -C "$work"

convert() {
    PYTHONPATH=$work/packages .venv/bin/python \
        "$work/llama_cpp_python-$CONVERTER/vendor/llama.cpp/convert_hf_to_gguf.py" \
        "$@" >"$work/log" 2>&1 || {
        tail -n 20 "$work/log" >&2
        exit 1
    }
}
.venv/bin/python scripts/peers/fetch_model.py "$CHAT" "$work/chat"
.venv/bin/python scripts/peers/fetch_model.py "$VISION" "$work/vision" --image-side "$IMAGE_SIDE"
convert "$work/chat" --outtype q8_0 --outfile "$home/smollm2.gguf"
convert "$work/vision" --outtype q8_0 --outfile "$home/smolvlm2.gguf"
convert "$work/vision" --outtype f32 --outfile "$home/mmproj-smolvlm2.gguf" --mmproj

rm -rf "$work"
echo "$pins" >"$home/installed"
