//! Runs the real protocol against simulated stores. A seeded scheduler stalls replicas between any two effects, kills
//! them, calls live ones silent, breaks Redis and loses SQL's answers, while clients write and read one thread.

mod replica;
mod stores;

use std::{
    cell::RefCell,
    pin::Pin,
    rc::Rc,
    task::{Context, Waker},
};

use replica::Replica;
use stores::{Omission, Universe};

use super::control::Phase;

const REPLICAS: usize = 3;
const STEPS: usize = 4_000;

struct Process {
    replica: Replica,
    tasks: Vec<Pin<Box<dyn Future<Output = ()>>>>,
    frozen_until: usize,
}

impl Process {
    fn start(universe: &Rc<RefCell<Universe>>) -> Self {
        let replica = Replica::new(universe.clone());
        let tasks: Vec<Pin<Box<dyn Future<Output = ()>>>> = vec![
            Box::pin(replica.clone().coordinate()),
            Box::pin(replica.clone().write()),
            Box::pin(replica.clone().read()),
            Box::pin(replica.clone().sync()),
        ];
        Self { replica, tasks, frozen_until: 0 }
    }
}

/// Gives the final state, whose `breach` names a broken promise.
fn simulate(seed: u64, omission: Option<Omission>) -> Universe {
    let mut dice = fastrand::Rng::with_seed(seed);
    let (kills, breaks_redis) = (seed % 3 != 2, seed % 3 != 1);
    let universe = Rc::new(RefCell::new(Universe::new(dice.fork(), omission)));
    let mut processes: Vec<_> = (0..REPLICAS).map(|_| Process::start(&universe)).collect();
    for step in 0..2 * STEPS {
        let process = &mut processes[dice.usize(..REPLICAS)];
        if step == STEPS {
            universe.borrow_mut().calm_down();
        }
        match (step < STEPS).then(|| dice.u32(..400)) {
            Some(0..=2) => process.frozen_until = STEPS.min(step + dice.usize(..400)),
            Some(3) if kills => {
                process.replica.die();
                *process = Process::start(&universe);
            }
            Some(4..=6) if breaks_redis => universe.borrow_mut().break_redis(),
            _ if process.frozen_until <= step => {
                let task = dice.usize(..process.tasks.len());
                _ = process.tasks[task].as_mut().poll(&mut Context::from_waker(Waker::noop()));
            }
            _ => {}
        }
    }
    drop(processes);
    let mut universe = Rc::into_inner(universe).expect("every task is gone").into_inner();
    if universe.losses > 0 && !(kills && breaks_redis) {
        universe.breach = Some("a loss was announced after one kind of failure");
    }
    if universe.control.era.phase != Phase::Hot || universe.control.members.len() != REPLICAS {
        universe.breach.get_or_insert("the replicas did not all return to Redis");
    }
    universe
}

#[test]
fn nothing_acknowledged_is_lost_or_stale_and_service_returns() {
    let (mut epochs, mut writes, mut losses) = (0, 0, 0);
    let seeds = std::env::var("SIMULATION_SEEDS").map_or(600, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let universe = simulate(seed, None);
        assert_eq!(universe.breach, None, "seed {seed}");
        epochs += universe.control.era.epoch;
        writes += universe.sql.len() as u64;
        losses += universe.losses;
    }
    assert!(
        epochs > 2 * seeds && writes > 50 * seeds && losses > 0,
        "{epochs} epochs, {writes} writes, {losses} losses"
    );
}

#[test]
fn each_fence_is_needed() {
    use Omission::*;
    for omission in [Handover, Seal, Expulsion, Drain, SqlFence, ServerCheck] {
        assert!((0..5_000).any(|seed| simulate(seed, Some(omission)).breach.is_some()), "{omission:?}");
    }
}
