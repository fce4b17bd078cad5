# A runtime that uses an installed wavequeue. nvcc compiles kernel.cu, and the C++ compiler main.cpp.
# docs/gpu.md has the commands, and those for HIP.
cmake_minimum_required(VERSION 3.24)
set(CMAKE_CUDA_ARCHITECTURES native CACHE STRING "The GPUs to compile for")
project(cpp_proxy LANGUAGES CXX CUDA)

find_package(wavequeue 0.1 REQUIRED)
find_package(CUDAToolkit REQUIRED)
find_package(Threads REQUIRED)

add_executable(cpp_proxy main.cpp kernel.cu)
target_link_libraries(cpp_proxy PRIVATE wavequeue::wavequeue CUDA::cudart_static Threads::Threads)
