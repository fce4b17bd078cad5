#!/bin/bash
# Runs whole jobs of the shmem runtime on both transports: the programs, and each way to fail.
#
#     tests/runtime/jobs.sh SHMEM_RUNTIME SHMEM_MPI cpu|cuda
#
# A PE prints its error only once its waves have ended, so that line shows that none is left spinning.
set -u
node=$1 mpi=$2 device=$3
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
export RUST_BACKTRACE=0
mpicc -shared -fPIC -Wall -Wextra -Werror "$(dirname "$0")/strict_mpi.c" -o "$logs/strict_mpi.so" || exit

# Starts a job of $2 PEs in the background. The transport $1 is "node", or the name of Open MPI's.
start() {
    local launcher=("$node" --pes "$2")
    if [ "$1" != node ]; then
        launcher=(mpirun --oversubscribe --bind-to none -H "localhost:$2" -np "$2" --mca oob_tcp_if_include lo
            --mca btl self,vader --mca pml ob1 --mca osc "$1" -x LD_PRELOAD="$logs/strict_mpi.so" "$mpi")
    fi
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
        timeout -k 5 "${JOB_SECONDS:-120}" "${launcher[@]}" --device "$device" "${@:3}" </dev/null >"$log" 2>&1 &
    job=$!
}

# Waits for the job, which must end with the status $1 and print each of the other arguments.
ends() {
    wait "$job"
    [ $? = "$1" ] || return
    for line in "${@:2}"; do grep -q "$line" "$log" || return; done
}

children() { grep -ls "^PPid:[[:space:]]*$1\$" /proc/[0-9]*/status | cut -d/ -f3; }

histogram() { start "$@" --samples 50001 && ends 0 "on $2 PEs .* equal to the serial histogram"; }
experts() {
    ONE_WORD_IS_A_SIGNAL=1 start "$@" --program experts --tokens 101 --token-words 600
    ends 0 "on $2 PEs: equal to the serial run"
}
calls() { start "$@" --program calls && ends 0 "each call did what it should on $2 PEs"; }

proxy() { start "$1" 3 --fault proxy && ends 1 "PE "{0,1,2}": the proxy of PE 2 died"; }
separate() { SEPARATE_WINDOWS=1 start "$@" && ends 1 "PE "{0,1}": .* unified memory model"; }

address() {
    local -A refused=([word]="4099 of PE 0" [block]="4099 of PE 0" [pe]="0 of PE 3" [local]="-1 of PE 2")
    start "$1" 3 --fault "$2"
    ends 1 "PE 2: refused word ${refused[$2]}:" "PE "{0,1}": PE 2 used an address outside the symmetric heap"
}

# Kills PE 1 of a job that would never end, $2 seconds after all three have started. Some of its waves
# have nothing to do, and so make no call that could fail.
killed() {
    local pes=() pid
    start "$1" 3 --program experts --tokens 2 --waves 16 --layers 1000000000000
    until [ ${#pes[@]} = 3 ]; do
        sleep 0.05
        [ -e "/proc/$job" ] || return
        mapfile -t pes < <(children "$(children "$job")")
    done
    sleep "$2"
    for pid in "${pes[@]}"; do
        if grep -qzx -e --pe=1 -e OMPI_COMM_WORLD_RANK=1 "/proc/$pid/"{cmdline,environ}; then kill -KILL "$pid"; fi
    done
    if [ "$1" = node ]; then ends 1 "PE "{0,2}": PE 1 died"; else ends 137 "rank 1 .* signal 9"; fi || return
    for pid in "${pes[@]}"; do
        for _ in {1..50}; do grep -qs '^State:[[:space:]]*[^Z[:space:]]' "/proc/$pid/status" && sleep 0.1 || continue 2; done
        return 1
    done
}

# Each job has several busy threads.
check() {
    while [ "$(jobs -rp | wc -l)" -ge $((($(getconf _NPROCESSORS_ONLN) + 3) / 4)) ]; do wait -n; done
    (
        log=$logs/$BASHPID
        if "$@"; then echo "PASS $device $*"; else echo "FAIL $device $*" && cat "$log" && touch "$logs/failed"; fi
    ) &
}

# By then the waves are running. Kernels must be compiled first.
running=$([ "$device" = cuda ] && echo 7 || echo 1)
check calls node 3
check calls sm 2
check separate sm 2
check killed node "$running"
check killed sm "$running"
for pes in 1 2 5; do check histogram node "$pes"; done
check histogram sm 2
for transport in node sm; do
    check experts "$transport" 3
    check proxy "$transport"
    check address "$transport" word
done
for fault in block pe local; do check address node "$fault"; done
# Here an operation is complete only once its target has called MPI.
for program in histogram experts; do check "$program" pt2pt 2; done
wait
[ ! -e "$logs/failed" ]
