// What a C program may do around the library: fork, cancel threads, close descriptors, and use libm.
#include "check.h"

#include <errno.h>
#include <math.h>

static void finish(pid_t child) {
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static queue *forked;

static void replace_the_handles(void) {
  if (!forked) return;
  int descriptor;
  OK(wavequeue_consumer_free(forked->rx));
  OK(wavequeue_consumer_new(forked->segment, &forked->rx));
  // This starts a thread of the library's, which the child lacks.
  OK(wavequeue_consumer_descriptor(forked->rx, &descriptor));
  OK(wavequeue_producer_free(forked->tx));
  OK(wavequeue_producer_new(forked->segment, &forked->tx));
}

// It must be the first test, so that these handlers are older than the library's.
static void an_older_fork_handler_may_make_and_free_handles(void) {
  CHECK(pthread_atfork(replace_the_handles, replace_the_handles, replace_the_handles) == 0);
  queue q = of_items(4, 0);
  char item[3];
  forked = &q;
  pid_t child = fork();
  forked = NULL;
  if (child == 0) {
    OK(wavequeue_push(q.tx, "def", NOW, NULL));
    leave(q);
    _exit(0);
  }
  finish(child);
  OK(wavequeue_pop(q.rx, item, NOW));
  CHECK(memcmp(item, "def", 3) == 0);
  leave(q);
}

static void pause_briefly(void *context, const void *bytes, size_t len) {
  (void)bytes, (void)len;
  CHECK(nanosleep(&(struct timespec){0, 1000}, NULL) == 0);
  ++*(int *)context;
}

static int handled_while_cancelled;

static void *work_while_cancelled(void *context) {
  const queue *q = context;
  static wavequeue_consumer *rx;
  static size_t count;
  CHECK(pthread_cancel(pthread_self()) == 0);
  OK(wavequeue_consumer_new(q->segment, &rx));
  OK(wavequeue_handle(rx, pause_briefly, &handled_while_cancelled, 1, NOW, &count));
  OK(wavequeue_consumer_free(rx));
  pthread_testcancel();
  return NULL;
}

static void a_thread_is_cancelled_only_between_calls(void) {
  queue q = of_items(4, 0);
  pthread_t thread;
  void *result;
  OK(wavequeue_push(q.tx, "abc", NOW, NULL));
  CHECK(pthread_create(&thread, NULL, work_while_cancelled, &q) == 0);
  CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED && handled_while_cancelled == 1);
  OK(wavequeue_quiet(q.tx, NOW));
  leave(q);
}

static void copying_makes_no_other_process_busy(void) {
  enum { WORKERS = 4, EACH = 20000 };
  queue m = of_messages(16 * WORKERS * EACH, 0);
  pid_t workers[WORKERS];
  size_t number = 0, len;
  for (int i = 0; i < WORKERS * EACH; ++i) OK(wavequeue_send(m.tx, &number, sizeof number, NOW, NULL));
  for (int i = 0; i < WORKERS; ++i) {
    if ((workers[i] = fork()) != 0) continue;
    // A holder that gets no processor for 50 ms looks like a stopped one, so a loaded machine sees a few.
    int refusals = 0;
    for (int received = 0; received < EACH;) {
      wavequeue_status status = wavequeue_receive(m.rx, &number, sizeof number, NOW, &len);
      CHECK(status == WAVEQUEUE_OK || (status == WAVEQUEUE_BUSY && ++refusals < 50));
      received += status == WAVEQUEUE_OK;
    }
    _exit(0);
  }
  for (int i = 0; i < WORKERS; ++i) finish(workers[i]);
  OK(wavequeue_quiet(m.tx, NOW));
  leave(m);
}

static void nothing_lands_on_a_standard_descriptor(void) {
  pid_t child = fork();
  if (child == 0) {
    for (int number = 0; number < 3; ++number) close(number);
    queue m = of_messages(64, 0);
    int descriptor;
    OK(wavequeue_consumer_descriptor(m.rx, &descriptor));
    for (int number = 0; number < 3; ++number) CHECK(fcntl(number, F_GETFD) == -1);
    _exit(0);
  }
  finish(child);
}

static void a_daemon_keeps_the_numbers_that_it_reuses(void) {
  queue m = of_messages(64, 0);
  int descriptor;
  OK(wavequeue_consumer_descriptor(m.rx, &descriptor));
  pid_t child = fork();
  if (child == 0) {
    struct stat written;
    int log = fileno(tmpfile());
    for (int number = 3; number < 32; ++number) CHECK(dup2(log, number) == number);
    GIVES(NO_SEAT, wavequeue_send(m.tx, "abc", 3, NOW, NULL));
    leave(m);
    for (int number = 3; number < 32; ++number) CHECK(fstat(number, &written) == 0 && written.st_size == 0);
    _exit(0);
  }
  finish(child);
  leave(m);
}

static void the_mathematics_are_the_c_librarys(void) {
  volatile double minus_one = -1, zero = 0;
  errno = 0;
  CHECK(isnan(sqrt(minus_one)) && errno == EDOM);
  errno = 0;
  CHECK(isnan(fmod(minus_one, zero)) && errno == EDOM);
}

int main(void) {
  snprintf(name, sizeof name, "/wavequeue-programs-%d", (int)getpid());
  an_older_fork_handler_may_make_and_free_handles();
  a_thread_is_cancelled_only_between_calls();
  copying_makes_no_other_process_busy();
  nothing_lands_on_a_standard_descriptor();
  a_daemon_keeps_the_numbers_that_it_reuses();
  the_mathematics_are_the_c_librarys();
  puts("programs.c: every check holds");
}
