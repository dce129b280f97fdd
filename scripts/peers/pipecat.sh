#!/bin/sh
# Installs Pipecat into .peers/pipecat, with the models of examples/pipecat_agent/agent.py.
set -eu
cd "$(dirname "$0")/../.."

NEEDS="pipecat-ai[piper,websocket]==1.15.0 faster-whisper==1.2.1 ctranslate2==4.9.5 uvicorn==0.58.0"
ASR=openai/whisper-tiny
LLM=HuggingFaceTB/SmolLM2-135M-Instruct
VOICE=en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx

home=$PWD/.peers/pipecat
pins="$NEEDS $ASR $LLM $VOICE"
[ "$(cat "$home/installed" 2>/dev/null)" = "$pins" ] && exit 0

echo "Installing Pipecat into .peers/pipecat"
.venv/bin/python -m venv --clear "$home"
set -f # the brackets are no pattern
# shellcheck disable=SC2086 # a list
"$home/bin/pip" install --quiet --no-compile $NEEDS

# The converter borrows torch and transformers from .venv, and adds nothing to it.
work=$home/converter
mkdir -p "$work" "$home/models"
ln -s "$("$home/bin/python" -c 'import ctranslate2; print(*ctranslate2.__path__)')" "$work"
convert() {
    PYTHONPATH=$work .venv/bin/python -m ctranslate2.converters.transformers --model "$1" \
        --output_dir "$home/models/$2" --quantization int8 --copy_files tokenizer.json \
        >"$work/log" 2>&1 || {
        tail -n 20 "$work/log" >&2
        exit 1
    }
}
convert "$ASR" asr
convert "$LLM" llm
.venv/bin/python - "$VOICE" "$home/models" <<'PYTHON'
import shutil
import sys

from huggingface_hub import hf_hub_download

voice, folder = sys.argv[1:]
for suffix in ("", ".json"):
    cached = hf_hub_download("rhasspy/piper-voices", voice + suffix)
    shutil.copyfile(cached, f"{folder}/voice.onnx{suffix}")
PYTHON

rm -rf "$work"
echo "$pins" >"$home/installed"
