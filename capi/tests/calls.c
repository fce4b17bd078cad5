// The calls of the C API, and each way that they refuse.
#include "check.h"

// A handler that appends to the string in `context`.
static void append(void *context, const void *bytes, size_t len) { strncat(context, bytes, len); }

// The same, but it refuses "bad".
static bool append_unless_bad(void *context, const void *bytes, size_t len) {
  if (memcmp(bytes, "bad", 3) == 0) return false;
  append(context, bytes, len);
  return true;
}

// A writer that writes only the first byte, and returns the length in `context`.
static ptrdiff_t write_one_byte(void *context, void *bytes, size_t most) {
  CHECK(most > 0 && (uintptr_t)bytes % 8 == 0);
  *(char *)bytes = 'w';
  return *(ptrdiff_t *)context;
}

static void every_status_has_its_own_text(void) {
  CHECK(*wavequeue_last_error() == '\0');
  for (int a = 0; a <= WAVEQUEUE_REFUSED; ++a)
    for (int b = -1; b < a; ++b) CHECK(strcmp(wavequeue_status_text(a), wavequeue_status_text(b)) != 0);
  CHECK(strcmp(wavequeue_status_text(999), wavequeue_status_text(-1)) == 0);
}

static void names_and_layouts_are_checked(void) {
  wavequeue_segment *made, *other;
  size_t capacity;
  GIVES(NOT_FOUND, wavequeue_open(name, 8, 8, 0, &other));
  SAYS(name);
  CHECK(other == NULL);
  GIVES(NOT_FOUND, wavequeue_remove(name));
  OK(wavequeue_create(name, 8, 8, 5, 0640, 0, &made));
  GIVES(EXISTS, wavequeue_create_messages(name, 64, 0600, 0, &other));
  GIVES(MISMATCH, wavequeue_open(name, 16, 8, 0, &other));
  SAYS("8 bytes, not 16");
  GIVES(MISMATCH, wavequeue_open(name, 8, 4, 0, &other));
  GIVES(MISMATCH, wavequeue_open_messages(name, 0, &other));
  OK(wavequeue_open(name, 8, 8, 0, &other));
  OK(wavequeue_capacity(other, &capacity));
  CHECK(capacity == 5);
  OK(wavequeue_segment_free(other));
  OK(wavequeue_segment_free(made));

  struct stat file;
  int descriptor = shm_open(name, O_RDWR, 0);
  CHECK(fstat(descriptor, &file) == 0 && (file.st_mode & 0777) == 0640);
  CHECK(ftruncate(descriptor, file.st_size - 1) == 0);
  GIVES(DAMAGED, wavequeue_open(name, 8, 8, 0, &other));
  CHECK(ftruncate(descriptor, 0) == 0 && close(descriptor) == 0);
  GIVES(UNFINISHED, wavequeue_open(name, 8, 8, 0, &other));
  OK(wavequeue_remove(name));
}

static void bad_arguments_leave_no_name(void) {
  wavequeue_segment *segment;
  const size_t bad[][3] = {{0, 1, 4},       {8, 0, 4},        {6, 3, 4},        {12, 8, 4},           {8, 8, 0},
                           {8192, 8192, 4}, {SIZE_MAX, 1, 4}, {8, 8, SIZE_MAX}, {SIZE_MAX / 4, 1, 64}};
  for (size_t i = 0; i < sizeof bad / sizeof *bad; ++i)
    GIVES(BAD_SIZE, wavequeue_create(name, bad[i][0], bad[i][1], bad[i][2], 0600, 0, &segment));
  GIVES(BAD_SIZE, wavequeue_create_messages(name, 0, 0600, 0, &segment));
  GIVES(BAD_SIZE, wavequeue_create_messages(name, SIZE_MAX, 0600, 0, &segment));
  GIVES(BAD_ARGUMENT, wavequeue_create(name, 8, 8, 4, 600, 0, &segment));
  GIVES(BAD_ARGUMENT, wavequeue_create(name, 8, 8, 4, 0, 0, &segment));
  GIVES(BAD_ARGUMENT, wavequeue_create(name, 8, 8, 4, 0600, 4, &segment));
  GIVES(BAD_ARGUMENT, wavequeue_create("a/b", 8, 8, 4, 0600, 0, &segment));
  GIVES(BAD_ARGUMENT, wavequeue_create("\xff", 8, 8, 4, 0600, 0, &segment));
  GIVES(NULL_POINTER, wavequeue_create(name, 8, 8, 4, 0600, 0, NULL));
  GIVES(NULL_POINTER, wavequeue_create_messages(name, 64, 0600, 0, NULL));
  GIVES(NOT_FOUND, wavequeue_remove(name));

  char long_name[2000] = {0};
  memset(long_name, 'n', sizeof long_name - 1);
  GIVES(BAD_ARGUMENT, wavequeue_remove(long_name));
  CHECK(strlen(wavequeue_last_error()) < sizeof long_name / 2);
}

static void null_pointers_are_errors(void) {
  queue q = of_items(4, 0), m = of_messages(64, 0), out;
  char bytes[16] = "";
  size_t count;
  uint64_t mask;
  int descriptor;
  bool is_deserted;
  wavequeue_message hollow = {NULL, 1};
  OK(wavequeue_push(q.tx, "abc", NOW, NULL));
  OK(wavequeue_send(m.tx, "abc", 3, NOW, NULL));
  const wavequeue_status statuses[] = {
      wavequeue_create(NULL, 8, 8, 4, 0600, 0, &out.segment),
      wavequeue_create_messages(NULL, 64, 0600, 0, &out.segment),
      wavequeue_open(NULL, 8, 8, 0, &out.segment), wavequeue_open(name, 8, 8, 0, NULL),
      wavequeue_open_messages(NULL, 0, &out.segment), wavequeue_open_messages(name, 0, NULL),
      wavequeue_remove(NULL), wavequeue_segment_free(NULL),
      wavequeue_capacity(NULL, &count), wavequeue_capacity(q.segment, NULL),
      wavequeue_producer_new(NULL, &out.tx), wavequeue_producer_new(q.segment, NULL),
      wavequeue_consumer_new(NULL, &out.rx), wavequeue_consumer_new(q.segment, NULL),
      wavequeue_producer_close(NULL), wavequeue_consumer_close(NULL),
      wavequeue_producer_free(NULL), wavequeue_consumer_free(NULL),
      wavequeue_push(NULL, bytes, NOW, NULL), wavequeue_push(q.tx, NULL, NOW, NULL),
      wavequeue_push_many(NULL, bytes, 1, NOW, &count, NULL), wavequeue_push_many(q.tx, NULL, 1, NOW, &count, NULL),
      wavequeue_push_many(q.tx, bytes, 1, NOW, NULL, NULL),
      wavequeue_push_wave(NULL, 1, bytes, 1, NOW, NULL), wavequeue_push_wave(q.tx, 1, NULL, 1, NOW, NULL),
      wavequeue_pop(NULL, bytes, NOW), wavequeue_pop(q.rx, NULL, NOW),
      wavequeue_pop_many(NULL, bytes, 1, NOW, &count), wavequeue_pop_many(q.rx, NULL, 1, NOW, &count),
      wavequeue_pop_many(q.rx, bytes, 1, NOW, NULL),
      wavequeue_pop_wave(NULL, 1, bytes, 1, NOW, &mask), wavequeue_pop_wave(q.rx, 1, NULL, 1, NOW, &mask),
      wavequeue_pop_wave(q.rx, 1, bytes, 1, NOW, NULL),
      wavequeue_send(NULL, bytes, 1, NOW, NULL), wavequeue_send(m.tx, NULL, 1, NOW, NULL),
      wavequeue_send_wave(NULL, 0, NULL, 0, NOW, NULL), wavequeue_send_wave(m.tx, 1, NULL, 1, NOW, NULL),
      wavequeue_send_wave(m.tx, 1, &hollow, 1, NOW, NULL),
      wavequeue_receive(NULL, bytes, 16, NOW, &count), wavequeue_receive(m.rx, NULL, 16, NOW, &count),
      wavequeue_receive(m.rx, bytes, 16, NOW, NULL),
      wavequeue_handle(NULL, append, bytes, 1, NOW, &count), wavequeue_handle(q.rx, NULL, bytes, 1, NOW, &count),
      wavequeue_handle(m.rx, append, bytes, 1, NOW, NULL),
      wavequeue_handle_while(NULL, append_unless_bad, bytes, 1, NOW, &count),
      wavequeue_handle_while(q.rx, NULL, bytes, 1, NOW, &count),
      wavequeue_write(NULL, write_one_byte, NULL, 1, NOW, NULL), wavequeue_write(m.tx, NULL, NULL, 1, NOW, NULL),
      wavequeue_open_or_create(NULL, 8, 8, 4, 0600, 0, &out.segment),
      wavequeue_open_or_create_messages(name, 64, 0600, 0, NULL),
      wavequeue_producer_descriptor(NULL, &descriptor), wavequeue_consumer_descriptor(q.rx, NULL),
      wavequeue_producer_len(NULL, &count), wavequeue_consumer_len(q.rx, NULL),
      wavequeue_producer_is_deserted(NULL, &is_deserted), wavequeue_consumer_is_deserted(q.rx, NULL),
      wavequeue_wait_handled(NULL, 0, NOW), wavequeue_quiet(NULL, NOW)};
  for (size_t i = 0; i < sizeof statuses / sizeof *statuses; ++i) GIVES(NULL_POINTER, statuses[i]);
  // None of them added or took anything.
  OK(wavequeue_handle(q.rx, append, bytes, 9, NOW, &count));
  OK(wavequeue_handle(m.rx, append, bytes, 9, NOW, &count));
  CHECK(strcmp(bytes, "abcabc") == 0);
  leave(q);
  leave(m);
}

static void bad_sizes_and_kinds_are_errors(void) {
  queue q = of_items(2, 0), m = of_messages(64, 0);
  char bytes[64] = "";
  size_t count;
  uint64_t mask;
  wavequeue_message wave[] = {{bytes, 32}, {bytes, 32}};
  GIVES(BAD_SIZE, wavequeue_push_many(q.tx, bytes, SIZE_MAX / 2, NOW, &count, NULL));
  GIVES(BAD_SIZE, wavequeue_pop_many(q.rx, bytes, SIZE_MAX / 3, NOW, &count));
  GIVES(BAD_SIZE, wavequeue_push_wave(q.tx, 0x4, bytes, 2, NOW, NULL));
  GIVES(BAD_SIZE, wavequeue_pop_wave(q.rx, 0x4, bytes, 2, NOW, &mask));
  GIVES(BAD_SIZE, wavequeue_send(m.tx, bytes, SIZE_MAX, NOW, NULL));
  GIVES(BAD_SIZE, wavequeue_send_wave(m.tx, 0x4, wave, 2, NOW, NULL));
  GIVES(BAD_SIZE, wavequeue_handle(m.rx, append, bytes, 0, NOW, &count));
  GIVES(TOO_LARGE, wavequeue_push_wave(q.tx, 0x7, bytes, 3, FOREVER, NULL));
  GIVES(TOO_LARGE, wavequeue_send_wave(m.tx, 0x3, wave, 2, FOREVER, NULL));
  GIVES(TOO_LARGE, wavequeue_send(m.tx, bytes, 33, FOREVER, NULL));
  SAYS("33");
  SAYS("32");
  GIVES(BAD_ARGUMENT, wavequeue_pop(q.rx, bytes, -2));
  GIVES(MISMATCH, wavequeue_push(m.tx, bytes, NOW, NULL));
  GIVES(MISMATCH, wavequeue_pop(m.rx, bytes, NOW));
  GIVES(MISMATCH, wavequeue_send(q.tx, bytes, 3, NOW, NULL));
  GIVES(MISMATCH, wavequeue_receive(q.rx, bytes, 3, NOW, &count));
  leave(q);
  leave(m);
}

// Each round starts one slot later, so every call meets the wrap at every place.
static void items_keep_their_order_across_the_wrap(void) {
  queue q = of_items(7, 0);
  size_t count;
  uint64_t served;
  for (int round = 0; round < 14; ++round) {
    char out[] = "..................", shown[32] = "";
    OK(wavequeue_push_wave(q.tx, 0x1b, "aaabbb---cccddd", 5, NOW, NULL));
    OK(wavequeue_push_many(q.tx, "eeefff", 2, NOW, &count, NULL));
    OK(wavequeue_pop_wave(q.rx, 0x2e, out, 6, NOW, &served));
    CHECK(served == 0x2e && strcmp(out, "...aaabbbccc...ddd") == 0);
    OK(wavequeue_push_many(q.tx, "ggghhh", 2, NOW, &count, NULL));
    OK(wavequeue_pop_many(q.rx, out, 2, NOW, &count));
    CHECK(count == 2 && memcmp(out, "eeefff", 6) == 0);
    while (wavequeue_handle(q.rx, append, shown, 9, NOW, &count) == WAVEQUEUE_OK) continue;
    CHECK(strcmp(shown, "ggghhh") == 0);
  }
  leave(q);
}

static void items_wait_time_out_and_close(void) {
  queue q = of_items(2, 0);
  char out[9] = "";
  size_t count;
  uint64_t position, served;
  GIVES(EMPTY, wavequeue_pop(q.rx, out, NOW));
  GIVES(TIMED_OUT, wavequeue_pop(q.rx, out, MILLISECOND));
  OK(wavequeue_push_many(q.tx, NULL, 0, NOW, &count, NULL));
  OK(wavequeue_push(q.tx, "one", NOW, &position));
  GIVES(TIMED_OUT, wavequeue_push_many(q.tx, "twosix", 2, MILLISECOND, &count, NULL));
  CHECK(position == 1 && count == 1);
  GIVES(FULL, wavequeue_push(q.tx, "six", NOW, NULL));
  GIVES(TIMED_OUT, wavequeue_wait_handled(q.tx, position, NOW));
  OK(wavequeue_pop(q.rx, out, FOREVER));
  OK(wavequeue_wait_handled(q.tx, position, NOW));
  GIVES(TIMED_OUT, wavequeue_quiet(q.tx, MILLISECOND));
  OK(wavequeue_producer_close(q.tx));
  GIVES(CLOSED, wavequeue_push(q.tx, "six", FOREVER, NULL));
  OK(wavequeue_pop_wave(q.rx, 0x6, out, 3, FOREVER, &served));
  CHECK(served == 0x2 && strcmp(out, "onetwo") == 0);
  GIVES(CLOSED, wavequeue_pop(q.rx, out, FOREVER));
  OK(wavequeue_quiet(q.tx, FOREVER));
  leave(q);
}

static void a_message_that_does_not_fit_stays(uint32_t flags) {
  queue m = of_messages(32, flags);
  char out[16] = "";
  size_t len;
  uint64_t position;
  GIVES(EMPTY, wavequeue_receive(m.rx, out, sizeof out, NOW, &len));
  GIVES(TIMED_OUT, wavequeue_receive(m.rx, out, sizeof out, MILLISECOND, &len));
  OK(wavequeue_send(m.tx, "nine more", 9, NOW, &position));
  OK(wavequeue_send(m.tx, NULL, 0, NOW, NULL));
  GIVES(FULL, wavequeue_send(m.tx, NULL, 0, NOW, NULL));
  OK(wavequeue_consumer_close(m.rx));
  GIVES(BUFFER_TOO_SMALL, wavequeue_receive(m.rx, NULL, 0, NOW, &len));
  CHECK(len == 9);
  GIVES(BUFFER_TOO_SMALL, wavequeue_receive(m.rx, out, 8, NOW, &len));
  GIVES(TIMED_OUT, wavequeue_wait_handled(m.tx, position, NOW));
  OK(wavequeue_receive(m.rx, out, 9, NOW, &len));
  CHECK(len == 9 && strcmp(out, "nine more") == 0);
  OK(wavequeue_wait_handled(m.tx, position, NOW));
  OK(wavequeue_receive(m.rx, NULL, 0, FOREVER, &len));
  CHECK(len == 0);
  GIVES(CLOSED, wavequeue_receive(m.rx, out, sizeof out, FOREVER, &len));
  leave(m);
}

static void still_unhandled(void *context, const void *bytes, size_t len) {
  const queue *q = context;
  size_t count;
  CHECK(len == 3 && memcmp(bytes, "abc", 3) == 0);
  GIVES(TIMED_OUT, wavequeue_quiet(q->tx, NOW));
  GIVES(BUSY, wavequeue_handle(q->rx, still_unhandled, context, 1, NOW, &count));
}

static void die(void *context, const void *bytes, size_t len) {
  (void)context, (void)bytes, (void)len;
  raise(SIGKILL);
}

// The queue holds "abc". A forked worker dies handling it, through the handle that it inherited.
static void a_dead_handler_loses_nothing(queue q) {
  size_t count;
  int status;
  pid_t child = fork();
  if (child == 0) _exit(wavequeue_handle(q.rx, die, NULL, 1, FOREVER, &count));
  CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
  OK(wavequeue_handle(q.rx, still_unhandled, &q, 1, FOREVER, &count));
  CHECK(count == 1);
  OK(wavequeue_quiet(q.tx, NOW));
  leave(q);
}

static void desertion_is_reported_on_request(void) {
  queue queues[] = {of_items(1, WAVEQUEUE_FAIL_WHEN_DESERTED), of_messages(16, WAVEQUEUE_FAIL_WHEN_DESERTED)};
  for (int i = 0; i < 2; ++i) {
    size_t count;
    OK(wavequeue_producer_free(queues[i].tx));
    GIVES(DESERTED, wavequeue_handle(queues[i].rx, die, NULL, 1, FOREVER, &count));
    OK(wavequeue_consumer_free(queues[i].rx));
    OK(wavequeue_segment_free(queues[i].segment));
  }
}

static void what_a_handler_refuses_stays(queue q, bool has_items) {
  const char *words[] = {"one", "bad", "two"};
  char shown[16] = "";
  size_t count;
  for (int i = 0; i < 3; ++i) OK(has_items ? wavequeue_push(q.tx, words[i], NOW, NULL) : wavequeue_send(q.tx, words[i], 3, NOW, NULL));
  GIVES(REFUSED, wavequeue_handle_while(q.rx, append_unless_bad, shown, 9, NOW, &count));
  CHECK(count == 1);
  GIVES(REFUSED, wavequeue_handle_while(q.rx, append_unless_bad, shown, 9, NOW, &count));
  CHECK(count == 0);
  GIVES(TIMED_OUT, wavequeue_quiet(q.tx, NOW));
  OK(wavequeue_handle(q.rx, append, shown, 1, NOW, &count));
  OK(wavequeue_handle_while(q.rx, append_unless_bad, shown, 9, NOW, &count));
  CHECK(count == 1 && strcmp(shown, "onebadtwo") == 0);
  OK(wavequeue_quiet(q.tx, NOW));
  leave(q);
}

static void a_writer_sends_only_its_own_bytes(void) {
  queue m = of_messages(64, 0);
  char out[32];
  size_t len;
  uint64_t position;
  for (int lap = 0; lap < 8; ++lap) {
    OK(wavequeue_send(m.tx, "secret secret secret secret", 27, NOW, NULL));
    OK(wavequeue_receive(m.rx, out, sizeof out, NOW, &len));
  }
  GIVES(REFUSED, wavequeue_write(m.tx, write_one_byte, &(ptrdiff_t){WAVEQUEUE_DISCARD}, 1, NOW, NULL));
  GIVES(BAD_SIZE, wavequeue_write(m.tx, write_one_byte, &(ptrdiff_t){2}, 1, NOW, NULL));
  GIVES(TOO_LARGE, wavequeue_write(m.tx, write_one_byte, NULL, 33, FOREVER, NULL));
  GIVES(EMPTY, wavequeue_receive(m.rx, out, sizeof out, NOW, &len));
  OK(wavequeue_write(m.tx, write_one_byte, &(ptrdiff_t){20}, 32, NOW, &position));
  GIVES(FULL, wavequeue_write(m.tx, write_one_byte, NULL, 32, NOW, NULL));
  GIVES(TIMED_OUT, wavequeue_wait_handled(m.tx, position, NOW));
  OK(wavequeue_receive(m.rx, out, sizeof out, NOW, &len));
  CHECK(len == 20 && memcmp(out, (char[20]){'w'}, len) == 0);
  OK(wavequeue_wait_handled(m.tx, position, NOW));
  leave(m);
}

// The queue holds "abc", which takes `used` of its capacity.
static void an_end_knows_its_length_and_its_peers(queue q, size_t used) {
  size_t lens[2];
  bool is_deserted;
  OK(wavequeue_producer_len(q.tx, &lens[0]));
  OK(wavequeue_consumer_len(q.rx, &lens[1]));
  CHECK(lens[0] == used && lens[1] == used);
  OK(wavequeue_consumer_is_deserted(q.rx, &is_deserted));
  CHECK(!is_deserted);
  OK(wavequeue_consumer_free(q.rx));
  OK(wavequeue_producer_is_deserted(q.tx, &is_deserted));
  CHECK(is_deserted);
  OK(wavequeue_producer_free(q.tx));
  OK(wavequeue_segment_free(q.segment));
}

static void damage_is_not_taken_for_the_end(void) {
  wavequeue_segment *segment;
  char shown[8] = "";
  size_t count;
  OK(wavequeue_create_messages(name, 64, 0600, 0, &segment));
  int descriptor = shm_open(name, O_RDWR, 0);
  queue m = joined(segment);
  for (int i = 0; i < 2; ++i) OK(wavequeue_send(m.tx, "abc", 3, NOW, NULL));
  OK(wavequeue_producer_close(m.tx));
  // The second message's length.
  CHECK(pwrite(descriptor, "spoilt", 6, 400) == 6 && close(descriptor) == 0);
  OK(wavequeue_handle(m.rx, append, shown, 9, FOREVER, &count));
  CHECK(count == 1);
  GIVES(DAMAGED, wavequeue_handle(m.rx, append, shown, 9, FOREVER, &count));
  GIVES(DAMAGED, wavequeue_receive(m.rx, shown, sizeof shown, FOREVER, &count));
  leave(m);
}

static void open_or_create_keeps_what_exists(void) {
  wavequeue_segment *made, *other;
  size_t capacity;
  OK(wavequeue_open_or_create(name, 8, 8, 5, 0600, 0, &made));
  GIVES(MISMATCH, wavequeue_open_or_create_messages(name, 64, 0600, 0, &other));
  OK(wavequeue_open_or_create(name, 8, 8, 9, 0600, 0, &other));
  OK(wavequeue_capacity(other, &capacity));
  CHECK(capacity == 5);
  OK(wavequeue_segment_free(other));
  leave(joined(made));
  OK(wavequeue_open_or_create_messages(name, 64, 0600, 0, &made));
  leave(joined(made));
}

static void *pop_until_closed(void *rx) {
  char item[3];
  size_t count = 0;
  while (wavequeue_pop(rx, item, FOREVER) == WAVEQUEUE_OK) ++count;
  SAYS("closed");
  return (void *)count;
}

static void threads_share_a_handle_and_keep_their_own_errors(void) {
  queue q = of_items(4, 0);
  pthread_t threads[2];
  void *counts[2];
  for (int i = 0; i < 2; ++i) CHECK(pthread_create(&threads[i], NULL, pop_until_closed, q.rx) == 0);
  GIVES(NULL_POINTER, wavequeue_remove(NULL));
  for (int i = 0; i < 1000; ++i) OK(wavequeue_push(q.tx, "abc", FOREVER, NULL));
  OK(wavequeue_producer_close(q.tx));
  for (int i = 0; i < 2; ++i) CHECK(pthread_join(threads[i], &counts[i]) == 0);
  CHECK((size_t)counts[0] + (size_t)counts[1] == 1000);
  SAYS("`name` is null");
  leave(q);
}

int main(void) {
  snprintf(name, sizeof name, "/wavequeue-calls-%d", (int)getpid());
  every_status_has_its_own_text();
  names_and_layouts_are_checked();
  bad_arguments_leave_no_name();
  null_pointers_are_errors();
  bad_sizes_and_kinds_are_errors();
  items_keep_their_order_across_the_wrap();
  items_wait_time_out_and_close();
  a_message_that_does_not_fit_stays(0);
  a_message_that_does_not_fit_stays(WAVEQUEUE_TRUST_PEERS);
  queue q = of_items(4, 0), m = of_messages(64, 0);
  OK(wavequeue_push(q.tx, "abc", NOW, NULL));
  OK(wavequeue_send(m.tx, "abc", 3, NOW, NULL));
  a_dead_handler_loses_nothing(q);
  a_dead_handler_loses_nothing(m);
  q = of_items(4, 0), m = of_messages(64, 0);
  OK(wavequeue_push(q.tx, "abc", NOW, NULL));
  OK(wavequeue_send(m.tx, "abc", 3, NOW, NULL));
  an_end_knows_its_length_and_its_peers(q, 1);
  an_end_knows_its_length_and_its_peers(m, 16);
  what_a_handler_refuses_stays(of_items(4, 0), true);
  what_a_handler_refuses_stays(of_messages(64, 0), false);
  what_a_handler_refuses_stays(of_messages(64, WAVEQUEUE_TRUST_PEERS), false);
  a_writer_sends_only_its_own_bytes();
  damage_is_not_taken_for_the_end();
  open_or_create_keeps_what_exists();
  desertion_is_reported_on_request();
  threads_share_a_handle_and_keep_their_own_errors();
  puts("calls.c: every check holds");
}
