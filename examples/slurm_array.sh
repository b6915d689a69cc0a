#!/bin/bash
# Compiles on a Slurm cluster, with an array job for each stage.
#
#     examples/slurm_array.sh /shared/work corpus/ --hash 10000000 --out /shared/dataset
#
# The arguments after the work folder are those of `shardwright plan`. If a task fails or is cancelled,
# run the same command again: only what is missing is submitted.
set -euo pipefail

work=$(realpath -m "$1")
shift
program=${SHARDWRIGHT:-shardwright}
cores=${CORES:-4}

"$program" plan "$@" --work "$work"
stages=$("$program" run "$work" --list | tail -n +2)
submit() { sbatch --wait --cpus-per-task="$cores" --output="$work/slurm-%A_%a.log" "$@" </dev/null; }
quoted() { printf '%q ' "$@"; }

while read -r stage _ missing; do
    [ "$missing" = none ] && continue
    submit --job-name="$stage" --array="$missing" \
        --wrap="$(quoted "$program" run "$work" --threads "$cores") $stage-\$SLURM_ARRAY_TASK_ID"
done <<<"$stages"

"$program" link "$work" --clean
