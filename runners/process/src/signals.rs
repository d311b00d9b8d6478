//! The signals that ask a process to stop, for one that has no runtime.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use covey_pipelines::word_enum;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, TERM_SIGNALS};
use signal_hook::flag;

use crate::platform;

word_enum! {
    pub enum StopSignal {
        Interrupt = "SIGINT",
        Terminate = "SIGTERM",
        Hangup = "SIGHUP",
    }
}

impl StopSignal {
    pub fn number(self) -> i32 {
        match self {
            StopSignal::Interrupt => SIGINT,
            StopSignal::Terminate => SIGTERM,
            StopSignal::Hangup => SIGHUP,
        }
    }

    pub fn as_a_reason(self) -> String {
        format!("stopped by {self}")
    }
}

/// For a process that only watches: SIGINT and SIGTERM end it at once, with the exit code of a shell.
pub fn exit_on_signals() -> io::Result<()> {
    let always = Arc::new(AtomicBool::new(true));
    let register = |signal| flag::register_conditional_shutdown(signal, 128 + signal, always.clone()).map(drop);
    TERM_SIGNALS.iter().copied().try_for_each(register)
}

/// For a process that has something to do before it leaves. A second signal ends it at once.
pub struct HeldSignals(Arc<AtomicUsize>);

impl HeldSignals {
    pub fn hold() -> io::Result<Self> {
        let (caught, is_second) = (Arc::<AtomicUsize>::default(), Arc::<AtomicBool>::default());
        for signal in [SIGINT, SIGTERM] {
            // They run in this order.
            flag::register_conditional_shutdown(signal, 128 + signal, is_second.clone())?;
            flag::register(signal, is_second.clone())?;
            flag::register_usize(signal, caught.clone(), signal as usize)?;
        }
        // It never counts as a second, since both the shell and the system send one when a terminal closes.
        if platform::heeds_hangups() {
            flag::register_usize(SIGHUP, caught.clone(), SIGHUP as usize)?;
        }
        Ok(Self(caught))
    }

    pub fn caught(&self) -> Option<StopSignal> {
        StopSignal::ALL.iter().copied().find(|signal| signal.number() as usize == self.0.load(Ordering::SeqCst))
    }
}
