# The C++ headers, as the target wavequeue::wavequeue. It needs no compiler and no Rust:
#
#     cmake -B build && cmake --install build --prefix PREFIX
cmake_minimum_required(VERSION 3.18)
file(STRINGS Cargo.toml version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(wavequeue VERSION ${version} LANGUAGES NONE)

add_library(wavequeue INTERFACE)
add_library(wavequeue::wavequeue ALIAS wavequeue)
target_include_directories(wavequeue INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(wavequeue INTERFACE cxx_std_17 $<$<BOOL:$<CUDA_COMPILER_ID>>:cuda_std_17>)

include(CMakePackageConfigHelpers)
# Before 1.0, a new minor version may break the API.
write_basic_package_version_file(wavequeue-config-version.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(DIRECTORY include/wavequeue DESTINATION include)
install(TARGETS wavequeue EXPORT wavequeue)
install(EXPORT wavequeue NAMESPACE wavequeue:: FILE wavequeue-config.cmake DESTINATION share/cmake/wavequeue)
install(FILES ${PROJECT_BINARY_DIR}/wavequeue-config-version.cmake DESTINATION share/cmake/wavequeue)
