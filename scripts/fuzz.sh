#!/usr/bin/env bash
# Usage: fuzz.sh FUZZER SECONDS [TARGET...]. Runs each target for that long, and prints how many
# inputs it tried. With 0 seconds, it tries only the seeds.
# Inputs, logs and the input of each fault stay beside the fuzzer.
set -uo pipefail
fuzzer=$1 seconds=$2
shift 2
status=0
length=-max_total_time=$seconds
[ "$seconds" != 0 ] || length=-runs=0
targets=${*:-$("$fuzzer")} || exit 2
for target in $targets; do
  place=$(dirname "$fuzzer")/runs/$target
  mkdir -p "$place"
  outcome=ok
  if ! "$fuzzer" "--target=$target" "$place" "$length" -timeout=10 \
    "-dict=$(dirname "$0")/../tests/fuzz/words.dict" -len_control=10 \
    -malloc_limit_mb=256 -print_final_stats=1 "-artifact_prefix=$place." >"$place.log" 2>&1; then
    outcome="FAULT, see $place.log"
    status=1
  fi
  inputs=$(sed -n 's/^stat::number_of_executed_units: *//p' "$place.log")
  printf '%-16s %10s inputs  %s\n' "$target" "$inputs" "$outcome"
done
exit $status
