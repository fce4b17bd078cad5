// The descriptors of a queue's ends, in an event loop.
#include "check.h"

#include <poll.h>
#include <sys/epoll.h>

// A wait of this many milliseconds has hung.
#define HUNG 20000

static bool is_readable(int descriptor, int milliseconds) {
  return poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, milliseconds) == 1;
}

static void finish(pid_t child) {
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void a_descriptor_follows_its_end(void) {
  queue q = of_items(2, 0);
  int items, room, again;
  char out[3];
  OK(wavequeue_consumer_descriptor(q.rx, &items));
  OK(wavequeue_producer_descriptor(q.tx, &room));
  OK(wavequeue_consumer_descriptor(q.rx, &again));
  CHECK(again == items && !is_readable(items, 20) && is_readable(room, 0));
  for (int i = 0; i < 2; ++i) OK(wavequeue_push(q.tx, "abc", NOW, NULL));
  CHECK(is_readable(items, HUNG) && !is_readable(room, 20));
  OK(wavequeue_pop(q.rx, out, NOW));
  CHECK(is_readable(items, HUNG) && is_readable(room, HUNG));
  OK(wavequeue_pop(q.rx, out, NOW));
  CHECK(!is_readable(items, 20));
  OK(wavequeue_producer_close(q.tx));
  CHECK(is_readable(items, HUNG));
  leave(q);
  CHECK(fcntl(items, F_GETFD) == -1 && fcntl(room, F_GETFD) == -1);
}

static void a_producer_waits_for_the_room_that_it_was_refused(void) {
  queue m = of_messages(64, 0);
  char bytes[32] = "";
  size_t len;
  int room;
  OK(wavequeue_producer_descriptor(m.tx, &room));
  for (int i = 0; i < 3; ++i) OK(wavequeue_send(m.tx, bytes, 8, NOW, NULL));
  GIVES(FULL, wavequeue_send(m.tx, bytes, 32, NOW, NULL));
  OK(wavequeue_receive(m.rx, bytes, 8, NOW, &len));
  CHECK(!is_readable(room, 20));
  OK(wavequeue_receive(m.rx, bytes, 8, NOW, &len));
  CHECK(is_readable(room, HUNG));
  OK(wavequeue_send(m.tx, bytes, 32, NOW, NULL));
  leave(m);
}

static int edges_of(int descriptor) {
  int epoll = epoll_create1(0);
  CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = EPOLLIN | EPOLLET}) == 0);
  return epoll;
}

static void await_edge(int epoll) { CHECK(epoll_wait(epoll, &(struct epoll_event){0}, 1, HUNG) == 1); }

// The child uses a handle for which its parent had a descriptor. Its exit ends the parent's loop.
static void two_edge_triggered_loops_lose_no_wakeup(void) {
  enum { COUNT = 2000 };
  queue m = of_messages(64, WAVEQUEUE_FAIL_WHEN_DESERTED);
  int descriptor, number, expected = 0;
  size_t len;
  wavequeue_status status;
  OK(wavequeue_producer_descriptor(m.tx, &descriptor));
  pid_t child = fork();
  if (child == 0) {
    OK(wavequeue_producer_descriptor(m.tx, &descriptor));
    int epoll = edges_of(descriptor);
    for (number = 0; number < COUNT; ++number) {
      while ((status = wavequeue_send(m.tx, &number, sizeof number, NOW, NULL)) == WAVEQUEUE_FULL) await_edge(epoll);
      OK(status);
    }
    _exit(0);
  }
  OK(wavequeue_consumer_descriptor(m.rx, &descriptor));
  int epoll = edges_of(descriptor);
  await_edge(epoll);
  OK(wavequeue_producer_free(m.tx));
  while ((status = wavequeue_receive(m.rx, &number, sizeof number, NOW, &len)) != WAVEQUEUE_DESERTED) {
    if (status == WAVEQUEUE_EMPTY) await_edge(epoll);
    else CHECK(status == WAVEQUEUE_OK && number == expected++);
  }
  CHECK(expected == COUNT && close(epoll) == 0);
  finish(child);
  OK(wavequeue_consumer_free(m.rx));
  OK(wavequeue_segment_free(m.segment));
}

int main(void) {
  snprintf(name, sizeof name, "/wavequeue-events-%d", (int)getpid());
  a_descriptor_follows_its_end();
  a_producer_waits_for_the_room_that_it_was_refused();
  two_edge_triggered_loops_lose_no_wakeup();
  puts("events.c: every check holds");
}
