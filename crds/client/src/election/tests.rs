//! Candidates and one stored Lease, in virtual time.

use std::time::Duration;

use proptest::prelude::*;
use tokio::time::Instant;

use super::Timing;
use super::candidacy::{Candidacy, Record, Request};
use super::name::Name;

const TICK: Duration = Duration::from_millis(100);
const TIMING: Timing = Timing {
    lease_duration: Duration::from_secs(15),
    renew_deadline: Duration::from_secs(10),
    retry_period: Duration::from_secs(2),
};

struct Replica {
    name: Name,
    candidacy: Candidacy,
    paused_until: Instant,
    /// A request, when it was sent, and the answer once the server has given one.
    pending: Option<(Request, Instant, Option<Answer>)>,
}

type Answer = Result<Option<Record>, ()>;

#[derive(Clone, Copy, Debug)]
enum Fault {
    /// Neither it nor its request moves for this many ticks.
    Pause(u32),
    /// It gives up on its request, which may still land.
    Timeout,
    Restart,
    LandLate,
}

struct World {
    now: Instant,
    lease: Option<Record>,
    versions: u64,
    replicas: Vec<Replica>,
    strays: Vec<(String, Request)>,
}

impl World {
    /// The first replica leads.
    fn new(replicas: usize) -> Self {
        let mut world = Self { now: Instant::now(), lease: None, versions: 0, replicas: vec![], strays: vec![] };
        for seat in 0..replicas {
            let replica = world.start(seat);
            world.replicas.push(replica);
            world.run(TICK * 10);
        }
        assert_eq!(world.leader(), Some(0));
        world
    }

    fn start(&mut self, seat: usize) -> Replica {
        self.versions += 1;
        let name = Name::new(format!("seat{seat}_"), self.versions);
        let candidacy = Candidacy::new(name.clone(), TIMING, self.now);
        Replica { name, candidacy, paused_until: self.now, pending: None }
    }

    fn store(&mut self, holder: &str) {
        self.versions += 1;
        let (version, duration) = (self.versions.to_string(), Some(TIMING.lease_duration));
        self.lease = Some(Record { version, holder: holder.to_owned(), duration, transitions: 0 });
    }

    fn answer(&mut self, holder: &str, request: &Request) -> Answer {
        match request {
            Request::Claim(over) if *over != self.lease => return Err(()),
            Request::Claim(_) => self.store(holder),
            Request::Read => {}
        }
        Ok(self.lease.clone())
    }

    /// A request takes a tick to reach the server, and its answer another.
    fn advance(&mut self, seat: usize) {
        let (now, holder) = (self.now, self.replicas[seat].name.whole.clone());
        match self.replicas[seat].pending.take() {
            Some((request, asked, None)) => {
                let answer = self.answer(&holder, &request);
                self.replicas[seat].pending = Some((request, asked, Some(answer)));
                return;
            }
            Some((request, asked, Some(answer))) => match (&mut self.replicas[seat].candidacy, request, answer) {
                (candidacy, Request::Read, Ok(lease)) => candidacy.read(lease, now),
                (candidacy, _, Ok(Some(lease))) => candidacy.claimed(lease, asked, now),
                (candidacy, ..) => candidacy.failed(now),
            },
            None => {}
        }
        let replica = &mut self.replicas[seat];
        replica.candidacy.hinted(self.lease.as_ref().map(|lease| lease.version.as_str()), now);
        let (due, request) = replica.candidacy.next();
        replica.pending = (due <= now).then_some((request, now, None));
    }

    fn run(&mut self, span: Duration) {
        let end = self.now + span;
        while self.now < end {
            self.now += TICK;
            for seat in 0..self.replicas.len() {
                if self.replicas[seat].paused_until <= self.now {
                    self.advance(seat);
                    self.leader();
                }
            }
        }
    }

    fn leader(&self) -> Option<usize> {
        let leads = |seat: &usize| self.replicas[*seat].candidacy.leads_until(self.now).is_some();
        let leaders: Vec<_> = (0..self.replicas.len()).filter(leads).collect();
        assert!(leaders.len() <= 1, "{leaders:?} lead at once");
        leaders.first().copied()
    }

    fn time_until_led_by(&mut self, seat: usize) -> Duration {
        let start = self.now;
        while self.leader() != Some(seat) {
            assert!(self.now - start < TIMING.lease_duration * 2, "{seat} never leads");
            self.run(TICK);
        }
        self.now - start
    }

    fn inflict(&mut self, seat: usize, fault: Fault) {
        let replica = &mut self.replicas[seat];
        match fault {
            Fault::Pause(ticks) => replica.paused_until = self.now + TICK * ticks,
            Fault::Timeout | Fault::Restart => {
                if let Some((request, _, answer)) = replica.pending.take() {
                    replica.candidacy.failed(self.now);
                    self.strays.extend(answer.is_none().then(|| (replica.name.whole.clone(), request)));
                }
                if matches!(fault, Fault::Restart) {
                    self.replicas[seat] = self.start(seat);
                }
            }
            Fault::LandLate => {
                if let Some((holder, request)) = self.strays.pop() {
                    _ = self.answer(&holder, &request);
                }
            }
        }
    }
}

#[test]
fn a_standby_takes_over_one_lease_duration_after_the_last_renewal_whenever_the_leader_dies() {
    for ticks in 0..40 {
        let mut world = World::new(2);
        world.run(Duration::from_mins(1) + TICK * ticks);
        assert_eq!(world.leader(), Some(0));
        world.inflict(0, Fault::Pause(10_000));
        let wait = world.time_until_led_by(1);
        let expected = TIMING.lease_duration.saturating_sub(TIMING.retry_period)..=TIMING.lease_duration + TICK * 5;
        assert!(expected.contains(&wait), "{wait:?}");
    }
}

#[test]
fn nobody_waits_for_a_released_lease_or_for_an_earlier_run_of_itself() {
    let mut world = World::new(2);
    world.inflict(0, Fault::Restart);
    assert!(world.time_until_led_by(0) <= TICK * 5);
    world.inflict(0, Fault::Restart);
    world.inflict(0, Fault::Pause(10_000));
    world.store("");
    assert!(world.time_until_led_by(1) <= TICK * 6);
}

#[test]
fn a_deleted_lease_is_put_back_by_its_holder_or_else_waited_out() {
    let mut world = World::new(2);
    world.lease = None;
    for _ in 0..300 {
        world.run(TICK);
        assert_eq!(world.leader(), Some(0));
    }
    world.inflict(0, Fault::Pause(10_000));
    world.lease = None;
    assert!(world.time_until_led_by(1) >= TIMING.lease_duration);
}

#[test]
fn a_lone_leader_stops_while_its_server_is_down_and_leads_as_soon_as_that_is_back() {
    let mut world = World::new(1);
    world.inflict(0, Fault::Pause(600));
    world.run(TIMING.renew_deadline);
    assert_eq!(world.leader(), None);
    world.run(Duration::from_secs(50));
    assert!(world.time_until_led_by(0) <= TICK * 5);
}

#[test]
fn a_leader_yields_to_a_name_that_was_written_over_its_own() {
    let mut world = World::new(1);
    world.store("another");
    world.run(TICK * 6);
    assert_eq!(world.leader(), None);
}

fn fault() -> impl Strategy<Value = Fault> {
    prop_oneof![(1..300_u32).prop_map(Fault::Pause), Just(Fault::Timeout), Just(Fault::Restart), Just(Fault::LandLate)]
}

proptest! {
    #[test]
    fn two_never_lead_at_once_and_one_does_in_the_end(
        faults in prop::collection::vec((0..3_usize, fault(), prop_oneof![0..4_u32, 0..100_u32]), 0..80),
    ) {
        let mut world = World::new(3);
        for (seat, fault, ticks) in faults {
            world.inflict(seat, fault);
            world.run(TICK * ticks);
        }
        world.run(Duration::from_mins(1));
        prop_assert!(world.leader().is_some());
    }
}
