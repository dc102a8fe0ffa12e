//! Causes faults, several at a time, and ends each after a while.

use std::cell::RefCell;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use fleetq_lab::{Cluster, Direction, Fleet, Process};
use futures::future::{join_all, try_join_all};
use tokio::time::sleep;

use super::FAULT_SPACING;
use crate::say;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Harm {
    Cut,
    CutOneWay,
    Delay,
    KillLeader,
    KillAll,
    PauseLeader,
    KillApiServer,
}

/// Whether it strikes the manager cluster, and its shortest and longest time in seconds. Faults are dealt from this as
/// from a deck, so a run of its length has them all.
const DECK: [(Harm, bool, u64, u64); 12] = [
    (Harm::Cut, false, 25, 35),
    (Harm::KillLeader, true, 1, 8),
    (Harm::KillLeader, false, 1, 8),
    (Harm::KillApiServer, false, 0, 5),
    (Harm::Cut, false, 2, 20),
    (Harm::KillApiServer, true, 0, 5),
    (Harm::CutOneWay, false, 5, 30),
    (Harm::KillAll, true, 1, 10),
    (Harm::KillAll, false, 1, 10),
    (Harm::PauseLeader, true, 2, 10),
    (Harm::PauseLeader, false, 2, 10),
    (Harm::Delay, false, 5, 20),
];

/// A time in which the manager could not follow a worker.
#[derive(Clone, Debug)]
pub(super) struct Outage {
    pub(super) cluster: String,
    pub(super) from: Instant,
    pub(super) until: Instant,
    /// Whether the worker could not stop its own pods either.
    pub(super) disarms: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    Link,
    Fleetq,
    ApiServer,
}

impl Harm {
    fn part(self) -> Part {
        match self {
            Self::Cut | Self::CutOneWay | Self::Delay => Part::Link,
            Self::KillLeader | Self::KillAll | Self::PauseLeader => Part::Fleetq,
            Self::KillApiServer => Part::ApiServer,
        }
    }
}

pub(super) struct Havoc<'a> {
    fleet: &'a Fleet,
    began: Instant,
    /// Each part of a cluster has one fault at a time.
    busy: RefCell<Vec<(&'a str, Part)>>,
    outages: RefCell<Vec<Outage>>,
}

impl<'a> Havoc<'a> {
    pub(super) fn new(fleet: &'a Fleet) -> Self {
        Self { fleet, began: Instant::now(), busy: RefCell::default(), outages: RefCell::default() }
    }

    pub(super) fn outages(&self) -> Vec<Outage> {
        self.outages.borrow().clone()
    }

    pub(super) fn note(&self, text: &str) -> Result<()> {
        say(format_args!("{:>6.1} s  {text}", self.began.elapsed().as_secs_f64()))
    }

    pub(super) async fn wreak(&self, count: u32, mut dice: Rng) -> Result<()> {
        let (mut deck, mut hand) = (DECK, Vec::new());
        while hand.len() < count as usize {
            hand.extend(deck);
            dice.shuffle(&mut deck);
        }
        let one = |(number, (harm, is_manager, shortest, longest))| {
            let begins = FAULT_SPACING * number + FAULT_SPACING.mul_f64(dice.f64());
            let lasts = Duration::from_millis(dice.u64(shortest * 1000..=longest * 1000));
            let (worker, is_outbound) = (self.fleet.worker(dice.usize(..self.fleet.workers().len())), dice.bool());
            async move {
                sleep(begins).await;
                self.strike(if is_manager { self.fleet.manager() } else { worker }, harm, lasts, is_outbound).await
            }
        };
        try_join_all((0..count).zip(hand).map(one)).await.map(drop)
    }

    async fn strike(&self, cluster: &'a Cluster, harm: Harm, lasts: Duration, is_outbound: bool) -> Result<()> {
        let part = (cluster.name(), harm.part());
        while self.busy.borrow().contains(&part) {
            sleep(Duration::from_millis(200)).await;
        }
        self.busy.borrow_mut().push(part);
        // Without an API server nobody leads, and any replica will do.
        let leader = cluster.lease_holder().await.ok().flatten().unwrap_or(cluster.fleetq());
        let (from, link) = (Instant::now(), cluster.link());
        let what = match harm {
            Harm::Cut => "cut the link".to_owned(),
            Harm::CutOneWay => format!("cut the link {} it", if is_outbound { "from" } else { "to" }),
            Harm::Delay => "delay the link by 300 ms".to_owned(),
            Harm::KillLeader => format!("kill the leading {}", leader.program()),
            Harm::KillAll => format!("kill every {}", cluster.fleetq().program()),
            Harm::PauseLeader => format!("pause the leading {}", leader.program()),
            Harm::KillApiServer => "kill the API server".to_owned(),
        };
        self.note(&format!("{}: {what}, for {:.1} s", cluster.name(), lasts.as_secs_f64()))?;
        match harm {
            Harm::Cut => link.cut(),
            Harm::CutOneWay => link.cut_one_way(if is_outbound { Direction::ToManager } else { Direction::ToWorker }),
            Harm::Delay => link.delay(Duration::from_millis(300)),
            Harm::KillLeader => leader.kill(),
            Harm::KillAll => cluster.replicas().into_iter().for_each(Process::kill),
            Harm::PauseLeader => leader.freeze(),
            Harm::KillApiServer => cluster.api_server().kill(),
        }
        sleep(lasts).await;
        match harm.part() {
            Part::Link => _ = link.heal(),
            Part::Fleetq => leader.thaw(),
            Part::ApiServer => cluster.restart_control_plane().await?,
        }
        self.busy.borrow_mut().retain(|busy| *busy != part);
        if harm != Harm::Delay {
            let (cluster, disarms) = (cluster.name().to_owned(), matches!(harm, Harm::KillAll | Harm::KillApiServer));
            self.outages.borrow_mut().push(Outage { cluster, from, until: Instant::now(), disarms });
        }
        Ok(())
    }

    /// Plays the kubelet of fleetq's own pods: starts what was killed, and what has exited for the loss of its Lease.
    pub(super) async fn restart_the_fallen(&self) -> Infallible {
        let keep_up = async |(cluster, replica): (&Cluster, &Process)| {
            loop {
                let is_struck = self.busy.borrow().contains(&(cluster.name(), Part::Fleetq));
                if replica.exit_status().is_some() && !is_struck {
                    // The next fault may end it again before it is ready.
                    _ = replica.start().await;
                }
                sleep(Duration::from_millis(200)).await;
            }
        };
        let clusters = self.fleet.clusters().iter();
        let all = clusters.flat_map(|cluster| cluster.replicas().into_iter().map(move |replica| (cluster, replica)));
        let _: Vec<Infallible> = join_all(all.map(keep_up)).await;
        std::future::pending().await
    }
}
