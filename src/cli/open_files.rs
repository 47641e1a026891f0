//! Raises a low limit on open files, as kubectl does.
//!
//! A shell on macOS allows 256. Through a proxy that speaks only HTTP/1.1, our watches and requests alone can
//! take that many connections.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// This is Linux's default.
const ENOUGH: u64 = 1024;

pub fn raise_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < ENOUGH) {
        let current = Some(maximum.unwrap_or(ENOUGH).min(ENOUGH));
        // Most runs need far fewer, so a refusal is no reason to stop.
        let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
    }
}
