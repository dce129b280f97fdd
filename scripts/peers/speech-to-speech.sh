#!/bin/sh
# Installs Hugging Face's speech-to-speech server into .peers/speech-to-speech.
set -eu
cd "$(dirname "$0")/../.."

SERVER=speech-to-speech==1.1.0
# Of its requirements, only those that Whisper, transformers and a speech endpoint need.
NEEDS="torch==2.13.0 transformers==5.27.1 silero-vad==6.3 fastapi==0.170.4 uvicorn==0.58.0
websockets==17.4 openai==2.28.0 httpx==0.29.0 nltk==3.10.3 onnxruntime==1.32.0 librosa==0.11.0
soxr==1.2.0 scipy==1.17.1 pillow==13.0.0 rich==15.0.0 jsonschema==4.26.0
lingua-language-detector==2.1.1"
home=$PWD/.peers/speech-to-speech

[ "$(cat "$home/installed" 2>/dev/null)" = "$SERVER $NEEDS" ] && exit 0
echo "Installing $SERVER into .peers/speech-to-speech"
.venv/bin/python -m venv --clear "$home"
# shellcheck disable=SC2086 # a list
"$home/bin/pip" install --quiet --no-compile $NEEDS
"$home/bin/pip" install --quiet --no-compile --no-deps "$SERVER"

# At its start it would fetch the head of Silero's repository. This is the pinned package instead.
mkdir -p "$home/torch/hub/snakers4_silero-vad_master"
cat >"$home/torch/hub/snakers4_silero-vad_master/hubconf.py" <<'PYTHON'
def silero_vad():
    from silero_vad import load_silero_vad

    return load_silero_vad(), None
PYTHON

# It would also fetch two sets of NLTK's data. Only other voices use the tagger. Untrained, Punkt
# still splits sentences, and knows no abbreviations.
mkdir -p "$home/nltk/taggers/averaged_perceptron_tagger_eng" "$home/nltk/tokenizers/punkt_tab/english"
for table in collocations.tab sent_starters.txt abbrev_types.txt ortho_context.tab; do
    : >"$home/nltk/tokenizers/punkt_tab/english/$table"
done

echo "$SERVER $NEEDS" >"$home/installed"
