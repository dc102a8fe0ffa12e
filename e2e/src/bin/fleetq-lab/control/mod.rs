//! `cut`, `delay`, `kill` and `heal`: faults on a fleet that another process keeps running.

mod order;
mod socket;

pub(crate) use order::{Order, Program};
pub(crate) use socket::{Listener, Remote};

/// Which fleet of `up` a command is for.
#[derive(clap::Args)]
pub(crate) struct Choice {
    /// The folder of the fleet, as `up` prints it [default: the only fleet that runs]
    #[arg(long, value_name = "FOLDER")]
    pub fleet: Option<std::path::PathBuf>,
}

/// An order with its addressee.
#[derive(clap::Args)]
pub(crate) struct Addressed<T: clap::Args> {
    #[command(flatten)]
    order: T,
    #[command(flatten)]
    choice: Choice,
}

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Silently cut the link between the manager and a worker of `up`
    Cut(Addressed<order::Cut>),
    /// Slow down that link
    Delay(Addressed<order::Delay>),
    /// End a process of `up` with SIGKILL
    Kill(Addressed<order::Kill>),
    /// Undo cuts and delays, and start again what was killed
    Heal(Addressed<order::Heal>),
}

pub(crate) async fn run(command: Command) -> anyhow::Result<()> {
    let (order, choice) = match command {
        Command::Cut(Addressed { order, choice }) => (Order::Cut(order), choice),
        Command::Delay(Addressed { order, choice }) => (Order::Delay(order), choice),
        Command::Kill(Addressed { order, choice }) => (Order::Kill(order), choice),
        Command::Heal(Addressed { order, choice }) => (Order::Heal(order), choice),
    };
    crate::say(Remote::find(&choice).await?.send(&order).await?)
}
