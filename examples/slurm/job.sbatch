#!/usr/bin/env bash
# Any e3dpc command as one job, which requeues itself before its time runs out.
#
#   sbatch --gpus 1 job.sbatch run --dataset s3dis --source /data/s3dis
#
# In a job array from 0, each task does one shard:
#
#   sbatch --array 0-7 job.sbatch preprocess --dataset semantickitti --source /data/kitti
#
#SBATCH --job-name=e3dpc --ntasks=1 --cpus-per-task=4 --mem=16G --time=4:00:00
#SBATCH --signal=USR1@120 --requeue --open-mode=append

# From 22.05 to 23.11, srun does not inherit --cpus-per-task.
export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK

job=$SLURM_JOB_ID
if [[ $SLURM_ARRAY_TASK_ID ]]; then
  job=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID # One task shares its id with the whole array.
  set -- "$@" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT"
fi
srun e3dpc "$@"
status=$?
if ((status == 75)); then scontrol requeue "$job"; fi
exit $status
