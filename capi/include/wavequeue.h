// wavequeue's queues between processes, on Linux. docs/c.md is the manual.
// Generated from capi/src by `make header`. Do not edit.
//
// - Every call returns a status. wavequeue_last_error() describes the thread's last failure.
// - A pointer is null or points to what its call describes. Null is an error, except for a `position`,
//   a `context`, and a buffer of length zero.
// - A call for items gives WAVEQUEUE_MISMATCH on a queue of messages, and the reverse.
// - Threads may share a segment or a handle until it is freed, and a forked child may use those it inherits.
// - `timeout` is in nanoseconds, or is WAVEQUEUE_NO_WAIT or WAVEQUEUE_FOREVER. A signal does not end a wait.
// - No call is a cancellation point: a pthread_cancel takes effect after the call has returned.
// - `mask` has bit i set if lane i is active, and `lanes` is the length of the wave's array.

#ifndef WAVEQUEUE_H
#define WAVEQUEUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A flag: calls fail with WAVEQUEUE_DESERTED once the other end has had processes and has none, where
// they would otherwise wait for a successor.
#define WAVEQUEUE_FAIL_WHEN_DESERTED 1

// A flag: the caller promises that nothing writes to the segment except through this library. Messages
// are then read where they lie, which saves a copy.
#define WAVEQUEUE_TRUST_PEERS 2

// What a writer returns to send nothing.
#define WAVEQUEUE_DISCARD -1

// How a call ended. One that fails has changed nothing, unless it says otherwise.
typedef enum wavequeue_status {
  WAVEQUEUE_OK = 0,
  // With WAVEQUEUE_NO_WAIT: there is too little room.
  WAVEQUEUE_FULL = 1,
  // With WAVEQUEUE_NO_WAIT: there are too few items, or no message.
  WAVEQUEUE_EMPTY = 2,
  // With WAVEQUEUE_NO_WAIT: a waiting wave, a handler, a writer or a stopped process holds this end.
  WAVEQUEUE_BUSY = 3,
  WAVEQUEUE_TIMED_OUT = 4,
  // A consumer gets this only after the last item or message.
  WAVEQUEUE_CLOSED = 5,
  // With WAVEQUEUE_FAIL_WHEN_DESERTED: nobody is left at the other end.
  WAVEQUEUE_DESERTED = 6,
  // The message or the wave could never fit in the queue.
  WAVEQUEUE_TOO_LARGE = 7,
  // The next message is longer than the caller's buffer, and stays in the queue.
  WAVEQUEUE_BUFFER_TOO_SMALL = 8,
  WAVEQUEUE_NULL_POINTER = 9,
  // A size, an alignment, a capacity or a count is out of range.
  WAVEQUEUE_BAD_SIZE = 10,
  // A name, a mode, a flag or a timeout is not valid.
  WAVEQUEUE_BAD_ARGUMENT = 11,
  WAVEQUEUE_EXISTS = 12,
  WAVEQUEUE_NOT_FOUND = 13,
  WAVEQUEUE_NO_SPACE = 14,
  // The segment is not what the call takes: it has another kind, item layout or format version.
  WAVEQUEUE_MISMATCH = 15,
  // The segment's creator has not finished, or has died.
  WAVEQUEUE_UNFINISHED = 16,
  // Another process has written values into the segment that cannot be right.
  WAVEQUEUE_DAMAGED = 17,
  // As many producers and consumers are attached as can be.
  WAVEQUEUE_NO_SEAT = 18,
  // The system refused a call. wavequeue_last_error() says which, and why.
  WAVEQUEUE_SYSTEM = 19,
  // A bug in the library.
  WAVEQUEUE_INTERNAL = 20,
  // The caller's own handler or writer has refused.
  WAVEQUEUE_REFUSED = 21,
} wavequeue_status;

// The end that items or messages come out at.
typedef struct wavequeue_consumer wavequeue_consumer;

// The end that items or messages go in at.
typedef struct wavequeue_producer wavequeue_producer;

// A queue in shared memory, of items of one size or of messages.
typedef struct wavequeue_segment wavequeue_segment;

// How long a call may wait, in nanoseconds.
typedef int64_t wavequeue_timeout;

// Writes a message of up to `most` bytes at `bytes`, which is aligned to 8, and returns its length. It may
// return WAVEQUEUE_DISCARD instead. It must return normally, and must not wait at its own end of the queue.
typedef ptrdiff_t (*wavequeue_writer)(void *context, void *bytes, size_t most);

// One lane's message.
typedef struct wavequeue_message {
  const void *bytes;
  size_t len;
} wavequeue_message;

// Is shown one item or message, which it may read until it returns. An item has its own alignment, and a
// message is aligned to 8 bytes. It must return normally, and must not wait at its own end of the queue.
typedef void (*wavequeue_handler)(void *context, const void *bytes, size_t len);

// Like a wavequeue_handler, but it returns whether it has handled the item or message.
typedef bool (*wavequeue_fallible_handler)(void *context, const void *bytes, size_t len);

// A timeout: a call that would have to wait fails at once.
#define WAVEQUEUE_NO_WAIT 0

// A timeout that never ends. Other negative numbers are errors.
#define WAVEQUEUE_FOREVER -1

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// A short text for any status, which lasts for ever.
const char *wavequeue_status_text(int status);

// Describes the last call that failed on this thread, with the names and sizes involved. The text is
// good until the thread's next failure or its exit. It is empty if no call has failed.
const char *wavequeue_last_error(void);

// Makes a queue of exactly `capacity` items, which Rust opens as a `Segment<T>` for any `T` of the same
// size and alignment. `name` is a file's in /dev/shm, and lasts until it is removed. `mode` has its
// permission bits, whatever the umask: 0600 keeps it to this user.
enum wavequeue_status wavequeue_create(const char *name,
                                       size_t item_size,
                                       size_t item_alignment,
                                       size_t capacity,
                                       uint32_t mode,
                                       uint32_t flags,
                                       struct wavequeue_segment **segment);

// Opens a queue of items of this size and alignment. If it is still being made, waits half a second at
// most.
enum wavequeue_status wavequeue_open(const char *name,
                                     size_t item_size,
                                     size_t item_alignment,
                                     uint32_t flags,
                                     struct wavequeue_segment **segment);

// Makes a queue of messages, which Rust opens as a `MessageSegment`. `bytes` is rounded up to a multiple
// of 16. A message takes its length, rounded up to a multiple of 8, and 8 more.
enum wavequeue_status wavequeue_create_messages(const char *name,
                                                size_t bytes,
                                                uint32_t mode,
                                                uint32_t flags,
                                                struct wavequeue_segment **segment);

// Opens a queue of messages.
enum wavequeue_status wavequeue_open_messages(const char *name,
                                              uint32_t flags,
                                              struct wavequeue_segment **segment);

// Opens the queue of items under `name`, or makes it if there is none. Processes that race all get the same
// queue. One that exists keeps its own capacity and mode.
enum wavequeue_status wavequeue_open_or_create(const char *name,
                                               size_t item_size,
                                               size_t item_alignment,
                                               size_t capacity,
                                               uint32_t mode,
                                               uint32_t flags,
                                               struct wavequeue_segment **segment);

// The same, for a queue of messages.
enum wavequeue_status wavequeue_open_or_create_messages(const char *name,
                                                        size_t bytes,
                                                        uint32_t mode,
                                                        uint32_t flags,
                                                        struct wavequeue_segment **segment);

// Removes a segment's name. Those who have it open go on using it.
enum wavequeue_status wavequeue_remove(const char *name);

// The number of items, or of bytes of messages, that the queue holds. The longest message is half of
// that.
enum wavequeue_status wavequeue_capacity(const struct wavequeue_segment *segment, size_t *capacity);

// Frees this process's segment. Its producers and consumers go on working, and the name stays.
enum wavequeue_status wavequeue_segment_free(struct wavequeue_segment *segment);

// Joins the producers. The handle takes one of the segment's 1,023 seats, and one file descriptor.
enum wavequeue_status wavequeue_producer_new(const struct wavequeue_segment *segment,
                                             struct wavequeue_producer **producer);

// Joins the consumers, in the same way.
enum wavequeue_status wavequeue_consumer_new(const struct wavequeue_segment *segment,
                                             struct wavequeue_consumer **consumer);

// A descriptor for epoll, poll or select. It is readable while there is room for one item, or for the last
// message that this handle was refused as WAVEQUEUE_FULL, and once a call would fail for good. The handle's
// own calls keep it up to date: do not read or close it. It lasts until the handle is freed. A forked child
// does not inherit it, and asks again.
enum wavequeue_status wavequeue_producer_descriptor(const struct wavequeue_producer *producer,
                                                    int *descriptor);

// The same for a consumer. It is readable while there is an item or a message, and once a call would fail
// for good.
enum wavequeue_status wavequeue_consumer_descriptor(const struct wavequeue_consumer *consumer,
                                                    int *descriptor);

// How much of the capacity is in use: a number of items, or of bytes for a queue of messages.
enum wavequeue_status wavequeue_producer_len(const struct wavequeue_producer *producer, size_t *len);

// The same, from a consumer.
enum wavequeue_status wavequeue_consumer_len(const struct wavequeue_consumer *consumer, size_t *len);

// Whether the queue has had consumers, and has none now.
enum wavequeue_status wavequeue_producer_is_deserted(const struct wavequeue_producer *producer,
                                                     bool *is_deserted);

// Whether the queue has had producers, and has none now.
enum wavequeue_status wavequeue_consumer_is_deserted(const struct wavequeue_consumer *consumer,
                                                     bool *is_deserted);

// Closes the queue for good, for every process, and wakes all who wait on it. Consumers still get all
// that was accepted. The handle must still be freed.
enum wavequeue_status wavequeue_producer_close(const struct wavequeue_producer *producer);

// The same, from a consumer.
enum wavequeue_status wavequeue_consumer_close(const struct wavequeue_consumer *consumer);

// Leaves the producers. The queue stays open.
enum wavequeue_status wavequeue_producer_free(struct wavequeue_producer *producer);

// Leaves the consumers. The queue stays open, and keeps what is in it.
enum wavequeue_status wavequeue_consumer_free(struct wavequeue_consumer *consumer);

// Pushes one item, waiting for room. `position` gets its place in the queue, for wavequeue_wait_handled.
enum wavequeue_status wavequeue_push(const struct wavequeue_producer *producer,
                                     const void *item,
                                     wavequeue_timeout timeout,
                                     uint64_t *position);

// Pushes `count` items in order. If they do not fit at once, other producers' items may come between
// them. `pushed` gets the number that went in, also if the call fails. `position` is the last item's.
enum wavequeue_status wavequeue_push_many(const struct wavequeue_producer *producer,
                                          const void *items,
                                          size_t count,
                                          wavequeue_timeout timeout,
                                          size_t *pushed,
                                          uint64_t *position);

// Pushes `values[lane]` for each active lane, with one reservation: contiguous, in lane order, all or
// nothing.
enum wavequeue_status wavequeue_push_wave(const struct wavequeue_producer *producer,
                                          uint64_t mask,
                                          const void *values,
                                          size_t lanes,
                                          wavequeue_timeout timeout,
                                          uint64_t *position);

// Pops one item, waiting for it.
enum wavequeue_status wavequeue_pop(const struct wavequeue_consumer *consumer,
                                    void *item,
                                    wavequeue_timeout timeout);

// Pops up to `most` items, waiting for at least one. `popped` gets their number.
enum wavequeue_status wavequeue_pop_many(const struct wavequeue_consumer *consumer,
                                         void *items,
                                         size_t most,
                                         wavequeue_timeout timeout,
                                         size_t *popped);

// Pops one item into `values[lane]` for each active lane, waiting until all can be served. `served` gets
// `mask`, except that a closed queue's last items go to the lowest lanes.
enum wavequeue_status wavequeue_pop_wave(const struct wavequeue_consumer *consumer,
                                         uint64_t mask,
                                         void *values,
                                         size_t lanes,
                                         wavequeue_timeout timeout,
                                         uint64_t *served);

// Sends one message of up to half the capacity, waiting for room.
enum wavequeue_status wavequeue_send(const struct wavequeue_producer *producer,
                                     const void *bytes,
                                     size_t len,
                                     wavequeue_timeout timeout,
                                     uint64_t *position);

// Waits for room for `most` bytes, has `writer` fill it in the segment itself, and sends the message. Other
// producers wait meanwhile. The bytes start as zeroes, unless the segment has WAVEQUEUE_TRUST_PEERS. If the
// writer discards the message, the status is WAVEQUEUE_REFUSED.
enum wavequeue_status wavequeue_write(const struct wavequeue_producer *producer,
                                      wavequeue_writer writer,
                                      void *context,
                                      size_t most,
                                      wavequeue_timeout timeout,
                                      uint64_t *position);

// Sends `messages[lane]` for each active lane, with one reservation: in lane order, with no other message
// between them, all or nothing. The entries of other lanes are not read.
enum wavequeue_status wavequeue_send_wave(const struct wavequeue_producer *producer,
                                          uint64_t mask,
                                          const struct wavequeue_message *messages,
                                          size_t lanes,
                                          wavequeue_timeout timeout,
                                          uint64_t *position);

// Copies the next message into `buffer`, which has `size` bytes, waiting for it. `len` gets its length.
// With WAVEQUEUE_BUFFER_TOO_SMALL, `len` is set and the message stays in the queue.
enum wavequeue_status wavequeue_receive(const struct wavequeue_consumer *consumer,
                                        void *buffer,
                                        size_t size,
                                        wavequeue_timeout timeout,
                                        size_t *len);

// Calls `handler` for up to `most` items or messages, in order and under one reservation, waiting for at
// least one. `handled` gets their number. They count as handled only when this call returns, so if the
// process dies before that, the next consumer gets them all.
enum wavequeue_status wavequeue_handle(const struct wavequeue_consumer *consumer,
                                       wavequeue_handler handler,
                                       void *context,
                                       size_t most,
                                       wavequeue_timeout timeout,
                                       size_t *handled);

// Like wavequeue_handle, for a handler that can fail. When it returns false the call ends with
// WAVEQUEUE_REFUSED, and that item or message stays in the queue with all that follow it. Those before it
// count as handled, and `handled` gets their number.
enum wavequeue_status wavequeue_handle_while(const struct wavequeue_consumer *consumer,
                                             wavequeue_fallible_handler handler,
                                             void *context,
                                             size_t most,
                                             wavequeue_timeout timeout,
                                             size_t *handled);

// Waits until what was pushed or sent at `position` has been popped, received or handled. All that its
// consumer did until then is visible to the caller. With WAVEQUEUE_NO_WAIT, "not yet" is
// WAVEQUEUE_TIMED_OUT.
enum wavequeue_status wavequeue_wait_handled(const struct wavequeue_producer *producer,
                                             uint64_t position,
                                             wavequeue_timeout timeout);

// The same, for all that any producer has pushed or sent so far.
enum wavequeue_status wavequeue_quiet(const struct wavequeue_producer *producer, wavequeue_timeout timeout);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* WAVEQUEUE_H */
