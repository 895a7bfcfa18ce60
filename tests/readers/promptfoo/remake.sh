#!/bin/sh
# Writes the files named, or all, again with promptfoo (0.126.0, on the PATH; needs Node 22 or later).
# Its files are kept as written, less their stack traces and this folder's path.
cd "$(dirname "$0")" || exit
PROMPTFOO_CONFIG_DIR=$(mktemp -d)
export PROMPTFOO_CONFIG_DIR PROMPTFOO_DISABLE_TELEMETRY=1 PROMPTFOO_DISABLE_UPDATE=1 \
    PROMPTFOO_DISABLE_SHARING=1 PROMPTFOO_DISABLE_REMOTE_GENERATION=1 NODE_OPTIONS="--require ./offline.cjs"
for file in ${*:-single.json matrix.jsonl graded.jsonl stripped.jsonl}; do
    promptfoo eval --config "${file%.*}.yaml" --no-cache --no-share --no-table --output "$PROMPTFOO_CONFIG_DIR/$file"
    sed -e 's/\\n    at [^"]*//g' -e "s|$PWD|.|g" -e "s|$PROMPTFOO_CONFIG_DIR|.|g" "$PROMPTFOO_CONFIG_DIR/$file" > "$file"
done
rm -r "$PROMPTFOO_CONFIG_DIR"
