//! What an arrival, a completion and a hero cost the core, with a million workloads waiting and with a tenth of that.
//! docs/benchmarks.md has the method. Arguments choose regimes by name, and sizes in tenths.
#![expect(clippy::disallowed_methods, reason = "a benchmark needs a real clock")]
#![expect(clippy::cast_precision_loss, reason = "the figures are means")]

mod company;
#[path = "../records/mod.rs"]
mod records;
mod world;

use std::process::Command;
use std::time::Duration;

use company::{Company, REGIMES, Regime};
use fleetq_core::{Observation, Stage};
use world::{Bill, World};

/// As in the manager.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// For each tenth: the jobs that are there when the manager starts. They fill the fleet.
const LISTED: usize = 20_000;
const WAITING: usize = 100_000;
/// As many for each tenth go before, while small jobs take the place of the large ones that filled the fleet.
const EVENTS: u32 = 4000;
const BETWEEN_EVENTS: Duration = Duration::from_millis(10);
/// A regime in which events are dear gets fewer of them.
const PATIENCE: Duration = Duration::from_secs(5);
/// For a regime that cannot keep up at all: so long, and so much longer for each tenth.
const TIME_LIMIT: (Duration, Duration) = (Duration::from_secs(30), Duration::from_secs(10));

fn resident_bytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").expect("memory is measured as Linux reports it");
    let kib = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse().ok());
    1024 * kib.unwrap_or(0)
}

/// Starts the manager on a backlog, and lets it grow. Gives the bytes for each job that came meanwhile.
fn fill(company: &mut Company, world: &mut World, tenths: usize, bill: &mut Bill) -> usize {
    for _ in 0..LISTED * tenths {
        let job = company.next_job(world.now);
        world.tell([job.job(), job.workload()]);
        *bill += world.settle();
    }
    world.tell([Observation::ManagerListed]);
    *bill += world.settle();
    let (before, more) = (resident_bytes(), (WAITING - LISTED) * tenths + world.running());
    for _ in 0..more {
        world.submit(company.next_job(world.now));
        *bill += world.settle();
    }
    resident_bytes().saturating_sub(before) / more
}

/// Has time pass, a job arrive and another complete, so many times or until that has taken too long. Gives how often, and
/// the bill for each of the three.
#[inline(never)]
fn churn(company: &mut Company, world: &mut World, most: u32, patience: Duration) -> (u32, [Bill; 3]) {
    let ([mut pauses, mut arrivals, mut completions], mut events) = ([Bill::default(); 3], 0);
    while events < most && pauses.time + arrivals.time + completions.time < patience {
        world.pass(BETWEEN_EVENTS);
        pauses += world.settle();
        world.submit(company.next_job(world.now));
        arrivals += world.settle();
        world.complete(&mut company.chance);
        completions += world.settle();
        events += 1;
    }
    (events, [pauses, arrivals, completions])
}

fn measure(regime: Regime, tenths: u32) {
    let (size, limit) = (tenths as usize, TIME_LIMIT.0 + TIME_LIMIT.1 * tenths);
    print!("{:<18} {:>9}", regime.name, WAITING * size);
    std::thread::spawn(move || {
        std::thread::sleep(limit);
        println!(" stopped after {limit:?}");
        std::process::exit(0);
    });
    let ((mut company, mut world), mut rest) = (Company::found(regime, size), Bill::default());
    let bytes = fill(&mut company, &mut world, size, &mut rest);
    rest += Bill::total(churn(&mut company, &mut world, EVENTS * tenths, PATIENCE * tenths).1);
    let (events, bills) = churn(&mut company, &mut world, EVENTS, PATIENCE);
    let ([pause, arrival, completion], steady) = (bills.map(|bill| bill.time / events), Bill::total(bills));
    let per_second = |count: u64| count as f64 / steady.time.as_secs_f64();
    print!(
        " {:>8} {bytes:>6} {events:>7} {arrival:>9.1?} {completion:>11.1?} {pause:>9.1?} {:>9.0} {:>9.0} {:>10.0?} {:>10.0?}",
        world.running(),
        per_second(steady.tries),
        per_second(steady.admissions),
        steady.longest_turn,
        rest.longest_turn,
    );

    world.tell([Company::lease()]);
    let leasing = world.settle();
    let hero = company.hero(world.now, 4096);
    world.submit(hero.clone());
    let taking = world.settle();
    let is_admitted = matches!(world.stage(&hero.key()), Some(Stage::Admitted(_)));
    let victims = if is_admitted { taking.evictions.to_string() } else { "refused".to_owned() };
    print!(" {:>10.0?} {:>10.0?}", leasing.longest_turn, taking.longest_turn);

    // As many as a cluster has GPUs, of which pods that are not ours use some.
    world.submit(company.hero(world.now, 8000));
    let mut refusing = world.settle();
    let (events, bills) = churn(&mut company, &mut world, EVENTS / 10, PATIENCE);
    refusing += Bill::total(bills);
    println!(" {:>10.0?} {victims:>8} {:>13.1?}", refusing.longest_turn, Bill::total(bills).time / events);
    // The process is about to end, and freeing a million entries takes seconds.
    std::mem::forget(world);
}

fn main() {
    let (sizes, names): (Vec<String>, Vec<String>) =
        std::env::args().skip(1).filter(|word| word != "--bench").partition(|word| word.parse::<u32>().is_ok());
    let sizes: Vec<u32> = if sizes.is_empty() { vec![1, 10] } else { sizes.iter().flat_map(|it| it.parse()).collect() };
    let regimes: Vec<Regime> =
        REGIMES.into_iter().filter(|regime| names.is_empty() || names.iter().any(|name| name == regime.name)).collect();
    if let ([regime], [tenths]) = (&regimes[..], &sizes[..]) {
        return measure(*regime, *tenths);
    }
    println!("{:<94}Longest turn:", "");
    println!(
        "Regime               Waiting  Running  Bytes  Events   Arrival  Completion   Between   Tries/s  Starts/s  \
         of events     others  new lease       hero  vain hero  Victims  Event with it"
    );
    // Each in a process of its own, since memory that an earlier one has freed would hide what the next takes.
    for (regime, tenths) in regimes.iter().flat_map(|regime| sizes.iter().map(move |tenths| (regime, tenths))) {
        let program = std::env::current_exe().expect("it knows where it is");
        let status = Command::new(program).args([regime.name, &tenths.to_string()]).status();
        assert!(status.is_ok_and(|status| status.success()), "{} has failed", regime.name);
    }
}
