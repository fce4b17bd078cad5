//! The checkers' monitor. Loom and shuttle both copy std's `Mutex` and `Condvar`.

macro_rules! monitor_over_std_api {
    () => {
        pub(crate) struct Monitor<S>(Mutex<S>, Condvar);

        impl<S> Monitor<S> {
            pub(crate) fn new(state: S) -> Self {
                Self(Mutex::new(state), Condvar::new())
            }

            pub(crate) fn until<R>(&self, mut step: impl FnMut(&mut S, &mut bool) -> Option<R>) -> R {
                let mut state = self.0.lock().expect("no step panics");
                loop {
                    let mut notify = false;
                    let result = step(&mut state, &mut notify);
                    if notify {
                        self.1.notify_all();
                    }
                    match result {
                        Some(result) => return result,
                        None => state = self.1.wait(state).expect("no step panics"),
                    }
                }
            }
        }
    };
}
pub(super) use monitor_over_std_api;
