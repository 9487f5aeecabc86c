#!/usr/bin/env bash
# The stages as a chain of jobs, each with the resources that it needs. Every job gets the flags.
#
#   chain.sh --dataset semantickitti --source /data/kitti --workdir runs/kitti
#
# SHARDS is the size of the two job arrays. ENCODER holds sbatch's options for the encoder's job.
set -euo pipefail
here=$(dirname "$0")
array=(--array "0-$((${SHARDS:-8} - 1))")
read -ra encoder <<<"${ENCODER---gpus-per-node 4}"

last=
submit() {
  last=$(sbatch --parsable ${last:+--dependency "afterok:$last"} "$@")
  last=${last%%;*} # A federated cluster appends its name.
  echo "Submitted job $last"
}

submit "${array[@]}" "$here/job.sbatch" preprocess "$@"
submit "$here/job.sbatch" preprocess "$@"
submit "${encoder[@]}" "$here/torchrun.sbatch" "$@"
for stage in train-decoder synthesize train-classifier calibrate; do
  submit "$here/job.sbatch" "$stage" "$@"
done
submit "${array[@]}" "$here/job.sbatch" evaluate "$@"
submit "$here/job.sbatch" evaluate "$@"
