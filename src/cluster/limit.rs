//! Limits the requests in flight, for all steps together. The limit shrinks when the API server answers 429,
//! and grows back while it does not.
//!
//! Only the refused request waits out `Retry-After`, unless the limit is already at its lowest. Bulk work has
//! two lower limits besides this one: `transport` has that of all steps, and `engine::bulk` that of each.

use std::{cell::Cell, time::Duration};

use tokio::{
    sync::{Mutex, Notify},
    time::{Instant, sleep_until},
};

const HIGHEST: f64 = 128.0;
/// A limit below one is the share of the time for which a request is in flight. It is needed because a write
/// keeps its seat in the API server for a few milliseconds after the answer.
const LOWEST: f64 = 0.125;
const LONGEST_GAP: Duration = Duration::from_millis(250);
/// Growth is slow, because each request that finds the limit too high has to wait out `Retry-After`.
const GROWTH: f64 = 1.5;
const GROW_EVERY: Duration = Duration::from_secs(1);

pub struct Limit {
    allowed: Cell<f64>,
    in_flight: Cell<u32>,
    next_start: Cell<Instant>,
    next_growth: Cell<Instant>,
    /// Requests start in the order in which they came. Only the holder of this lock waits for room.
    queue: Mutex<()>,
    request_ended: Notify,
}

/// One request's place among those in flight.
pub struct Slot<'a> {
    limit: &'a Limit,
    started: Instant,
    /// How many requests were in flight with this one when it started.
    load: f64,
}

impl Limit {
    pub fn new() -> Self {
        Self {
            allowed: Cell::new(HIGHEST),
            in_flight: Cell::new(0),
            next_start: Cell::new(Instant::now()),
            next_growth: Cell::new(Instant::now()),
            queue: Mutex::new(()),
            request_ended: Notify::new(),
        }
    }

    pub async fn acquire(&self) -> Slot<'_> {
        let _first_in_line = self.queue.lock().await;
        loop {
            if f64::from(self.in_flight.get() + 1) > self.allowed.get().max(1.0) {
                self.request_ended.notified().await;
            } else if self.next_start.get() > Instant::now() {
                sleep_until(self.next_start.get()).await;
            } else {
                self.in_flight.update(|count| count + 1);
                return Slot { limit: self, started: Instant::now(), load: self.load() };
            }
        }
    }

    /// Makes room for a request that was refused although it is not subject to the limit.
    pub fn make_room(&self, retry_after: Duration) {
        if self.in_flight.get() > 0 {
            self.shrink(self.load(), retry_after);
        }
    }

    fn load(&self) -> f64 {
        f64::from(self.in_flight.get()).min(self.allowed.get())
    }

    /// Moves the limit towards half of the load that was refused. One answer at most halves it, so that a stray
    /// 429 costs little, and a burst of them stops at what the server can take.
    fn shrink(&self, refused_load: f64, retry_after: Duration) {
        let (before, now) = (self.allowed.get(), Instant::now());
        self.allowed.set((refused_load / 2.0).clamp(before / 2.0, before).max(LOWEST));
        self.next_growth.update(|at| at.max(now + retry_after + GROW_EVERY));
        if refused_load <= LOWEST {
            self.next_start.update(|at| at.max(now + retry_after));
        }
    }
}

impl Slot<'_> {
    pub fn throttled(&self, retry_after: Duration) {
        self.limit.shrink(self.load, retry_after);
    }

    pub fn accepted(&self) {
        let (limit, now) = (self.limit, Instant::now());
        if now >= limit.next_growth.get() {
            limit.allowed.update(|allowed| HIGHEST.min(allowed * GROWTH));
            limit.next_growth.set(now + GROW_EVERY);
        }
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let limit = self.limit;
        limit.in_flight.update(|count| count - 1);
        if limit.allowed.get() < 1.0 {
            let gap = self.started.elapsed().mul_f64(1.0 / limit.allowed.get() - 1.0).min(LONGEST_GAP);
            limit.next_start.update(|at| at.max(Instant::now() + gap));
        }
        limit.request_ended.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, future::join_all};
    use tokio::{task::unconstrained, time::sleep};

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn free_slots(limit: &Limit) -> Vec<Slot<'_>> {
        std::iter::from_fn(|| unconstrained(limit.acquire()).now_or_never()).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_of_refusals_finds_the_capacity_and_the_limit_grows_back() {
        let limit = Limit::new();
        free_slots(&limit).iter().skip(10).for_each(|slot| slot.throttled(SECOND));
        assert_eq!(free_slots(&limit).len(), 7);

        let mut sizes = Vec::new();
        for _ in 0..10 {
            sleep(SECOND).await;
            free_slots(&limit).iter().for_each(Slot::accepted);
            sizes.push(free_slots(&limit).len());
        }
        assert_eq!(sizes, [7, 11, 16, 25, 37, 56, 85, 128, 128, 128]);
    }

    #[tokio::test(start_paused = true)]
    async fn one_stray_refusal_only_halves_the_limit() {
        let limit = Limit::new();
        limit.acquire().await.throttled(SECOND);
        assert_eq!(free_slots(&limit).len(), 64);
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_that_refuses_everything_gets_one_request_for_each_retry_after() {
        let (limit, start) = (Limit::new(), Instant::now());
        let refused = async |_| {
            limit.acquire().await.throttled(SECOND);
            start.elapsed().as_secs()
        };
        assert_eq!(join_all((0..15).map(refused)).await[10..], [0, 1, 2, 3, 4]);
    }
}
