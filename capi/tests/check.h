// What the C tests share. The first failed check ends the program.
#define _POSIX_C_SOURCE 200809L
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wavequeue.h>

#define NOW WAVEQUEUE_NO_WAIT
#define FOREVER WAVEQUEUE_FOREVER
#define MILLISECOND 1000000
#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define GIVES(status, call) CHECK((call) == WAVEQUEUE_##status)
#define OK(call) GIVES(OK, call)
#define SAYS(text) CHECK(strstr(wavequeue_last_error(), text) != NULL)

static char name[64];

static void check(int holds, const char *condition, const char *file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: %s fails; the last error is \"%s\"\n", file, line, condition, wavequeue_last_error());
  wavequeue_remove(name);
  exit(EXIT_FAILURE);
}

typedef struct {
  wavequeue_segment *segment;
  wavequeue_producer *tx;
  wavequeue_consumer *rx;
} queue;

static inline queue joined(wavequeue_segment *segment) {
  queue q = {segment, NULL, NULL};
  OK(wavequeue_remove(name));
  OK(wavequeue_producer_new(segment, &q.tx));
  OK(wavequeue_consumer_new(segment, &q.rx));
  return q;
}

// Items are three letters.
static inline queue of_items(size_t capacity, uint32_t flags) {
  wavequeue_segment *segment;
  OK(wavequeue_create(name, 3, 1, capacity, 0600, flags, &segment));
  return joined(segment);
}

static inline queue of_messages(size_t bytes, uint32_t flags) {
  wavequeue_segment *segment;
  OK(wavequeue_create_messages(name, bytes, 0600, flags, &segment));
  return joined(segment);
}

static inline void leave(queue q) {
  OK(wavequeue_segment_free(q.segment));
  OK(wavequeue_producer_free(q.tx));
  OK(wavequeue_consumer_free(q.rx));
}
