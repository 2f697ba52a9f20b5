#!/bin/bash
# An asynchronous job under Slurm: the first two machines are servers, and the rest are workers.
#
#   sbatch deploy/slurm.sh /shared/job /shared/logs --label clicked
#
# The first argument is a folder that every machine sees. The others go to `spate train`. A job that
# is requeued or submitted again goes on from what its servers saved there.
#
# Do not add --no-kill. Slurm would then keep a job that has lost a server's machine, or the one
# that runs this script, where it now requeues it.
#
# A job that is cancelled, requeued or pre-empted has Slurm's KillWait for its servers to save.
# `scancel --full --signal=TERM` kills them at once. Every worker gets the same arguments, so leave
# out --trace.
#SBATCH --nodes=8 --ntasks-per-node=1 --exclusive --requeue --open-mode=append
set -euo pipefail

job=$1
shift
port=${SPATE_PORT:-7070}
most_starts=10 # of each server
mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
if ((${#nodes[@]} < 3)); then
  echo "Two servers and a worker need 3 nodes, and this job has ${#nodes[@]}." >&2
  exit 2
fi

# Slurm's name for a node need not be one that resolves.
address_of() { scontrol show node "$1" | grep -oP 'NodeAddr=\K\S+'; }
servers=("$(address_of "${nodes[0]}")" "$(address_of "${nodes[1]}")")

# A new token and certificate for each allocation, since its machines may be others.
mkdir -p "$job"
(
  umask 077
  openssl rand -hex 32 >"$job/token"
  names=$(printf 'DNS:%s\n' "${servers[@]}" | sed -E 's/DNS:([0-9.]+)$/IP:\1/' | paste -sd,)
  openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=spate \
    -addext "subjectAltName=$names" \
    -keyout "$job/key.pem" -out "$job/cert.pem" 2>/dev/null
)

# on NODE COMMAND...: runs it with all of that node's cores. A step that starts too late for the
# signal below finds this file instead.
stopping=$job/stopping
rm -f "$stopping"
on() {
  # shellcheck disable=SC2016 # for the step's shell
  srun --nodes=1 --ntasks=1 --nodelist="$1" --cpu-bind=none \
    sh -c 'test -e "$0" && exit 143; exec "$@"' "$stopping" "${@:2}"
}

# The signal goes through Slurm, since srun turns a SIGTERM of its own into SIGKILL, and the servers
# have yet to save.
# shellcheck disable=SC2329 # the trap calls it
stop_steps() {
  trap '' TERM
  touch "$stopping"
  scancel --quiet --signal=TERM "$SLURM_JOB_ID" || true
  wait
}
trap stop_steps EXIT
trap 'exit 143' TERM

# It listens on every interface: on the machine itself, its name often stands for loopback.
serve() {
  trap exit TERM
  for ((start = 1; start <= most_starts; start++)); do
    on "${nodes[$1]}" spate server --listen "0.0.0.0:$port" --dir "$job/server$1" \
      --tls-cert "$job/cert.pem" --tls-key "$job/key.pem" --token-file "$job/token" || true
    if [[ -e $stopping ]]; then return; fi
    sleep 1
  done
}
serve 0 &
serve 1 &

workers=()
for node in "${nodes[@]:2}"; do
  on "$node" spate train "$@" --out "$job/model" --mode async \
    --servers "${servers[0]}:$port,${servers[1]}:$port" \
    --tls-ca "$job/cert.pem" --token-file "$job/token" &
  workers+=($!)
done

# The job has succeeded if any worker has, and otherwise has the last one's status.
status=1
for worker in "${workers[@]}"; do
  if wait "$worker"; then status=0; else status=$((status == 0 ? 0 : $?)); fi
done
exit $status
