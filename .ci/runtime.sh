# The shmem runtime: its jobs with software waves, and the compilation of its kernels. It needs no GPU.
cargo build --all-features --example shmem_runtime
cargo build --locked --manifest-path examples/shmem_mpi/Cargo.toml --target-dir target
tests/runtime/jobs.sh target/debug/examples/shmem_runtime target/debug/shmem-mpi cpu

cd examples/shmem_runtime
cat runtime/shmem.hpp programs/{common,calls,experts,faults,histogram,speed}.cu |
    "$CUDA_PREFIX/bin/nvcc" -std=c++17 -I../../include -arch=sm_90 -Werror all-warnings -x cu -ptx - -o ../../target/shmem_runtime.ptx
