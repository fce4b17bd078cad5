//! A thread that pops in every way, until the queue is closed and drained.

use crate::Round;
use crate::executor::{drive, moment};
use crate::oracle::Taken;
use crate::producer::Form;
use fastrand::Rng;
use std::cell::{Cell, RefCell};
use wavequeue::{Batch, Consumer, Mask, Refusal, Select};

struct Popper {
    round: Round,
    rx: Consumer<u64>,
    taken: RefCell<Vec<Taken>>,
    is_done: Cell<bool>,
}

pub fn run(round: Round, rx: Consumer<u64>, mut rng: Rng) -> Vec<Taken> {
    let popper = Popper { round, rx, taken: RefCell::default(), is_done: false.into() };
    while !popper.is_done.get() {
        popper.call(Form::ALL[rng.usize(..4)], &mut rng);
    }
    popper.taken.into_inner()
}

impl Popper {
    fn call(&self, mut form: Form, rng: &mut Rng) {
        let (rx, time, call) = (&self.rx, moment(rng), rng.u8(..9));
        let len = rng.usize(1..=self.round.capacity);
        let (mut out, mut many) = (vec![0; len], Vec::new());
        if call == 0 && !self.round.has_waiting_waves {
            form = Form::ALL[rng.usize(..2)];
        }
        let meanwhile = |rng: &mut Rng| self.call(Form::beside_a_future(self.round, rng), rng);
        macro_rules! forms {
            ($try:ident, $timed:ident, $plain:ident, $future:ident; $($argument:expr),*) => {
                match form {
                    Form::Try => Some(rx.$try($($argument),*)),
                    Form::Timed => Some(rx.$timed($($argument,)* time)),
                    Form::Blocking => Some(rx.$plain($($argument),*)),
                    Form::Future => drive(rx.$future($($argument),*), rng, meanwhile),
                }
            };
        }
        let items = |items: &[u64]| Taken(items.to_vec(), None);
        let result = match call {
            0 => forms!(try_pop_wave, pop_wave_timeout, pop_wave, pop_wave_async; Mask::first(len), &mut out)
                .map(|served| Ok(items(&out[..served?.count()]))),
            1 => forms!(try_pop_slice, pop_slice_timeout, pop_slice, pop_slice_async; &mut out)
                .map(|count| Ok(items(&out[..count?]))),
            2 => forms!(try_pop_many, pop_many_timeout, pop_many, pop_many_async; &mut many, len)
                .map(|count| count.map(|_| items(&many))),
            3 => forms!(try_read, read_timeout, read, read_async; len).map(|batch| Ok(read_some(batch?, rng))),
            4 => {
                let mut select = Select::new();
                select.consumer(rx);
                match form {
                    Form::Try => _ = select.try_ready(),
                    Form::Timed => _ = select.ready_timeout(time),
                    Form::Blocking => _ = select.ready().unwrap(),
                    Form::Future => _ = drive(select.ready_async(), rng, meanwhile),
                }
                None
            }
            #[cfg(feature = "stream")]
            5 if matches!(form, Form::Future) => {
                use futures_core::Stream;
                let mut stream = rx.clone();
                let next = std::future::poll_fn(|context| std::pin::Pin::new(&mut stream).poll_next(context));
                drive(next, rng, meanwhile).map(|item| Ok(items(&[item.ok_or(Refusal::Closed)?])))
            }
            _ => forms!(try_pop, pop_timeout, pop, pop_async;).map(|item| Ok(items(&[item?]))),
        };
        match result {
            Some(Ok(taken)) => self.taken.borrow_mut().push(taken),
            Some(Err(Refusal::Closed)) => self.is_done.set(true),
            Some(Err(refusal)) => form.check(refusal, Refusal::Empty),
            None => {}
        }
    }
}

/// Handles some first part of `batch`, by cutting it short or by leaving a loop.
fn read_some(mut batch: Batch<'_, u64>, rng: &mut Rng) -> Taken {
    let count = rng.usize(..=batch.len());
    let last = batch.position().get() - (batch.len() - count) as u64;
    if rng.bool() {
        batch.truncate(count);
    }
    Taken(batch.iter().take(count).copied().collect(), Some(last))
}
