#!/usr/bin/env bash
# train-encoder with one process for each GPU of each node. PROCESSES sets another number a node.
#
#   sbatch --nodes 2 --gpus-per-node 4 torchrun.sbatch --workdir runs/scannet
#
#SBATCH --job-name=e3dpc-encoder --ntasks-per-node=1 --cpus-per-task=16 --mem=64G --time=4:00:00
#SBATCH --signal=B:USR1@120 --requeue --open-mode=append

# From 22.05 to 23.11, srun does not inherit --cpus-per-task.
export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK

processes=${PROCESSES:-${SLURM_GPUS_ON_NODE:-1}}
export OMP_NUM_THREADS=$((SLURM_CPUS_PER_TASK > processes ? SLURM_CPUS_PER_TASK / processes : 1))

# torchrun passes on SIGTERM but not SIGUSR1, and hides its processes' exit code.
trap 'stopping=yes; scancel --signal=TERM "$SLURM_JOB_ID"' USR1
srun torchrun --nnodes "$SLURM_JOB_NUM_NODES" --nproc-per-node "$processes" \
  --rdzv-backend c10d --rdzv-id "$SLURM_JOB_ID" \
  --rdzv-endpoint "$SLURMD_NODENAME:$((20000 + SLURM_JOB_ID % 10000))" \
  -m e3dpc_cli train-encoder "$@" &
wait $!
status=$?
if [[ $stopping ]]; then
  wait
  scontrol requeue "$SLURM_JOB_ID"
  status=75 # As any stopped command. That of `wait` depends on when the signal came.
fi
exit $status
