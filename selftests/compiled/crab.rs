// SPDX-License-Identifier: GPL-2.0

//! Usage: crab SECONDS MODE...
//!
//! Each mode is a thread that recurses, sorts with a closure, or panics through a destructor.

use std::time::Instant;
use std::{env, panic, ptr, thread};

#[inline(never)]
fn burn(rounds: u64) -> u64 {
    // SAFETY: the reference is to a live local.
    (0..rounds).fold(0, |sum, i| sum ^ unsafe { ptr::read_volatile(&i) })
}

#[inline(never)]
fn descend(depth: u64) -> u64 {
    let below = if depth == 1 { burn(50_000) } else { descend(depth - 1) };
    // SAFETY: as above.  The read keeps the recursion from becoming a loop.
    unsafe { ptr::read_volatile(&below) }
}

#[inline(never)]
fn recursing() {
    descend(20);
}

#[inline(never)]
fn sorting() {
    let mut words: Vec<String> = (0..500u64).map(|i| (i * 7919 % 1009).to_string()).collect();
    words.sort_by(|a, b| b.cmp(a));
    assert!(words[0] >= words[1]);
}

struct Guard;

impl Drop for Guard {
    fn drop(&mut self) {
        burn(50_000);
    }
}

#[inline(never)]
fn fail() {
    let _guard = Guard;
    panic!("on purpose");
}

#[inline(never)]
fn panicking() {
    assert!(panic::catch_unwind(fail).is_err());
}

#[inline(never)]
fn repeat(seconds: f64, mode: fn()) {
    let start = Instant::now();
    while start.elapsed().as_secs_f64() < seconds {
        mode();
    }
}

fn main() {
    let seconds = env::args().nth(1).and_then(|s| s.parse().ok()).expect("usage: crab SECONDS MODE...");

    panic::set_hook(Box::new(|_| {}));
    for name in env::args().skip(2) {
        let mode = match name.as_str() {
            "recursing" => recursing,
            "sorting" => sorting,
            "panicking" => panicking,
            _ => std::process::exit(2),
        };
        thread::spawn(move || repeat(seconds, mode)).join().unwrap();
    }
}
