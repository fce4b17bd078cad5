//! Joining, closing and leaving a queue's two ends.

use crate::arguments::{not_null, output};
use crate::error::{Failure, Result, fail, guard};
use crate::segment::Segment;
use crate::status::Status::{self, *};
use std::mem::MaybeUninit;
use wavequeue::message;
use wavequeue::shm::untyped;

/// The end that items or messages go in at.
pub enum Producer {
    Items(untyped::Producer),
    Messages(message::Producer),
}

/// The end that items or messages come out at.
pub enum Consumer {
    Items(untyped::Consumer),
    Messages(message::Consumer),
}

// C shares these between threads, where no compiler checks it.
const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<(Segment, Producer, Consumer)>();
};

fn mismatch(wanted: &str, held: &str) -> Failure {
    fail(
        WAVEQUEUE_MISMATCH,
        format_args!("this call is for {wanted}, and the segment holds {held}"),
    )
}

impl Producer {
    pub fn of_items(producer: Option<&Self>) -> Result<&untyped::Producer> {
        match not_null(producer, "producer")? {
            Self::Items(tx) => Ok(tx),
            Self::Messages(_) => Err(mismatch("items", "messages")),
        }
    }

    pub fn of_messages(producer: Option<&Self>) -> Result<&message::Producer> {
        match not_null(producer, "producer")? {
            Self::Items(_) => Err(mismatch("messages", "items")),
            Self::Messages(tx) => Ok(tx),
        }
    }
}

impl Consumer {
    pub fn of_items(consumer: Option<&Self>) -> Result<&untyped::Consumer> {
        match not_null(consumer, "consumer")? {
            Self::Items(rx) => Ok(rx),
            Self::Messages(_) => Err(mismatch("items", "messages")),
        }
    }

    pub fn of_messages(consumer: Option<&Self>) -> Result<&message::Consumer> {
        match not_null(consumer, "consumer")? {
            Self::Items(_) => Err(mismatch("messages", "items")),
            Self::Messages(rx) => Ok(rx),
        }
    }
}

/// Joins the producers. The handle takes one of the segment's 1,023 seats, and one file descriptor.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_producer_new(
    segment: Option<&Segment>,
    producer: Option<&mut MaybeUninit<Option<Box<Producer>>>>,
) -> Status {
    guard(|| {
        let producer = output(producer, None, "producer")?;
        *producer = Some(Box::new(match not_null(segment, "segment")? {
            Segment::Items(segment) => Producer::Items(segment.producer()?),
            Segment::Messages(segment) => Producer::Messages(segment.producer()?),
        }));
        Ok(())
    })
}

/// Joins the consumers, in the same way.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_consumer_new(
    segment: Option<&Segment>,
    consumer: Option<&mut MaybeUninit<Option<Box<Consumer>>>>,
) -> Status {
    guard(|| {
        let consumer = output(consumer, None, "consumer")?;
        *consumer = Some(Box::new(match not_null(segment, "segment")? {
            Segment::Items(segment) => Consumer::Items(segment.consumer()?),
            Segment::Messages(segment) => Consumer::Messages(segment.consumer()?),
        }));
        Ok(())
    })
}

/// Closes the queue for good, for every process, and wakes all who wait on it. Consumers still get all
/// that was accepted. The handle must still be freed.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_producer_close(producer: Option<&Producer>) -> Status {
    guard(|| {
        match not_null(producer, "producer")? {
            Producer::Items(tx) => tx.close(),
            Producer::Messages(tx) => tx.close(),
        }
        Ok(())
    })
}

/// The same, from a consumer.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_consumer_close(consumer: Option<&Consumer>) -> Status {
    guard(|| {
        match not_null(consumer, "consumer")? {
            Consumer::Items(rx) => rx.close(),
            Consumer::Messages(rx) => rx.close(),
        }
        Ok(())
    })
}

/// Leaves the producers. The queue stays open.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_producer_free(producer: Option<Box<Producer>>) -> Status {
    guard(|| not_null(producer, "producer").map(drop))
}

/// Leaves the consumers. The queue stays open, and keeps what is in it.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_consumer_free(consumer: Option<Box<Consumer>>) -> Status {
    guard(|| not_null(consumer, "consumer").map(drop))
}
