//! Calls into NVIDIA's libraries, which are opened at run time. So the crate builds with no CUDA
//! installed, and chooses no CUDA version or way of linking for the rest of the program.

/// A result of the driver or of NVRTC that is not success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Code(pub(super) u32);

impl Code {
    pub(super) fn check(code: u32) -> Result<(), Self> {
        if code == 0 { Ok(()) } else { Err(Self(code)) }
    }
}

/// Defines a table of C functions that each return a code, with a method for each.
macro_rules! functions {
    ($(#[$doc:meta])* $table:ident { $(fn $name:ident($($arg:ident: $type:ty),*);)* }) => {
        $(#[$doc])*
        #[allow(non_snake_case, reason = "the library's names")]
        pub(super) struct $table {
            $($name: unsafe extern "system" fn($($type),*) -> u32,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments, reason = "the library's functions")]
        impl $table {
            /// `None` if the library lacks one of them.
            ///
            /// # Safety
            /// Its functions have these signatures.
            unsafe fn of(library: &'static libloading::Library) -> Option<Self> {
                // SAFETY: promised by the caller, and the library is never closed.
                unsafe { Some(Self { $($name: *library.get(stringify!($name)).ok()?,)* }) }
            }

            $(pub(super) unsafe fn $name(&self, $($arg: $type),*) -> Result<(), Code> {
                // SAFETY: the caller keeps the function's contract.
                Code::check(unsafe { (self.$name)($($arg),*) })
            })*
        }
    };
}
pub(super) use functions;

/// Opens one of NVIDIA's libraries, for the rest of the process's life.
pub(super) fn open(name: &str) -> Option<&'static libloading::Library> {
    // SAFETY: these libraries can be initialised at any time.
    unsafe { libloading::Library::new(name) }.ok().map(|library| &*Box::leak(Box::new(library)))
}

/// A release of CUDA.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version {
    pub(super) major: i32,
    pub(super) minor: i32,
}

impl Version {
    pub(super) const OLDEST: Self = Self { major: 12, minor: 0 };
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}
