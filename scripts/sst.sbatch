#!/usr/bin/env bash
# A template: one scenario on SST across several nodes.
#
#   sbatch sst.sbatch SCENARIO [more arguments of hear simulate]
#
# Load the MPI that SST was built with, and have `hear` on PATH. Adjust the resources below.
#SBATCH --job-name=hearsim
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --time=01:00:00
set -euo pipefail

results=$SLURM_SUBMIT_DIR/hearsim-$SLURM_JOB_ID
# Every node reads the model from here and writes its records here, so it must be shared.
export TMPDIR=$results/scratch
mkdir -p "$TMPDIR"
trap 'rm -rf "$TMPDIR"' EXIT

threads=${SLURM_CPUS_PER_TASK:-1}
hear simulate "$@" --set engine=sst --out "$results" \
  --ranks "$SLURM_NTASKS" --threads "$threads" --launcher "srun --cpus-per-task=$threads"
