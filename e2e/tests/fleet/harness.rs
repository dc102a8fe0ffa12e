//! Hands the one live fleet to the tests that can use it, and replaces it when none can.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow};
use fleetq_lab::programs::MANAGER;
use fleetq_lab::{Fleet, Plan, Tenant};
use tokio::runtime::Runtime;

/// Most tests wait more than they work, but two cores bear only so many.
const MOST_USERS: usize = 5;

/// Outlives every test, as the fleet's connections and kubelets must.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a Tokio runtime"));
static STAGE: Mutex<Stage> = Mutex::new(Stage { live: None, users: 0, is_exclusive: false, waiting: Vec::new() });
static CHANGED: Condvar = Condvar::new();
/// Keeps to one fleet also where each test is a process of its own, as under nextest.
static MACHINE: LazyLock<File> = LazyLock::new(|| {
    let file = File::create(Path::new(env!("CARGO_TARGET_TMPDIR")).join("fleet.lock")).expect("a lock file");
    file.lock().expect("a lock on the lock file");
    file
});

/// A manager and two workers, all able to run pods. It has no nodes: each test brings its own.
pub(crate) fn standard() -> Plan {
    Plan::manager().workers(2, &[]).manager_nodes(&[])
}

/// Runs a test that keeps to its own tenant, beside others.
pub(crate) fn shared(plan: Plan, test: impl AsyncFnOnce(&Tenant<'_>) -> Result<()>) {
    run(&Seat::take(Some(plan), Access::Shared), test);
}

/// Runs a test that kills, cuts or counts. The fleet is restored afterwards.
pub(crate) fn exclusive(plan: Plan, test: impl AsyncFnOnce(&Tenant<'_>) -> Result<()>) {
    run(&Seat::take(Some(plan), Access::Exclusive), test);
}

/// Runs a test that does what [`Fleet::restore`] cannot undo. The fleet is thrown away afterwards.
pub(crate) fn destructive(plan: Plan, test: impl AsyncFnOnce(&Tenant<'_>) -> Result<()>) {
    run(&Seat::take(Some(plan), Access::Destructive), test);
}

/// Runs a test that starts a fleet by itself.
pub(crate) fn without_fleet(test: impl AsyncFnOnce() -> Result<()>) {
    let _seat = Seat::take(None, Access::Exclusive);
    RUNTIME.block_on(test()).unwrap_or_else(|error| panic!("{error:#}"));
}

fn run(seat: &Seat, test: impl AsyncFnOnce(&Tenant<'_>) -> Result<()>) {
    let fleet = seat.fleet().unwrap_or_else(|error| panic!("the fleet did not start: {error}"));
    let tenant = RUNTIME.block_on(fleet.tenant()).unwrap_or_else(|error| panic!("{error:#}\n{}", fleet.log_tails()));
    let namespace = tenant.namespace().to_owned();
    let outcome = catch_unwind(AssertUnwindSafe(|| RUNTIME.block_on(test(&tenant))));
    let passed = matches!(outcome, Ok(Ok(())));
    let tidied = match seat.access {
        Access::Destructive => Ok(()),
        access => RUNTIME.block_on(tidy(tenant, access)).context("cannot tidy up after the test"),
    };
    if !passed || tidied.is_err() {
        report(&fleet, &namespace);
    }
    if seat.access == Access::Destructive || tidied.is_err() {
        stage().spoil();
    }
    outcome.unwrap_or_else(|panic| resume_unwind(panic)).and(tidied).unwrap_or_else(|error| panic!("{error:#}"));
}

async fn tidy(tenant: Tenant<'_>, access: Access) -> Result<()> {
    if access == Access::Exclusive {
        tenant.fleet().restore().await?;
        if tenant.fleet().clusters()[0].process(MANAGER).is_some() {
            for worker in tenant.fleet().workers() {
                tenant.delete("WorkerPolicy", worker.name()).await?;
            }
        }
    } else if let Some(dead) = tenant.fleet().processes().find(|process| process.exit_status().is_some()) {
        return Err(anyhow!("{} has ended, which no shared test may cause", dead.name()));
    }
    tenant.leave().await
}

fn report(fleet: &Fleet, namespace: &str) {
    let test = std::thread::current().name().unwrap_or("test").replace("::", "-");
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("logs").join(test);
    eprintln!("{}The test's namespace was {namespace}.", fleet.log_tails());
    match fleet.save_logs(&folder) {
        Ok(()) => eprintln!("All logs are in {}", folder.display()),
        Err(error) => eprintln!("The logs could not be kept: {error:#}"),
    }
}

/// In the order in which tests get a fleet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    Shared,
    Exclusive,
    Destructive,
}

struct Stage {
    live: Option<Live>,
    users: usize,
    is_exclusive: bool,
    /// The tests that wait for a plan.
    waiting: Vec<(Plan, Access)>,
}

struct Live {
    plan: Plan,
    /// A failure to start is kept too, so that each test with this plan need not wait to meet it again.
    fleet: Result<Arc<Fleet>, String>,
    is_spoilt: bool,
}

impl Stage {
    fn offers(&self, plan: Option<&Plan>) -> bool {
        self.live.as_ref().is_some_and(|live| !live.is_spoilt && Some(&live.plan) == plan)
    }

    fn admits(&self, plan: Option<&Plan>, access: Access) -> bool {
        let mut served = self.waiting.iter().filter(|(plan, _)| self.offers(Some(plan)));
        if !self.offers(plan) {
            // Starting a fleet is dear, so whoever can use the live one goes first.
            self.users == 0 && served.next().is_none()
        } else if access == Access::Shared {
            self.users == 0 || !self.is_exclusive && self.users < MOST_USERS
        } else {
            self.users == 0 && served.all(|(_, other)| *other >= access)
        }
    }

    fn spoil(&mut self) {
        if let Some(live) = &mut self.live {
            live.is_spoilt = true;
        }
    }
}

fn stage() -> MutexGuard<'static, Stage> {
    STAGE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A test's right to the live fleet.
struct Seat {
    access: Access,
}

impl Seat {
    fn take(plan: Option<Plan>, access: Access) -> Self {
        LazyLock::force(&MACHINE);
        let mut stage = stage();
        let ticket = plan.clone().map(|plan| (plan, access));
        stage.waiting.extend(ticket.clone());
        let admitted = CHANGED.wait_while(stage, |stage| !stage.admits(plan.as_ref(), access));
        let mut stage = admitted.unwrap_or_else(PoisonError::into_inner);
        if let Some(place) = stage.waiting.iter().position(|waiting| Some(waiting) == ticket.as_ref()) {
            stage.waiting.swap_remove(place);
        }
        if !stage.offers(plan.as_ref()) {
            stage.live = None;
            stage.live = plan.map(|plan| {
                let fleet = RUNTIME.block_on(Fleet::start(plan.clone()));
                Live { plan, fleet: fleet.map(Arc::new).map_err(|error| format!("{error:#}")), is_spoilt: false }
            });
        }
        stage.users += 1;
        stage.is_exclusive = access != Access::Shared;
        CHANGED.notify_all();
        Self { access }
    }

    #[expect(clippy::unused_self, reason = "only the holder of a seat may use the fleet")]
    fn fleet(&self) -> Result<Arc<Fleet>, String> {
        stage().live.as_ref().expect("a seat taken with a plan has a fleet").fleet.clone()
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        stage().users -= 1;
        CHANGED.notify_all();
    }
}
