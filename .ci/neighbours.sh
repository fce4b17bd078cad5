# The crate beside other versions of CUDA: both of NVRTC's, and a program's own cudarc. It needs no GPU.
echo "neighbours: NVRTC 12.0"
LD_LIBRARY_PATH="$NVRTC12_PREFIX/lib" cargo test --quiet --all-features --lib -- --ignored tests::v12_ tests::any_

for features in cudarc/cuda-12080,cudarc/dynamic-linking cudarc/cuda-13010,cudarc/dynamic-loading; do
  echo "neighbours: $features"
  CUDA_HOME=$CUDA_PREFIX cargo clippy --quiet -p neighbour --all-targets \
    --no-default-features --features "$features" -- -D warnings
done
