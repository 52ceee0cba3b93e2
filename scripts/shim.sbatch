#!/usr/bin/env bash
# A template: an MPI program with its reductions encrypted.
#
#   sbatch shim.sbatch PROGRAM [its arguments]
#
# Load the program's MPI, and have `hear` on PATH, on a file system that every node sees. Adjust the
# resources below. If PROGRAM is a script or an interpreter, add --mpi NAME to `hear launch`.
#SBATCH --job-name=hear
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=16
#SBATCH --time=01:00:00
set -euo pipefail

# Make the key once with `hear keygen`. It must reach the nodes by a way that the network cannot read.
export HEAR_KEY_FILE=${HEAR_KEY_FILE:-$HOME/.hear.key}
export HEAR_REPORT=$SLURM_SUBMIT_DIR/hear-%j.json

hear launch -- srun "$@"
