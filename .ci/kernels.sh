# The launch and the heap in software, and the compilation of their GPU kernels. It needs no GPU.
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT

echo "kernels: heap_stress in software"
cargo run --quiet --example heap_stress -- --rounds 5

for source in tests/gpu/kernels/{branches,memory}.cu examples/heap_stress/kernels.cu; do
  echo "kernels: nvcc compiles $source"
  "$CUDA_PREFIX/bin/nvcc" -std=c++17 -Iinclude -arch=sm_90 -Werror all-warnings -cubin "$source" -o "$out/kernel"
done
