// What the C++ test programs need of a test framework.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <initializer_list>
#include <string>

/// Ends the program, so it may be used in any thread.
#define CHECK(...) ((__VA_ARGS__) ? void() : fail_check(__FILE__, __LINE__, #__VA_ARGS__))

[[noreturn]] inline void fail_check(const char* file, int line, const char* condition) {
  std::fprintf(stderr, "FAILED at %s:%d: %s\n", file, line, condition);
  std::_Exit(1);
}

/// Whether `call` throws an `Error` whose message has `text` in it.
template <class Error, class Call> bool throws(const char* text, Call call) {
  try {
    call();
  } catch (const Error& error) {
    return std::strstr(error.what(), text);
  }
  return false;
}

struct Test {
  const char* name;
  void (*run)();
};

#define TEST(...) Test{#__VA_ARGS__, __VA_ARGS__}

inline void run_tests(std::initializer_list<Test> tests) {
  for (const Test& test : tests) {
    std::printf("%s ... ", test.name);
    std::fflush(stdout);
    test.run();
    std::puts("ok");
  }
}
