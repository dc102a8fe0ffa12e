//! `drill`: rehearses a failure, and judges it by the pods on the workers.
//!
//! Every drill works through kubeconfig contexts, so the lab's fleets and real ones differ only in their `Means`.

mod arguments;
mod faults;
mod hook;
mod interrupt;
mod props;
mod rehearsal;
mod scenarios;
mod venue;
mod witness;

use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use fleetq_lab::Plan;

pub(crate) use arguments::Arguments;
pub(crate) use interrupt::Interrupted;

use crate::control::{Listener, Remote};
use crate::say;
use faults::{Lever, Means};
use interrupt::Interrupt;
use props::Props;
use rehearsal::Rehearsal;
use scenarios::Scenario;
use venue::Venue;

pub(crate) async fn run(plan: Plan, arguments: &Arguments) -> Result<()> {
    if arguments.list {
        return Scenario::value_variants().iter().try_for_each(|it| say(format_args!("{it:<12} {}", it.summary())));
    }
    let interrupt = Interrupt::listen()?;
    let drills = async {
        if arguments.external.manager_context.is_some() {
            let venue = interrupt.unless(Venue::external(&arguments.external)).await?;
            return perform(&venue, &Means::Kubernetes(&arguments.external), arguments, &interrupt).await;
        }
        if arguments.attach || arguments.choice.fleet.is_some() {
            return in_lab(Remote::find(&arguments.choice).await?, arguments, &interrupt).await;
        }
        let plan = arguments.failover.apply_to(plan).workers(2, &[1]);
        let fleet = interrupt.unless(crate::start(plan, 2)).await?;
        let listener = Listener::private(&fleet)?;
        tokio::select! {
            Err(error) = listener.serve(|_| {}) => Err(error),
            outcome = in_lab(listener.remote(), arguments, &interrupt) => outcome,
        }
    };
    tokio::select! {
        outcome = drills => outcome,
        () = interrupt.repeated() => bail!("stopped without cleaning up: a fault and the drill's objects may remain"),
    }
}

async fn in_lab(fleet: Remote, arguments: &Arguments, interrupt: &Interrupt) -> Result<()> {
    let venue = interrupt.unless(Venue::lab(fleet.folder())).await?;
    perform(&venue, &Means::Lab(fleet), arguments, interrupt).await
}

async fn perform(venue: &Venue, means: &Means<'_>, arguments: &Arguments, interrupt: &Interrupt) -> Result<()> {
    let mut program = Vec::new();
    for scenario in arguments.scenarios() {
        program.push((scenario, interrupt.unless(means.lever(scenario.fault(), venue)).await?));
    }
    let props = Props::new(venue, &arguments.image)?;
    if let Means::Kubernetes(external) = means {
        announce(venue, &props, &program)?;
        ensure!(external.yes, "nothing was changed. Add --yes to go ahead");
    }
    let verdicts = async {
        props.set_up().await?;
        let mut failed = Vec::new();
        for (scenario, _) in &program {
            interrupt.unless(venue.wait_until_well()).await?;
            // Anew, since what it must put back may have changed during the earlier drills.
            let lever = &means.lever(scenario.fault(), venue).await?;
            say(format_args!("{scenario}: {}\n", scenario.summary()))?;
            if !Rehearsal::new(*scenario, &props, lever, arguments.slack, interrupt)?.hold().await? {
                failed.push(scenario.to_string());
            }
        }
        anyhow::Ok(failed)
    };
    let verdicts = verdicts.await;
    let _ = say(format_args!("Removing {} and its queues...", props.namespace()));
    let failed = and_then_always(verdicts, props.remove().await)?;
    ensure!(failed.is_empty(), "{} of {} drills failed: {}", failed.len(), program.len(), failed.join(", "));
    say("Every promise held.")
}

fn announce(venue: &Venue, props: &Props<'_>, program: &[(Scenario, Lever)]) -> Result<()> {
    let workers: Vec<_> = venue.workers.iter().map(|it| format!("{} (context {})", it.name, it.context)).collect();
    say(format_args!("Manager: context {}\nWorkers: {}", venue.manager.context, workers.join(", ")))?;
    say(format_args!("Each gets the namespace {}, and the manager queues of that name.\n", props.namespace()))?;
    for (scenario, lever) in program {
        say(format_args!("{scenario} will {}.\n    {}", lever.description, scenario.fault().side_effect(venue)))?;
    }
    say("")
}

/// The outcome of some work and of the tidying that followed it. Neither's error hides the other's.
fn and_then_always<T>(work: Result<T>, tidying: Result<()>) -> Result<T> {
    match (work, tidying) {
        (Err(first), Err(second)) => bail!("{first:#}\nand then: {second:#}"),
        (work, tidying) => tidying.and(work),
    }
}

/// Whether a write is known to have changed nothing, and so must not be undone.
fn was_refused<T>(outcome: &Result<T>) -> bool {
    let code = outcome.as_ref().err().and_then(|error| error.downcast_ref::<fleetq_client::Error>()?.code());
    code.is_some_and(|code| code < 500)
}
