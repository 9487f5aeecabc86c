#!/usr/bin/env bash
# One whole run for each seed, in WORKDIR-seed<N>. They share WORKDIR's settings and scenes.
#
#   sbatch --array 1-10 --gpus 1 seeds.sbatch WORKDIR [FLAGS...]
#
#SBATCH --job-name=e3dpc-seed --ntasks=1 --cpus-per-task=4 --mem=16G --time=4:00:00
#SBATCH --signal=USR1@120 --requeue --open-mode=append

# From 22.05 to 23.11, srun does not inherit --cpus-per-task.
export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK

base=${1%/} seed=$SLURM_ARRAY_TASK_ID
srun e3dpc run --workdir "$base-seed$seed" --from "$base" --seed "$seed" "${@:2}"
status=$?
if ((status == 75)); then scontrol requeue "${SLURM_ARRAY_JOB_ID}_$seed"; fi
exit $status
