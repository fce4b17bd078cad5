//! A thread that pushes in every way.

use crate::Round;
use crate::executor::{drive, moment};
use crate::oracle::{Sent, item};
use fastrand::Rng;
use std::cell::{Cell, RefCell};
use wavequeue::wave::{Width, Workgroup};
use wavequeue::{Draft, Mask, Position, Producer, PushSliceError, Refusal, Select};

const CALLS: usize = 150;

/// Whether a call waits, and how.
#[derive(Clone, Copy)]
pub enum Form {
    Try,
    Timed,
    Blocking,
    Future,
}

impl Form {
    pub const ALL: [Self; 4] = [Self::Try, Self::Timed, Self::Blocking, Self::Future];

    /// A form that returns whatever its thread's unpolled future does.
    pub fn beside_a_future(round: Round, rng: &mut Rng) -> Self {
        Self::ALL[rng.usize(..if round.is_ticketed() { 2 } else { 3 })]
    }

    /// Checks that this form can give `refusal`.
    pub fn check(self, refusal: Refusal, shortage: Refusal) {
        let is_possible = match self {
            Self::Try => [shortage, Refusal::Busy].contains(&refusal),
            Self::Timed => refusal == Refusal::TimedOut,
            Self::Blocking | Self::Future => {
                shortage == Refusal::Empty && refusal == Refusal::Deadlock
            }
        };
        assert!(is_possible || refusal == Refusal::Closed, "refused with {refusal:?}");
    }
}

struct Pusher<'a> {
    round: Round,
    tx: &'a Producer<u64>,
    number: u64,
    count: Cell<u64>,
    sent: RefCell<Sent>,
}

pub fn run(round: Round, tx: &Producer<u64>, number: u64, mut rng: Rng) -> Sent {
    let pusher = Pusher { round, tx, number, count: 0.into(), sent: RefCell::default() };
    for _ in 0..CALLS {
        pusher.call(Form::ALL[rng.usize(..4)], &mut rng);
    }
    pusher.sent.into_inner()
}

impl Pusher<'_> {
    fn call(&self, form: Form, rng: &mut Rng) {
        let (tx, time) = (self.tx, moment(rng));
        let len = rng.usize(1..=self.round.capacity);
        let first = self.count.replace(self.count.get() + 2 * len as u64);
        let two = Vec::from_iter((first..).take(2 * len).map(|count| item(self.number, count)));
        let (items, one, mask) = (&two[..len], two[0], Mask::first(len));
        let meanwhile = |rng: &mut Rng| self.call(Form::beside_a_future(self.round, rng), rng);
        macro_rules! forms {
            ($try:ident, $timed:ident, $plain:ident, $future:ident; $($argument:expr),*) => {
                match form {
                    Form::Try => Some(tx.$try($($argument),*)),
                    Form::Timed => Some(tx.$timed($($argument,)* time)),
                    Form::Blocking => Some(tx.$plain($($argument),*)),
                    Form::Future => drive(tx.$future($($argument),*), rng, meanwhile),
                }
            };
        }
        match rng.u8(..12) {
            0..3 => {
                let pushed = forms!(try_push, push_timeout, push, push_async; one);
                self.whole(form, &[one], pushed.map(|pushed| Ok(pushed?)));
            }
            3 => self.whole(
                form,
                items,
                forms!(try_push_all, push_all_timeout, push_all, push_all_async; items),
            ),
            4 => self.whole(
                form,
                items,
                forms!(try_push_wave, push_wave_timeout, push_wave, push_wave_async; mask, items),
            ),
            5 => self.slice(
                form,
                &two,
                forms!(try_push_slice, push_slice_timeout, push_slice, push_slice_async; &two),
            ),
            6 => {
                let draft = forms!(try_write, write_timeout, write, write_async; len);
                let kept = &items[..rng.usize(..=len)];
                let commit = |mut draft: Draft<'_, u64>| {
                    draft.push_slice(kept).unwrap();
                    Ok(draft.commit()?)
                };
                self.whole(form, kept, draft.map(|draft| draft.and_then(commit)));
            }
            7 => {
                let (is_in, oldest) = match tx.force_push(one) {
                    Ok(oldest) => (true, oldest),
                    Err(error) => (false, error.into_inner().1),
                };
                let mut sent = self.sent.borrow_mut();
                sent.displaced.extend(oldest);
                sent.accepted.extend(is_in.then_some((one, None)));
            }
            8 => {
                let left = tx
                    .push_iter_timeout(two.clone(), time)
                    .err()
                    .map(|error| error.into_inner().count());
                self.accept(&two[..two.len() - left.unwrap_or(0)], None);
            }
            9 => {
                let mut lane = Workgroup::new(1, Width::WAVE64).unwrap().next().unwrap();
                let pushed = tx.push_lane_timeout(&mut lane, Mask::first(1), one, time);
                self.whole(Form::Timed, &[one], Some(pushed.map_err(Refusal::from)));
            }
            10 => {
                let mut select = Select::new();
                select.producer(tx);
                if let Form::Future = form {
                    drive(select.ready_async(), rng, meanwhile);
                } else {
                    _ = select.ready_timeout(time);
                }
            }
            // A wave of consumers may leave the last items where they are.
            _ if self.round.has_waiting_waves => _ = tx.quiet_timeout(time),
            _ => match form {
                Form::Future => _ = drive(tx.quiet_async(), rng, meanwhile).map(Result::unwrap),
                Form::Blocking => tx.quiet().unwrap(),
                _ => _ = tx.quiet_timeout(time),
            },
        }
    }

    /// Notes a call that pushes all of `items` or none.
    fn whole(&self, form: Form, items: &[u64], result: Option<Result<Position, Refusal>>) {
        match result {
            Some(Ok(last)) => self.accept(items, Some(last)),
            Some(Err(refusal)) => form.check(refusal, Refusal::Full),
            None => {}
        }
    }

    fn slice(&self, form: Form, items: &[u64], result: Option<Result<Position, PushSliceError>>) {
        match result {
            Some(Ok(_)) => self.accept(items, None),
            Some(Err(error)) => {
                form.check(error.refusal(), Refusal::Full);
                self.accept(&items[..error.pushed()], None);
            }
            None => self.sent.borrow_mut().doubtful.push(items.to_vec()),
        }
    }

    fn accept(&self, items: &[u64], last: Option<Position>) {
        let positions = (0..).map(|back| last.map(|last| last.get() - back));
        self.sent.borrow_mut().accepted.extend(items.iter().rev().copied().zip(positions));
    }
}
