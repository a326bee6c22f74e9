#!/usr/bin/env bash
# The experiments of docs/papers.md.
#
#   benchmarks/papers.sh DATA OUT [EXPERIMENT...]
#
# With no experiment named, all of them run. Each leaves its table, JSON and plots in a folder of
# OUT. Finished runs are kept there, so the same command goes on after an interruption.
set -euo pipefail

EXPERIMENTS="table3_yelp table3_amazon fusion paper figure6 table4 numbers selection table_iii"
if (($# < 2)); then
  echo "Usage: $0 DATA OUT [EXPERIMENT...], from: $EXPERIMENTS" >&2
  exit 2
fi
DATA=$1 OUT=$2
shift 2

VECTORS=(--vectors "$DATA/vectors_en_300d.bin.gz")
FIVE=text_han,text_rnn,text_sam_ave,text_sam_max,text_sam_att
YELP=(--text text --label stars)
AMAZON=(--text title,text --label stars)
CATEGORIES=(--text text --label labels --multi-label ";" --numeric auto)

compare() { # FOLDER FILE FLAG...
  echo "== $1"
  keras-sam compare "${@:2}" "${VECTORS[@]}" --out "$OUT/$1"
}

sample() { # NAME ROWS: writes that many random rows of the table, and prints the file's name
  mkdir -p "$OUT"
  python - "$DATA/$1.parquet" "$2" "$OUT/$1_$2.parquet" <<'END'
import sys

import pandas as pd

source, rows, target = sys.argv[1:]
pd.read_parquet(source).sample(int(rows), random_state=0).to_parquet(target, index=False)
print(target)
END
}

# TextSAM. Figure 5 is the sentences.png of Table 3's folders.

table3_yelp() {
  compare table3_yelp "$DATA/yelp_stars.parquet" "${YELP[@]}" --split split \
    --models $FIVE --epochs 2
}

table3_amazon() {
  compare table3_amazon "$DATA/amazon_stars.parquet" "${AMAZON[@]}" --split split \
    --models $FIVE --epochs 2
}

table4() {
  compare table4 "$(sample yelp_stars 3000)" "${YELP[@]}" --folds 5 \
    --models $FIVE --epochs 3 --batch-size 32
}

figure6() {
  compare figure6 "$(sample yelp_stars 5000)" "${YELP[@]}" --split split \
    --models text_han,text_sam_max --epochs 3 --batch-size 32 \
    --sweep max_sentences=10,15,20,25,30,35
}

paper() {
  compare paper "$DATA/yelp_stars.parquet" "${YELP[@]}" --split split \
    --models text_sam_max --paper
}

# Numeric-attribute-powered embeddings.

fusion() {
  compare fusion "$DATA/yelp_categories.parquet" "${CATEGORIES[@]}" --split split \
    --group business_id --models text_sam_max --epochs 4
}

numbers() {
  compare numbers "$DATA/yelp_categories.parquet" "${CATEGORIES[@]}" --split split \
    --group business_id --models numeric_embedding
}

selection() {
  keras-sam train "$DATA/yelp_categories_wide.parquet" "${CATEGORIES[@]}" --split split \
    --model numeric_embedding "${VECTORS[@]}" --out "$OUT/selection" --overwrite
}

table_iii() {
  local flags=("$DATA/yelp_categories.parquet" "${CATEGORIES[@]}" --folds 5)
  compare table_iii_random "${flags[@]}" --models numeric_embedding --paper
  compare table_iii_grouped "${flags[@]}" --models numeric_embedding --paper --group business_id
}

for experiment in ${*:-$EXPERIMENTS}; do
  if [[ " $EXPERIMENTS " != *" $experiment "* ]]; then
    echo "There is no experiment \"$experiment\". Choose from: $EXPERIMENTS" >&2
    exit 2
  fi
  "$experiment"
done
