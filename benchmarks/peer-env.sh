#!/usr/bin/env bash
# Build TextAttack's own environment in the given folder. It is never a dependency of textspar.
# pip does not finish resolving TextAttack, so uv does it, held to versions that import together.
set -euo pipefail
env=${1:?usage: peer-env.sh FOLDER}
[ -f "$env/ready" ] && exit 0
python3 -m venv "$env"
"$env/bin/pip" install -q torch==2.13.0 uv
echo "torch==2.13.0" > "$env/constraints.txt"
"$env/bin/uv" pip install -q --python "$env/bin/python" -c "$env/constraints.txt" \
    textattack==0.3.11 transformers==4.57.6 'datasets>=3.6,<5' 'huggingface_hub<1' nltk==3.8.1
# This file tells TextAttack that its downloads on import are done.
mkdir -p "$env/cache" && touch "$env/cache/post_install_check_3"
if [ -n "${NLTK_DATA:-}" ]; then
    ln -sfn "$NLTK_DATA" "$env/nltk_data"
elif command -v micromamba > /dev/null; then
    micromamba create -y -q -p "$env/conda" -c conda-forge --no-deps nltk_data
    ln -sfn conda/lib/nltk_data "$env/nltk_data"
else
    "$env/bin/python" -m nltk.downloader -d "$env/nltk_data" \
        stopwords wordnet omw-1.4 averaged_perceptron_tagger universal_tagset
fi
touch "$env/ready"
