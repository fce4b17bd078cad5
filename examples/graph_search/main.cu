// Searches a grid and a random graph with the kernel in search.hpp, and checks both against the CPU.
//
//     nvcc -std=c++17 -arch=native -I include examples/graph_search/main.cu -o search && ./search
#include <cstdio>
#include <memory>
#include <random>
#include <stdexcept>
#include <vector>

#include "search.hpp"

using namespace wavequeue;
using Words = std::vector<u32>;

constexpr u32 side = 1024, vertices = side * side;

void check(cudaError_t error) {
  if (error) throw std::runtime_error(cudaGetErrorString(error));
}

auto on_device(const Words& words) {
  u32* copy;
  check(cudaMalloc(&copy, 4 * words.size()));
  check(cudaMemcpy(copy, words.data(), 4 * words.size(), cudaMemcpyHostToDevice));
  return std::unique_ptr<u32, cudaError_t (*)(void*)>(copy, cudaFree);
}

/// Searches from vertex 0. `add_neighbours(vertex, neighbours)` makes the graph.
template <class AddNeighbours> void search_and_check(const char* name, AddNeighbours add_neighbours) {
  Words first_edge{0}, neighbours, labels(vertices, search::unreached), expected = labels;
  for (u32 vertex = 0; vertex < vertices; ++vertex) {
    add_neighbours(vertex, neighbours);
    first_edge.push_back(neighbours.size());
  }

  labels[0] = search::listed;
  auto edges = on_device(first_edge), targets = on_device(neighbours), found = on_device(labels), unfinished = on_device({1});
  auto memory = on_device(Words(TryQueue<u32>::bytes(vertices) / 4));
  auto work = TryQueue<u32>::at(memory.get(), vertices);
  u32 source = 0;
  if (Control(work).seed(&source, 1) != Status::ok) throw std::runtime_error("the work list refused its seed");
  search::search_graph<<<264, search::most_threads>>>({edges.get(), targets.get()}, found.get(), work, unfinished.get());
  check(cudaGetLastError());
  check(cudaMemcpy(labels.data(), found.get(), 4 * vertices, cudaMemcpyDeviceToHost));

  Words order{source};
  expected[source] = 0;
  for (size_t next = 0; next < order.size(); ++next) {
    for (u32 edge = first_edge[order[next]]; edge < first_edge[order[next] + 1]; ++edge) {
      if (expected[neighbours[edge]] != search::unreached) continue;
      expected[neighbours[edge]] = expected[order[next]] + 2;
      order.push_back(neighbours[edge]);
    }
  }
  if (labels != expected) throw std::runtime_error(std::string("the CPU disagrees about ") + name);
  std::printf("%s: %zu vertices within %u steps, as the CPU confirms\n", name, order.size(), expected[order.back()] / 2);
}

int main() try {
  search_and_check("a grid", [](u32 vertex, Words& neighbours) {
    if (vertex % side > 0) neighbours.push_back(vertex - 1);
    if (vertex % side < side - 1) neighbours.push_back(vertex + 1);
    if (vertex >= side) neighbours.push_back(vertex - side);
    if (vertex < vertices - side) neighbours.push_back(vertex + side);
  });
  search_and_check("a random graph", [random = std::minstd_rand()](u32, Words& neighbours) mutable {
    for (u32 degree = 1 + random() % 31; degree; --degree) neighbours.push_back(random() % vertices);
  });
} catch (const std::exception& error) {
  std::fprintf(stderr, "search: %s\n", error.what());
  return 1;
}
